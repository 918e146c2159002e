package middleware

import (
	"cmp"
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

// A Rule is what is in force for one tier on one route class, with every
// default filled in.
type Rule struct {
	_ struct{}

	Route string
	// Match is empty for the built-in classes and for "default".
	Match []string
	// When is the route's condition, in words, if it has one.
	When string
	Tier identity.Tier
	Mode Mode

	Exempt    bool
	Unmetered bool
	Deny      []identity.Kind
	Cost      int64
	LLM       bool
	// Limits includes the shared ones, which apply only to some callers.
	Limits []Limit
	// IgnoreRetries is true where there is no retry budget.
	IgnoreRetries bool
	RetryRatio    float64
	// InFlight is the tier's.
	InFlight int
}

// Rules returns the policy that is in force, by route class and then by tier.
// The result is the caller's to keep.
func (m *Middleware) Rules() []Rule {
	var rules []Rule
	p := m.policy.Load()
	for _, cl := range p.classes {
		for i, t := range p.tiers {
			rules = append(rules, cl.rules[i].describe(t.Name))
		}
	}
	return rules
}

func (r *rule) describe(tier identity.Tier) Rule {
	cl := r.class
	rule := Rule{
		Route: cl.name, Match: slices.Clone(cl.match), Tier: tier, Mode: r.mode(),
		Exempt: cl.Exempt, Unmetered: !cl.Exempt && r.inForce().Empty(),
		Cost: cl.Cost, LLM: cl.llm, Limits: statedLimits(r.inForce()), InFlight: r.inFlight,
		IgnoreRetries: r.retries == nil || r.inForce().Empty(),
	}
	if cl.when != nil {
		rule.When = cl.when.String()
	}
	if !rule.IgnoreRetries {
		rule.RetryRatio = r.retries.Ratio
	}
	if tier != identity.TierInternal {
		rule.Deny = slices.Clone(cl.Deny)
	}
	return rule
}

func statedLimits(plan *limits.Plan) []Limit {
	var stated []Limit
	for _, l := range plan.Stated() {
		stated = append(stated, limits.Copy(l.Limit))
	}
	return stated
}

// A GuardRule is a [Guard] that is in force, with every default filled in.
type GuardRule struct {
	_ [0]func()

	Name string
	// When is the condition, in words. It leaves out values that may be secrets.
	When string
	// Mode holds for the tiers that have none of their own.
	Mode         Mode
	Exempt, Deny bool
	Require      Requirement
	Limits       []Limit
}

// Guards returns the guards that are in force, in order. The result is the caller's
// to keep.
func (m *Middleware) Guards() []GuardRule {
	var rules []GuardRule
	p := m.policy.Load()
	for _, g := range p.guards {
		rules = append(rules, GuardRule{
			Name: g.name, When: g.when.String(), Mode: cmp.Or(g.mode, p.mode),
			Exempt: g.action == actionExempt, Deny: g.action == actionDeny, Require: g.requires, Limits: statedLimits(g.limits),
		})
	}
	return rules
}
