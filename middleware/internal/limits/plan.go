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
	// Monthly holds the bucket names that are monthly in any tier.
	Monthly map[string]bool
}

// A Route is what a plan needs to know of one.
type Route struct {
	Name   string
	Cost   int64
	Limits List
	// KeepsWritten says that its limits replace only those of the tier that are built in.
	KeepsWritten bool
}

// NewPlan returns a route's own limits, with those of the tier that they do not replace.
func NewPlan(tier Tier, route Route) *Plan {
	p := new(Plan)
	everyone := "*all:" + string(tier.Name)
	for _, per := range allPers {
		if !tier.Groups.reaches(per) {
			continue
		}
		before := len(p.all)
		for _, l := range route.keeps(tier.Limits.Only(per)) {
			p.add(l, Compiled{bucket: l.Name, everyone: everyone})
		}
		for _, l := range route.Limits.Only(per) {
			p.add(l, Compiled{Route: route.Name, bucket: route.Name + "/" + l.Name, everyone: everyone})
		}
		if len(p.all) == before {
			p.addCeilings(per)
		}
	}
	for _, l := range p.all {
		l.ofAccount = l.nameForAccounts(tier.Monthly)
	}
	return p.seal()
}

// keeps returns those of a tier's limits that hold on the route, as they count there.
func (r *Route) keeps(ofTier List) List {
	var kept List
	limitsCallers := len(r.Limits.Only(PerCaller)) > 0
	for _, l := range ofTier {
		// Tokens are counted apart, so a route's limit on calls must not make them free.
		replaced := r.Limits.replaces(l.Per) && (l.Unit != UnitTokens || r.Limits.countsTokens())
		// A ceiling that was raised for the tier must not loosen the route.
		if l.Per == PerIssuer && r.Limits.replaces(PerCaller) {
			continue
		}
		if replaced && (l.builtIn || !r.KeepsWritten) {
			continue
		}
		// A route with its own limits may count in tokens or bytes, and one call of
		// those would drain a limit that is sized in requests.
		sizedInRequests := l.builtIn || l.Per == PerCaller && l.Quota < r.Cost
		if limitsCallers && sizedInRequests && l.Unit == UnitCost {
			l.Unit = UnitRequests
		}
		kept = append(kept, l)
	}
	return kept
}

// NewGuardPlan returns a guard's limits, which are the same for every tier. Those
// whose name is taken are labelled with the guard's too.
func NewGuardPlan(guard string, list List, passes bool, taken func(name string) bool) *Plan {
	p := new(Plan)
	for _, per := range allPers {
		for _, l := range list.Only(per) {
			p.add(l, Compiled{Guard: guard, bucket: guardPrefix + guard + "/" + l.Name, everyone: "*all:guard:" + guard})
		}
	}
	if passes && !list.replaces(PerIssuer) {
		p.addCeilings(PerIssuer)
	}
	for _, l := range p.all {
		if taken(l.Name) || l.Per == PerIssuer {
			l.Label = guard + "/" + l.Name
		}
	}
	return p.seal()
}

// add compiles a listed limit. l has what depends on where it is listed.
func (p *Plan) add(member listed, l Compiled) {
	l.Limit, l.visitorsOnly = member.Limit, member.visitorsOnly
	// RateLimit-Policy cannot hold one name twice.
	sameName := func(other *Compiled) bool { return strings.EqualFold(other.Name, l.Name) }
	for slices.ContainsFunc(p.all, func(other *Compiled) bool { return other.Per != l.Per && sameName(other) }) {
		l.Name = qualified(l.Per, l.Name)
	}
	l.Label = l.Name
	if slices.ContainsFunc(p.all, sameName) {
		l.Label = l.fullName()
	}
	l.Own = l.Per == PerCaller || l.Per == PerIssuer
	l.Key = keyed.Compile(new(fault.List), nil, l.By, l.ByFunc) // Check has reported its faults
	l.ByOrg = l.ByFunc == nil && slices.Equal(l.By, []string{"org"})
	l.ofAccount = l.bucket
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
		if own.Per != PerCaller || own.Key != nil || per == PerIssuer && own.punishes() {
			continue
		}
		ceiling := listed{Limit: own.Limit}
		ceiling.Name = qualified(per, own.Name)
		ceiling.Per = per
		ceiling.Block, ceiling.NotifyAt = 0, nil
		ceiling.Quota = min(own.Quota*callers, limiter.MaxQuota)
		p.add(ceiling, *own)
	}
}

// seal works out what depends on all of the plan's limits.
func (p *Plan) seal() *Plan {
	linkSiblings(p.all)
	var present GroupSet
	for _, l := range p.all {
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

// linkSiblings tells each limit which of the others a refusal may recite with it.
func linkSiblings(all []*Compiled) {
	for _, l := range all {
		l.Siblings = slices.DeleteFunc(slices.Clone(all), func(other *Compiled) bool {
			return other.byAddress || other.Per != l.Per || other.Route != l.Route || other.countedBy() != l.countedBy()
		})
	}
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
	return float64(c.Quota) / float64(c.Reserve(cost, 1)) * refills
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
