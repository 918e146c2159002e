package middleware

import (
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

// A Tier is the budget of one level of trust. The built-in tiers have these
// limits, in cost per minute, hour and day:
//
//	account  600  20,000  200,000
//	T0       600  10,000  100,000
//	T1       300   6,000   60,000
//	visitor  300   2,000    8,000
//	T2       240   2,000    5,000
//
// T0 also has PerDomain limits of 600, 2,000 and 20,000. T2 has PerPrefix limits
// of 25 times a caller's and, once [Networks] is set, a PerNetwork limit of
// 50,000 a day. The visitor tier is built in only with Config.VisitorSecrets. It
// has the same two, and PerIssuer limits of five times a caller's. Whatever is set
// for T2 holds for visitors too, unless their own Tier sets it.
type Tier struct {
	_ [0]func()

	// Limits replaces the tier's limits of each Per that it names, and leaves
	// the rest. Nil keeps them all; a new tier needs Limits or Unmetered.
	Limits []Limit
	// Unmetered frees the tier from every limit.
	Unmetered bool
	// Mode overrides Config.Mode, so that tiers can be enforced one at a time.
	Mode Mode
	// RetryRatio is the share of a retry that each first attempt earns, from 0
	// to 1. Nil means 0.08 for account and T0, 0.01 for T2, and otherwise 0.03.
	RetryRatio *float64
	// InFlight is how many requests each caller may have in this process at once,
	// until their handlers return. Assets and the other built-in classes are counted
	// apart, with 16 times as many. Zero means no bound.
	InFlight int
	// Cache is how the tier may use a cache behind the middleware.
	Cache CachePolicy
}

// A Limit is a token bucket that starts full, and either refills by Quota each
// Window or Resets. A request is charged to all of its limits or to none.
//
//	Name     string        // what callers see; a limit that keeps it keeps what was spent
//	Quota    int64         // from 1 to limiter.MaxQuota
//	Window   time.Duration // whole seconds, up to limiter.MaxWindow
//	Resets   Period        // in place of Window; the Store must be a limiter.PeriodStore
//	Per      Per           // who shares the bucket; empty means PerCaller
//	By       []string      // "addr", "org", "request", or "header:", "query:", "cookie:", "form:" or "json:" and a name
//	ByFunc   func(*http.Request, identity.Identity) string // one more value for By, or ""
//	Unit     Unit          // what is counted; empty means UnitCost
//	Statuses []int         // more answers for UnitFailures to count
//	Block    time.Duration // how long a caller that crossed the limit is refused
//	NotifyAt []float64     // shares of a calendar quota, such as 0.8, at which an Event is sent
//
// By has up to four parts, and a part up to eight names with "|" between them. Names match in any
// case and as NAME[], and each distinct value is charged. A value is trimmed, case-folded and
// normalised (NFKC), unless it is the caller's own account ID or Org. "request" reads a body's
// length and 64 KiB of it. For a field, the body is read whatever its Content-Type, and one in a
// coding other than gzip, or a charset such as UTF-16, is refused. A visitor that lacks the value is
// keyed on the address that its pass was issued to.
//
// A cost above 1 is held until the request ends, unless it is under 1% of a Window that has no
// Block and refills within 5s. A real cost above what is left puts the caller's own buckets and an
// issuer's in debt, and other shared buckets stop at empty. RateLimit fields count what other
// requests hold as left, and call a guard's limit "guard/limit" if another has its name.
type Limit = limits.Limit

// A Per says who shares one bucket of a [Limit].
type Per = limits.Per

const (
	// PerCaller gives each caller a bucket.
	PerCaller = limits.PerCaller
	// PerDomain is shared by unlisted signers under one registrable domain, and
	// again by those at one client address. Only ICANN suffixes count, so all signers
	// under workers.dev share one. On a route with limits of its own, which may count in rows
	// or bytes, the default PerDomain and PerNetwork limits count requests.
	PerDomain = limits.PerDomain
	// PerPrefix is shared by the anonymous callers in one IPv6 /48.
	PerPrefix = limits.PerPrefix
	// PerNetwork is shared by the anonymous callers in one hosting network.
	PerNetwork = limits.PerNetwork
	// PerIssuer is shared by the visitors whose passes were issued to one address.
	PerIssuer = limits.PerIssuer
	// PerAll is shared by a whole tier, and refuses with 503.
	PerAll = limits.PerAll
)

// A Unit says what a [Limit] counts.
type Unit = limits.Unit

const (
	// UnitCost counts each request's cost, which is 1 unless its route or its
	// handler says otherwise.
	UnitCost = limits.UnitCost
	// UnitRequests counts 1 for every request.
	UnitRequests = limits.UnitRequests
	// UnitFailures holds 1 while the handler runs, so that concurrent guesses cannot
	// outrun it. That is spent if the answer is a 4xx, is one of the limit's Statuses,
	// or is marked failed and is no 5xx.
	UnitFailures = limits.UnitFailures
	// UnitTokens counts a language model's tokens: those of a [Route] with LLM, and
	// those that [ReportTokens] states.
	UnitTokens = limits.UnitTokens
)

// A Period is a span of the calendar, in UTC.
type Period = limiter.Period

// The periods after which a [Limit] can reset.
const (
	Day   = limiter.Daily
	Month = limiter.Monthly
)
