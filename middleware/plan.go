package middleware

import (
	"net/http"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/retrybudget"
)

// A class is a set of requests that the policy treats alike.
type class struct {
	name   string
	match  []string
	exempt bool
	deny   []identity.Kind
	cost   int64
	// ownLimits counts the limits that the route sets itself.
	ownLimits int
	estimate  func(*http.Request) int64
	plans     map[identity.Tier]*plan
	// anonymous is the plan that most requests need, without the lookup.
	anonymous *plan
}

// A plan is what holds for one tier on one class.
type plan struct {
	class *class
	tier  identity.Tier
	mode  Mode
	// limits is empty if the tier is unmetered everywhere.
	limits []limit
	// waived means that the route lifts the limits for canonical paths.
	waived        bool
	countsRetries bool
	retryRatio    float64
	cache         cachePlan
	stencils      stencils
	// sets holds the limits that apply, by which shared ones a caller is under.
	sets [allShares + 1]limitSet
}

// A limit is a Limit with its defaults filled in.
type limit struct {
	Limit
	// bucket is its name in the store. A route's own limits have their own.
	bucket string
	// byAddress marks the twin of a domain limit that the client address pays.
	byAddress bool
	// signingHelps reports that a signed request would have more to spend.
	signingHelps bool
}

// charge returns what a request of the given cost takes from the limit.
func (l *limit) charge(cost int64) int64 {
	if l.Unit == UnitRequests {
		return 1
	}
	return cost
}

// A limitSet is the limits of one request.
type limitSet struct {
	limits []*limit
	// own counts the caller's own limits, which come first.
	own int
	// field is the value of RateLimit-Policy.
	field string
	// withFloor is the same set for a retry that has no credit: the floor comes
	// first, as one more of the caller's own limits.
	withFloor *limitSet
}

// retryFloor holds the retries that a caller may make without credit.
var retryFloor = limit{
	Limit:  Limit{Name: "retry", Quota: retrybudget.FloorQuota, Window: retrybudget.FloorWindow, Per: PerCaller, Unit: UnitRequests},
	bucket: "*retry",
}

// noLimits is the set of a request that is not metered.
var noLimits limitSet

// shares is a set of the shared limits that only some callers are under.
type shares uint8

const (
	sharesDomain shares = 1 << iota
	sharesPrefix
	sharesNetwork
	allShares = sharesDomain | sharesPrefix | sharesNetwork
)

func (s shares) include(per Per) bool {
	switch per {
	case PerDomain:
		return s&sharesDomain != 0
	case PerPrefix:
		return s&sharesPrefix != 0
	case PerNetwork:
		return s&sharesNetwork != 0
	}
	return true
}

// estimateOf returns the cost to reserve. One above every quota stays above it.
func (cl *class) estimateOf(r *http.Request) int64 {
	if cl.estimate != nil {
		if cost := cl.estimate(r); cost > 0 {
			return min(cost, limiter.MaxQuota+1)
		}
	}
	return cl.cost
}
