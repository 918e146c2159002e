package middleware

import "github.com/botbudget/botbudget/middleware/internal/when"

// A Guard is a rule that adds to a request's route, whichever that is. Every guard
// that matches applies, in order: the first that is Exempt or Deny decides, and
// otherwise their limits are charged with the route's, all or none.
//
// Guards never touch the internal tier, exempt routes, robots.txt or ACME
// challenges. Their limits skip the other built-in classes unless When names the
// class, or spells out the Operation. But they count assets, except those of anonymous
// callers and visitors where When names no Path.
type Guard struct {
	_ [0]func()

	// Name labels the guard in refusals, logs and metrics.
	Name string
	// When selects the requests. The zero Condition selects all.
	When Condition

	// Exempt frees the request from every limit and from the route's Deny. It does
	// not lift a block by [Middleware.Block].
	Exempt bool
	// Deny refuses the request with 403.
	Deny bool
	// Require refuses a caller who lacks it. It spares preflights and, with Config.MCPPaths,
	// OAuth's discovery.
	Require Requirement
	// Limits have buckets of their own, and hold on unmetered routes too. Here
	// PerAll is one bucket for every request that matches.
	Limits []Limit
	// Mode overrides Config.Mode. If the caller's Tier has a Mode too, Shadow wins.
	// An exemption whose own Mode is Shadow lifts nothing that is enforced.
	Mode Mode
}

// A Requirement is what a [Guard] may ask of a caller.
type Requirement string

const (
	// RequireAccount is met by an account, and by a caller whom one of Config.Resolvers knows.
	// Others get 401, which makes a client sign in.
	RequireAccount Requirement = "account"
	// RequirePass is met by a pass, or by any other proof. It needs Config.VisitorSecrets. A
	// browser is given a pass and comes back by itself, and a program gets 403.
	RequirePass Requirement = "pass"
)

// A Condition holds if all of its fields that are set hold. A list holds if any of
// its members does. The fields are those of a policy file's "when", in Go's spelling, and Func:
//
//	Method, Host, Path, Network, Caller, Operation, Route []string
//	Query, Header map[string][]string
//	Addr          []netip.Prefix
//	Kind          []identity.Kind
//	Tier          []identity.Tier
//	Not           *Condition
//	Func          func(*http.Request, identity.Identity) bool
//
// A Tier of T2 covers visitors too, unless the condition names those anywhere.
//
// In a glob, "*" stands for any text within a segment and "**" for any text. A
// path's segments lie between slashes, and a host's between dots. Other texts are
// one segment. A glob may be 500 bytes long, and Not may nest 8 deep. Func is asked last. It must
// be quick, and must not read the body.
//
// Servers can read one request in several ways, as when a path has another letter
// case or a parameter is repeated. A limit, a cost or a denial applies if the
// condition holds for any reading, and an exemption only if it holds for all. Some servers stop
// reading a query after 1,000 parameters, so a later one cannot exempt.
type Condition = when.Spec
