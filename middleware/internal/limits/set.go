package limits

import (
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/memo"
	"github.com/botbudget/botbudget/problem"
)

// A Set is those limits of a [Plan] that one caller is under. It never changes.
type Set struct {
	Limits []*Compiled
	// Field is the value of RateLimit-Policy.
	Field string
}

func newSet(limits []*Compiled) *Set {
	var policies []problem.Policy
	for _, l := range limits {
		if !l.byAddress {
			policies = append(policies, l.Policy())
		}
	}
	return &Set{Limits: limits, Field: problem.FormatPolicies(policies)}
}

// Sets chooses callers' limits. It keeps the sets that it has made for callers with quotas
// of their own, up to 4,096. It is safe for concurrent use.
type Sets struct {
	changed *memo.Table[setWithQuotas, *Set]
}

type setWithQuotas struct {
	set    *Set
	quotas identity.Quotas
}

// NewSets returns Sets that have made none.
func NewSets() Sets { return Sets{memo.New[setWithQuotas, *Set](4096)} }

// For returns the limits of plan that the payer is under, with its own quotas.
func (s Sets) For(plan *Plan, payer *Payer) *Set {
	set := plan.sets[payer.Groups.set()]
	if payer.Quotas == (identity.Quotas{}) {
		return set
	}
	key := setWithQuotas{set, payer.Quotas}
	changed, found := s.changed.Get(key)
	if !found {
		changed = set.with(payer.Quotas)
		s.changed.Put(key, changed)
	}
	return changed
}

// QuotaNames lists the limits of the plan that a caller's own quotas can replace.
func (p *Plan) QuotaNames() []string {
	var names []string
	for _, l := range p.all {
		if l.Per == PerCaller {
			names = append(names, l.fullName())
		}
	}
	return names
}

// with returns the set with a caller's own quotas in place of the policy's.
func (s *Set) with(quotas identity.Quotas) *Set {
	// Refusals recite a limit's siblings, so all of the caller's limits are copied.
	var own, shared []*Compiled
	for _, l := range s.Limits {
		if l.Per == PerCaller {
			own = append(own, new(*l))
		} else {
			shared = append(shared, l)
		}
	}
	linkSiblings(own)
	for _, l := range own {
		for name, quota := range quotas.All() {
			if name == l.fullName() {
				l.Quota = min(quota, limiter.MaxQuota)
			}
		}
	}
	return newSet(slices.Concat(own, shared))
}
