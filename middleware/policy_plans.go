package middleware

import (
	"cmp"
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/problem"
)

func (c *compiler) class(route Route) *class {
	cl := &class{
		name:     route.Name,
		match:    slices.Clone(route.Match),
		exempt:   route.Exempt,
		deny:     slices.Clone(route.Deny),
		cost:     max(route.Cost, 1),
		estimate: route.Estimate,
		plans:    map[identity.Tier]*plan{},
	}
	for name, tier := range c.tiers {
		p := &plan{class: cl, tier: name, mode: cmp.Or(route.Mode, tier.Mode, c.cfg.Mode), waived: slices.Contains(route.Unmetered, name)}
		if tier.Mode == Shadow {
			p.mode = Shadow
		}
		p.countsRetries = !route.IgnoreRetries
		p.retryRatio = *cmp.Or(tier.RetryRatio, new(defaultRetryRatio(name)))
		p.cache = newCachePlan(tier.Cache, route, route.Tiers[name].Cache)
		own := route.Tiers[name].Limits
		if !tier.Unmetered {
			own = overlay(route.Limits, own)
		} else {
			tier.Limits = nil
		}
		cl.ownLimits = max(cl.ownLimits, len(own))
		if route.Name == preflightRoute {
			// A browser that fails its preflight never sees the real refusal.
			tier.Limits = slices.DeleteFunc(slices.Clone(tier.Limits), func(l Limit) bool { return l.Per == PerNetwork || l.Per == PerAll })
		}
		if !route.Exempt {
			p.setLimits(tier.Limits, own)
		}
		cl.plans[name] = p
	}
	cl.anonymous = cl.plans[identity.TierAnonymous]
	cl.markWhereSigningHelps()
	return cl
}

// setLimits gives the plan the route's own limits, and the tier's of every
// other Per.
func (p *plan) setLimits(ofTier, ofRoute []Limit) {
	for _, per := range allPers {
		source, prefix := ofTier, ""
		if names(ofRoute, per) {
			source, prefix = ofRoute, p.class.name+"/"
		}
		for _, l := range source {
			if l.per() == per && per.reaches(p.tier) {
				l.Per, l.Unit = per, cmp.Or(l.Unit, UnitCost)
				// A route with its own limits may count in tokens or bytes, and
				// one call of those would drain a ceiling sized in requests.
				if l.defaultCeiling && names(ofRoute, PerCaller) {
					l.Unit = UnitRequests
				}
				l.defaultCeiling = false
				p.add(limit{Limit: l, bucket: prefix + l.Name})
			}
		}
		if per == PerPrefix && per.reaches(p.tier) && !names(source, per) {
			p.addDefaultPrefixLimits()
		}
	}
	for s := range p.sets {
		p.sets[s] = p.limitsOf(shares(s))
	}
}

func (p *plan) add(l limit) {
	// RateLimit-Policy cannot hold one name twice.
	for slices.ContainsFunc(p.limits, func(other limit) bool { return other.Per != l.Per && equalFold(other.Name, l.Name) }) {
		l.Name = qualified(l.Per, l.Name)
	}
	p.limits = append(p.limits, l)
	if l.Per == PerDomain {
		l.byAddress = true
		p.limits = append(p.limits, l)
	}
}

// addDefaultPrefixLimits scales the caller's limits, which are all that the
// plan holds so far.
func (p *plan) addDefaultPrefixLimits() {
	for _, l := range slices.Clone(p.limits) {
		l.Name, l.Per, l.Block = qualified(PerPrefix, l.Name), PerPrefix, 0
		l.Quota = min(l.Quota*callersPerPrefix, limiter.MaxQuota)
		p.add(l)
	}
}

func (p *plan) limitsOf(s shares) limitSet {
	var set limitSet
	var policies []problem.Policy
	for i := range p.limits {
		l := &p.limits[i]
		if !s.include(l.Per) {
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
	set.withFloor = &limitSet{limits: append([]*limit{&retryFloor}, set.limits...), own: set.own + 1, field: set.field}
	return set
}

// markWhereSigningHelps finds the limits, in the two tiers that a signature
// outranks, that a signer's own limits would exceed.
func (cl *class) markWhereSigningHelps() {
	signed := cl.plans[identity.TierSigned]
	for _, tier := range []identity.Tier{identity.TierCrawler, identity.TierAnonymous} {
		limits := cl.plans[tier].limits
		for i := range limits {
			l := &limits[i]
			l.signingHelps = signed.waived || !slices.ContainsFunc(signed.limits, func(s limit) bool {
				// A signer leaves behind the crowd that spent a shared limit,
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
