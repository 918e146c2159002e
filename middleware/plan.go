package middleware

import (
	"cmp"
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/problem"
)

// unmatchedRoute is the Decision.Route of requests that no route matches.
const unmatchedRoute = "default"

// A class is a set of requests that the policy treats alike.
type class struct {
	name  string
	cost  int64
	plans map[identity.Tier]*plan
}

// A plan is what holds for one tier on one class.
type plan struct {
	class     *class
	tier      identity.Tier
	mode      Mode
	unmetered bool
	limits    []limit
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
}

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

func (c *compiler) class() *class {
	cl := &class{name: unmatchedRoute, cost: 1, plans: map[identity.Tier]*plan{}}
	for name, tier := range c.tiers {
		p := &plan{class: cl, tier: name, mode: c.cfg.Mode, unmetered: tier.Unmetered}
		if !p.unmetered {
			for _, l := range tier.Limits {
				p.add(l, "")
			}
			p.buildSets()
		}
		cl.plans[name] = p
	}
	cl.markWhereSigningHelps()
	return cl
}

// add gives the plan a limit whose buckets belong to the named route, or to the
// tier if that is empty.
func (p *plan) add(l Limit, route string) {
	l.Per, l.Unit = l.per(), cmp.Or(l.Unit, UnitCost)
	added := limit{Limit: l, bucket: l.Name}
	if route != "" {
		added.bucket = route + "/" + l.Name
	}
	p.limits = append(p.limits, added)
	if l.Per == PerDomain {
		added.byAddress = true
		p.limits = append(p.limits, added)
	}
}

func (p *plan) buildSets() {
	slices.SortStableFunc(p.limits, func(a, b limit) int { return slices.Index(allPers, a.Per) - slices.Index(allPers, b.Per) })
	// RateLimit-Policy cannot hold one name twice.
	for i := range p.limits {
		l := &p.limits[i]
		for slices.ContainsFunc(p.limits[:i], func(other limit) bool { return other.Per != l.Per && equalFold(other.Name, l.Name) }) {
			l.Name = qualified(l.Per, l.Name)
		}
	}
	for s := range p.sets {
		set := &p.sets[s]
		var policies []problem.Policy
		for i := range p.limits {
			l := &p.limits[i]
			if !shares(s).include(l.Per) {
				continue
			}
			set.limits = append(set.limits, l)
			if l.Per == PerCaller {
				set.own++
			}
			if !l.byAddress {
				policies = append(policies, problem.Policy{Name: l.Name, Quota: l.Quota, Window: l.Window})
			}
		}
		set.field = problem.FormatPolicies(policies)
	}
}

// markWhereSigningHelps finds the limits, in the two tiers that a signature
// outranks, that a signer's own limits would exceed.
func (cl *class) markWhereSigningHelps() {
	signed := cl.plans[identity.TierSigned]
	for _, tier := range []identity.Tier{identity.TierCrawler, identity.TierAnonymous} {
		limits := cl.plans[tier].limits
		for i := range limits {
			l := &limits[i]
			l.signingHelps = !slices.ContainsFunc(signed.limits, func(s limit) bool {
				// A signer leaves the crowd that spent a shared limit behind,
				// unless its own tier shares one that is no larger.
				if s.Per == PerDomain || l.Per != PerCaller && s.Per != l.Per {
					return false
				}
				return s.requestsWithin(l, cl.cost) <= l.requestsWithin(l, cl.cost)
			})
		}
	}
}

// requestsWithin returns about how many requests l admits in other's window.
func (l *limit) requestsWithin(other *limit, cost int64) float64 {
	return float64(l.Quota) / float64(l.charge(cost)) * max(1, other.Window.Seconds()/l.Window.Seconds())
}
