package limits

import (
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
)

// A Plan is the limits of one tier on one route, or those of a guard.
type Plan struct {
	all []*Compiled
	// sets holds the limits that apply, by the groups that a caller is in.
	sets [allGroups + 1]*Set
}

// None is the Plan with no limits.
var None = new(Plan).seal()

// A Tier is what a plan needs to know of one.
type Tier struct {
	Name identity.Tier
	// Groups holds those that its callers can be in.
	Groups GroupSet
	Limits List
}

// NewPlan returns a route's own limits, with the tier's of every other Per.
func NewPlan(tier Tier, route string, ofRoute List) *Plan {
	p := new(Plan)
	everyone := "*all:" + string(tier.Name)
	routeLimitsCallers := ofRoute.names(PerCaller)
	for _, per := range allPers {
		if !tier.Groups.reaches(per) {
			continue
		}
		switch {
		case ofRoute.names(per):
			for _, l := range ofRoute.Only(per) {
				p.add(Compiled{Limit: l.Limit, Route: route, bucket: route + "/" + l.Name, everyone: everyone})
			}
		case per == PerIssuer && routeLimitsCallers:
			// A ceiling that was raised for the tier must not loosen the route.
			p.addCeilings(per)
		case tier.Limits.names(per):
			for _, l := range tier.Limits.Only(per) {
				// A route with its own limits may count in tokens or bytes, and one
				// call of those would drain a ceiling sized in requests.
				if l.builtIn && routeLimitsCallers {
					l.Unit = UnitRequests
				}
				p.add(Compiled{Limit: l.Limit, bucket: l.Name, everyone: everyone})
			}
		default:
			p.addCeilings(per)
		}
	}
	return p.seal()
}

// NewGuardPlan returns a guard's limits, which are the same for every tier. Those
// whose name is taken are labelled with the guard's too.
func NewGuardPlan(guard string, list List, passes bool, taken func(name string) bool) *Plan {
	p := new(Plan)
	for _, per := range allPers {
		for _, l := range list.Only(per) {
			p.add(Compiled{Limit: l.Limit, Guard: guard, bucket: "guard:" + guard + "/" + l.Name, everyone: "*all:guard:" + guard})
		}
	}
	if passes && !list.names(PerIssuer) {
		p.addCeilings(PerIssuer)
	}
	for _, l := range p.all {
		if taken(l.Name) || l.Per == PerIssuer {
			l.Label = guard + "/" + l.Name
		}
	}
	return p.seal()
}

func (p *Plan) add(l Compiled) {
	// RateLimit-Policy cannot hold one name twice.
	clashes := func(other *Compiled) bool { return other.Per != l.Per && strings.EqualFold(other.Name, l.Name) }
	for slices.ContainsFunc(p.all, clashes) {
		l.Name = qualified(l.Per, l.Name)
	}
	l.Label = l.Name
	l.Own = l.Per == PerCaller || l.Per == PerIssuer
	l.Key = keyed.Compile(new(fault.List), nil, l.By, l.ByFunc) // Check has reported its faults
	p.all = append(p.all, new(l))
	if l.Per == PerDomain {
		l.byAddress = true
		p.all = append(p.all, new(l))
	}
}

// addCeilings scales the caller's limits for a group that one party can make up.
func (p *Plan) addCeilings(per Per) {
	callers, oneParty := callersPerParty[per]
	if !oneParty {
		return
	}
	for _, own := range slices.Clone(p.all) {
		if own.Per != PerCaller || own.Key != nil {
			continue
		}
		l := *own
		l.Name = qualified(per, l.Name)
		l.Per = per
		l.Block = 0
		l.Quota = min(l.Quota*callers, limiter.MaxQuota)
		p.add(l)
	}
}

// seal works out what depends on all of the plan's limits.
func (p *Plan) seal() *Plan {
	var present GroupSet
	for _, l := range p.all {
		l.Siblings = slices.DeleteFunc(p.Stated(), func(other *Compiled) bool { return other.Per != l.Per })
		present |= l.Per.group()
	}
	for in := range allGroups + 1 {
		if relevant := in & present; relevant != in {
			p.sets[in] = p.sets[relevant]
			continue
		}
		p.sets[in] = newSet(slices.DeleteFunc(slices.Clone(p.all), func(l *Compiled) bool { return !in.reaches(l.Per) }))
	}
	return p
}

// Empty reports whether the plan has no limits.
func (p *Plan) Empty() bool { return len(p.all) == 0 }

// Stated returns each of the plan's limits once, as an operator would list them.
func (p *Plan) Stated() []*Compiled {
	return slices.DeleteFunc(slices.Clone(p.all), func(l *Compiled) bool { return l.byAddress })
}

// MarkWhereSigningHelps sets SigningHelps on the limits that a signer's would
// exceed, for requests of the given cost. It is the last step of building p.
func (p *Plan) MarkWhereSigningHelps(signed *Plan, cost int64) {
	for _, l := range p.all {
		l.SigningHelps = !slices.ContainsFunc(signed.all, func(s *Compiled) bool {
			// A signer leaves behind the group that spent a shared limit, unless
			// its own tier shares one that is no larger.
			if s.Per == PerDomain || l.Per != PerCaller && s.Per != l.Per {
				return false
			}
			return s.requestsWithin(l, cost) <= l.requestsWithin(l, cost)
		})
	}
}

// requestsWithin returns about how many requests c admits in other's window.
func (c *Compiled) requestsWithin(other *Compiled, cost int64) float64 {
	refills := max(1, other.span().Seconds()/c.span().Seconds())
	return float64(c.Quota) / float64(c.Reserve(cost)) * refills
}

// LongestSpan returns the longest that any of the caller's own limits takes to
// give a whole quota.
func (p *Plan) LongestSpan() time.Duration {
	var longest time.Duration
	for _, l := range p.all {
		if l.Per == PerCaller {
			longest = max(longest, l.span())
		}
	}
	return longest
}

// SmallestQuota returns the least that any of the caller's own limits holds, or
// else limiter.MaxQuota.
func (p *Plan) SmallestQuota() int64 {
	least := int64(limiter.MaxQuota)
	for _, l := range p.all {
		if l.Per == PerCaller {
			least = min(least, l.Quota)
		}
	}
	return least
}
