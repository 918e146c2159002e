// Package when compiles the conditions of routes and guards, and judges requests by
// them. Servers differ in how they read a request, so a condition can also hold for
// only some of its readings.
//
// In a glob, "*" is any text within a segment and "**" is any text. `\*` is a star
// and `\\` a backslash. In a method, host or path, "?", "[" and "{" are faults (a path takes
// them after a backslash); elsewhere they stand for themselves. A glob has at most
// 500 bytes.
package when

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/route"
)

// A Spec is a condition as it is written. It holds if all of its fields that are set hold.
type Spec struct {
	_ [0]func()

	// Method, Host and Path hold globs. GET also matches HEAD, and a path matches
	// with or without a trailing slash.
	Method, Host, Path []string
	// Query and Header hold globs for the value of each name. All names must match.
	Query, Header map[string][]string
	// Addr holds up to 1,000,000 prefixes for the client address.
	Addr []netip.Prefix
	// Network holds owners of hosting networks.
	Network []string
	Kind    []identity.Kind
	Tier    []identity.Tier
	// Caller holds globs for [identity.Identity.Caller], such as "account:trial-*".
	Caller []string
	// Operation holds globs for an MCP request's method, with the name of a tool or
	// a prompt: "tools/call:search". See Config.MCPPaths.
	Operation []string
	// Route holds names of routes. It is for guards only.
	Route []string
	// Not must not hold.
	Not *Spec
	// Func is asked last. It must be quick, and must not read the body.
	Func func(r *http.Request, id identity.Identity) bool
}

// A Verdict says for which readings of a request a condition holds.
type Verdict uint8

// The verdicts are ordered, so "and" is min and "or" is max.
const (
	No    Verdict = iota // for none
	Maybe                // for some
	Yes                  // for all
)

// A tally gathers the verdicts of several readings.
type tally struct{ some, doubt bool }

func (t *tally) add(v Verdict) {
	t.some = t.some || v != No
	t.doubt = t.doubt || v != Yes
}

func (t *tally) verdict() Verdict {
	switch {
	case !t.some:
		return No
	case t.doubt:
		return Maybe
	}
	return Yes
}

func yesIf(holds bool) Verdict {
	if holds {
		return Yes
	}
	return No
}

// A Request is what conditions are judged on. It caches what it learns from HTTP
// and Target, so it serves one request on one goroutine.
type Request struct {
	HTTP     *http.Request
	Target   *route.Target
	Identity *identity.Identity
	// Network and Operation are empty if the request has none.
	Network, Operation string
	Route              string
	// AlsoRoutes holds the other routes that the request can be read as being on.
	AlsoRoutes []string
	// IgnoreStem keeps /search.js from being read as /search, and /a.php/b.js as /a.php.
	IgnoreStem bool

	sketch     sketch
	sawHeaders bool
	// underscored holds the names of the headers that have an underscore.
	underscored []string
}

// A Condition is a compiled Spec. It is safe for concurrent use.
type Condition struct {
	kinds                         []identity.Kind
	tiers                         []identity.Tier
	routes                        []string
	addrs                         *bart.Lite
	methods, hosts, paths         globs
	networks, callers, operations globs
	query, header                 []field
	not                           *Condition
	fn                            func(*http.Request, identity.Identity) bool

	// clauses lists the fields above that are set.
	clauses []clause

	hasNetworks, hasOperations bool
}

// Judge says for which readings of r the condition holds. A Func is given a shallow
// copy of the HTTP request.
func (c *Condition) Judge(r *Request) Verdict {
	v := Yes
	id := r.Identity
	for _, clause := range c.clauses {
		var next Verdict
		switch clause {
		case onKind:
			next = yesIf(slices.Contains(c.kinds, id.Kind))
		case onTier:
			next = yesIf(slices.Contains(c.tiers, id.Tier))
		case onPathSketch:
			next = yesIf(c.paths.mayMatch(r.pathSketch()))
		case onAddr:
			next = yesIf(c.addrs.Contains(id.Addr.Unmap().WithZone("")))
		case onRoute:
			next = c.judgeRoute(r)
		case onMethod:
			next = c.judgeMethod(r)
		case onOperation:
			next = c.judgeOperation(r)
		case onNetwork:
			next = yesIf(r.Network != "" && c.networks.judge(r.Network) != No)
		case onCaller:
			next = yesIf(c.namesCaller(id))
		case onHost:
			next = yesIf(c.hosts.judge(r.Target.Host()) != No)
		case onPath:
			next = c.judgePath(r)
		case onQuery:
			next = c.judgeQuery(r)
		case onHeader:
			next = c.judgeHeader(r)
		case onNot:
			next = Yes - c.not.Judge(r)
		case onFunc:
			next = c.judgeFunc(r)
		}
		if next == No {
			return No
		}
		v = min(v, next)
	}
	return v
}

func (c *Condition) judgeOperation(r *Request) Verdict {
	if r.Operation == "" {
		return No
	}
	return c.operations.judge(r.Operation)
}

func (c *Condition) judgeQuery(r *Request) Verdict {
	v := Yes
	for i := 0; i < len(c.query) && v != No; i++ {
		v = min(v, c.query[i].judgeQuery(r.HTTP.URL.RawQuery))
	}
	return v
}

func (c *Condition) judgeHeader(r *Request) Verdict {
	v := Yes
	for i := 0; i < len(c.header) && v != No; i++ {
		v = min(v, c.header[i].judgeHeader(r))
	}
	return v
}

func (c *Condition) judgeFunc(r *Request) Verdict {
	// Passing r.HTTP itself would move all that r points at to the heap.
	shallow := *r.HTTP
	return yesIf(c.fn(&shallow, *r.Identity))
}

func (c *Condition) judgeRoute(r *Request) Verdict {
	var t tally
	t.add(yesIf(slices.Contains(c.routes, r.Route)))
	for _, name := range r.AlsoRoutes {
		t.add(yesIf(slices.Contains(c.routes, name)))
	}
	return t.verdict()
}

func (c *Condition) judgeMethod(r *Request) Verdict {
	method := r.Target.Method
	v := c.methods.judge(method)
	if v == No && method == http.MethodHead {
		v = c.methods.judge(http.MethodGet)
	}
	if v == Yes && method != r.HTTP.Method {
		return Maybe
	}
	return v
}

func (c *Condition) judgePath(r *Request) Verdict {
	t := tally{doubt: !r.Target.Canonical}
	for _, p := range r.Target.Paths() {
		t.add(c.paths.judge(p.Segmented()))
	}
	if t.some || r.IgnoreStem {
		return t.verdict()
	}
	for _, p := range r.Target.Paths() {
		if stem, ok := p.Stem(); ok && c.paths.spell(stem) {
			return Maybe
		}
		if script, ok := p.Script(); ok && c.paths.spell(script) {
			return Maybe
		}
	}
	return No
}

// spell reports whether a glob matches p, and spells out its last segment.
func (gs globs) spell(p route.Path) bool {
	return slices.ContainsFunc(gs, func(g *glob) bool { return g.spellsLastSegment() && g.folded.matches(p.Segmented()) })
}

func (g *glob) spellsLastSegment() bool {
	last := g.tail[strings.LastIndexByte(g.tail, '/')+1:]
	return !strings.Contains(strings.ReplaceAll(last, `\*`, ""), "*")
}
