package middleware

import (
	"maps"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/when"
)

func (c *compiler) addGuards() {
	routes := slices.Sorted(maps.Keys(c.classByName))
	uses := c.usesOfLimitNames()
	taken := func(name string) bool { return uses[strings.ToLower(name)] > 1 }
	for i, given := range c.cfg.Guards {
		at := fault.At("Guards").Index(i)
		g := &guard{name: given.Name, action: c.checkGuard(at, &given), requires: given.Require, mode: given.Mode}
		g.when = c.compileCondition(at.Field("When"), &given.When, routes)
		g.limits = limits.NewGuardPlan(g.name, limits.ListOf(given.Limits), c.passes != nil, taken)
		c.warnIfUnreached(at.Field("When"), g, &given.When)
		c.guards = append(c.guards, g)
		c.guardNames[g.name] = true
		if isFinal := g.action == actionExempt || g.action == actionDeny; isFinal && g.mode != Shadow {
			c.finalGuards.Add(g.name, g.when)
		}
	}
	c.sparesAccounts = c.guardsSparing(identity.TierAccount)
	c.sparesVisitors = c.guardsSparing(identity.TierVisitor)
	for i, t := range c.tiers {
		// The guards treat all of the policy's own routes alike.
		ordinary := c.guardRules(t, c.classByName[unmatchedRoute])
		for _, cl := range c.classes {
			if !cl.guarded() {
				continue
			}
			if cl.builtIn {
				cl.rules[i].guards = c.guardRules(t, cl)
			} else {
				cl.rules[i].guards = ordinary
			}
		}
	}
}

func (c *compiler) guardsSparing(tier identity.Tier) map[string]bool {
	spares := map[string]bool{}
	for _, g := range c.guards {
		meets := g.requires == RequirePass || g.requires == RequireAccount && tier == identity.TierAccount
		spares[g.name] = meets || !g.when.MayHoldFor(&identity.Identity{Tier: tier})
	}
	return spares
}

func (c *compiler) guardRules(t *tier, cl *class) []*guardRule {
	var rules []*guardRule
	for _, g := range c.guards {
		if rule := g.ruleFor(t, cl, c.mode); rule != nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// usesOfLimitNames counts each name in small letters: once for all routes, and once for each
// guard that has it.
func (c *compiler) usesOfLimitNames() map[string]int {
	uses := map[string]int{}
	for _, cl := range c.classes {
		for _, rule := range cl.rules {
			for _, l := range rule.limits.Stated() {
				uses[strings.ToLower(l.Name)] = 1
			}
		}
	}
	for _, g := range c.cfg.Guards {
		for _, l := range g.Limits {
			uses[strings.ToLower(l.Name)]++
		}
	}
	return uses
}

// checkGuard returns what the guard does.
func (c *compiler) checkGuard(at fault.Path, g *Guard) action {
	c.faults.CheckName(at.Field("Name"), g.Name)
	if c.guardNames[g.Name] {
		c.faults.Add(at.Field("Name"), fault.Text(g.Name), "another guard has this name; choose a different one")
	}
	c.checkModeOverride(at.Field("Mode"), g.Mode)
	actions := actionsOf(g)
	switch {
	case len(actions) == 0:
		c.faults.Add(at, "a guard that does nothing", "give it one of "+actionNames)
		return actionLimit
	case len(actions) > 1:
		c.faults.Add(at, "more than one of "+actionNames, "keep one, and write another guard for the rest")
	case len(g.Limits) > 0:
		c.checkLimits(at, g.Limits, limits.AnyTier)
	case g.Require == RequirePass && c.passes == nil:
		c.faults.Add(at.Field("Require"), fault.Text(g.Require), "nobody can have one; turn passes on with visitor_secrets: auto")
	case g.Require != "":
		fault.CheckOneOf(&c.faults, at.Field("Require"), g.Require, []Requirement{RequireAccount, RequirePass})
	}
	return actions[0]
}

func (c *compiler) warnIfUnreached(at fault.Path, g *guard, given *Condition) {
	touched := func(route string) bool { return c.classByName[route] != nil && c.classByName[route].guarded() }
	switch {
	case slices.Equal(given.Tier, []identity.Tier{identity.TierInternal}):
		c.warnings.Add(at, "never true", "guards never touch the internal tier; name another")
	case len(given.Route) > 0 && !slices.ContainsFunc(given.Route, touched):
		c.warnings.Add(at, "never true", "guards never touch exempt routes, robots.txt or ACME challenges; name another route")
	}
	if earlier, found := c.finalGuards.Covering(g.when); found {
		c.warnings.Add(at, "never reached", "the guard "+fault.Text(earlier)+" decides all of its requests; move it above that one")
	}
}

// guarded reports whether guards apply to the class.
func (cl *class) guarded() bool {
	return !cl.Exempt && cl.name != challengeRoute && cl.name != robotsRoute
}

// compileCondition takes the routes that the condition may name.
func (c *compiler) compileCondition(at fault.Path, given *Condition, routes []string) *when.Condition {
	names := when.Names{
		Tiers: c.tierNames(), Routes: routes, HasVisitors: c.passes != nil,
		HasNetworks: c.cfg.Networks.configured(), HasOperations: len(c.cfg.MCPPaths) > 0,
	}
	condition := when.Compile(&c.faults, at, *given, names)
	if why := condition.Never(); why != "" {
		c.warnings.Add(at, "never true", why)
	}
	if condition.NeedsNetwork() {
		c.callers.EveryNetwork = true
	}
	return condition
}
