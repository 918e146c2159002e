package middleware

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/cachepolicy"
	"github.com/botbudget/botbudget/middleware/internal/crawler"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/route"
	"github.com/botbudget/botbudget/middleware/internal/when"
)

const (
	unmatchedRoute    = "default"
	robotsRoute       = "robots"
	preflightRoute    = "preflight"
	assetsRoute       = "assets"
	challengeRoute    = "acme-challenge"
	housekeepingRoute = "mcp-housekeeping"
)

var builtInRoutes = []string{robotsRoute, preflightRoute, assetsRoute, challengeRoute, housekeepingRoute}

func (c *compiler) addRoutes() {
	c.table.Unmatched = &c.addClass(Route{Name: unmatchedRoute}, nil).Route
	for i, r := range c.cfg.Routes {
		c.addRoute(fault.At("Routes").Index(i), r)
	}
	c.table.Seal()

	for i, name := range c.cfg.DisableBuiltInRoutes {
		fault.CheckOneOf(&c.faults, fault.At("DisableBuiltInRoutes").Index(i), name, builtInRoutes)
	}
	// After a brief outage, a reload repeats every one of a page's requests.
	pageLoads := builtInLimits(1)
	c.table.Robots = c.addBuiltIn(Route{Name: robotsRoute, Exempt: true})
	c.table.Challenges = c.addBuiltIn(Route{Name: challengeRoute, Limits: pageLoads, IgnoreRetries: true})
	c.table.Preflight = c.addBuiltIn(Route{Name: preflightRoute, Limits: pageLoads, IgnoreRetries: true})
	c.table.Assets = c.addBuiltIn(Route{Name: assetsRoute, Limits: pageLoads, IgnoreRetries: true})
}

func (c *compiler) addRoute(at fault.Path, r Route) {
	faultsBefore := len(c.faults)
	c.checkRoute(at, r)
	sound := len(c.faults) == faultsBefore
	var selector *when.Condition
	if r.When != nil {
		selector = c.compileSelector(at.Field("When"), &r)
	}
	if r.Exempt && selector != nil && selector.ReadsLabels() {
		r = c.asUnmetered(r)
	}
	cl := c.addClass(r, selector)
	if selector == nil {
		c.table.Add(&c.faults, at.Field("Match"), &cl.Route, r.Match)
	} else {
		c.table.AddSelected(&c.faults, at.Field("Match"), &cl.Route, r.Match)
	}
	if sound {
		c.checkCostFits(at, cl)
	}
}

// asUnmetered is for an exempt route that any caller can reach by a header or a query. That
// must lift no guard, no block and no limit that was written for a known caller.
func (c *compiler) asUnmetered(r Route) Route {
	r.Exempt = false
	for _, t := range c.tiers {
		if !t.keepsWrittenLimits() {
			r.Unmetered = append(r.Unmetered, t.Name)
		}
	}
	return r
}

func builtInLimits(times int64) []Limit {
	return []Limit{{Name: "minute", Quota: 600 * times, Window: time.Minute}, {Name: "day", Quota: 20_000 * times, Window: 24 * time.Hour}}
}

// addMCP compiles the paths, and adds or finds the class for housekeeping.
func (c *compiler) addMCP() {
	if len(c.cfg.MCPPaths) == 0 {
		return
	}
	c.mcpPaths = when.CompilePaths(&c.faults, fault.At("MCPPaths"), c.cfg.MCPPaths)
	// A gateway opens a session for each of its users' calls.
	own := Route{Name: housekeepingRoute, Limits: builtInLimits(10), Tiers: map[identity.Tier]RouteTier{}}
	for _, t := range c.tiers {
		if t.isAnonymous() && !t.unmetered {
			own.Tiers[t.Name] = RouteTier{Limits: builtInLimits(1)}
		}
	}
	c.addBuiltIn(own)
	c.housekeeping = c.classByName[housekeepingRoute]
	if c.housekeeping != nil {
		c.housekeeping.builtIn = true
	}
}

// addBuiltIn returns nil for a class that the policy turns off or replaces.
func (c *compiler) addBuiltIn(r Route) *route.Route {
	if slices.Contains(c.cfg.DisableBuiltInRoutes, r.Name) || c.classByName[r.Name] != nil {
		return nil
	}
	cl := c.addClass(r, nil)
	cl.builtIn = true
	return &cl.Route
}

func (c *compiler) compileSelector(at fault.Path, r *Route) *when.Condition {
	selector := c.compileCondition(at, r.When, nil)
	if earlier, found := c.finalRoutes.Covering(selector); found {
		c.warnings.Add(at, "never reached", "the route "+fault.Text(earlier)+" takes all of its requests; move it above that one")
	}
	if len(r.Match) == 0 && !selector.ReadsLabels() {
		c.finalRoutes.Add(r.Name, selector)
	}
	c.callPicksRoute = c.callPicksRoute || selector.ReadsCall()
	c.callExempts = c.callExempts || selector.ReadsCall() && r.Exempt
	return selector
}

func (c *compiler) addClass(r Route, selector *when.Condition) *class {
	cl := &class{
		Route: route.Route{Index: len(c.classes), Exempt: r.Exempt, Deny: slices.Clone(r.Deny), Cost: max(r.Cost, 1)},
		name:  r.Name, match: slices.Clone(r.Match), closedTo: fault.Quoted(r.Deny),
		ignoresErrorBodies: r.IgnoreErrorBodies, llm: r.LLM, estimate: r.Estimate, when: selector,
	}
	c.hasLLM = c.hasLLM || r.LLM
	cl.ByLabel = selector != nil && selector.ReadsLabels()
	for _, t := range c.tiers {
		cl.OwnLimits = max(cl.OwnLimits, len(routeFor(&r, t).limits))
		cl.rules = append(cl.rules, c.newRule(cl, &r, t))
	}
	signed := cl.rules[c.tierIndex(identity.TierSigned)].inForce()
	for _, unsigned := range []identity.Tier{identity.TierCrawler, identity.TierAnonymous} {
		cl.rules[c.tierIndex(unsigned)].limits.MarkWhereSigningHelps(signed, cl.Cost)
	}
	c.classes = append(c.classes, cl)
	c.classByName[cl.name] = cl
	return cl
}

// newRule works out what holds for a tier on a route, apart from the guards.
func (c *compiler) newRule(cl *class, r *Route, t *tier) *rule {
	trial := modeOf(r.Mode, t.mode, c.mode) == Shadow
	cache := t.cache
	cache.HitCost = cmp.Or(r.HitCost, cache.HitCost)
	own := routeFor(r, t)
	rule := &rule{
		class: cl, limits: c.planOf(cl, r, t), waived: own.waived,
		countsAssets: !own.waived && (len(own.limits) > 0 || t.keepsWrittenLimits()),
		inFlight:     t.inFlight,
		cache:        cachepolicy.New(cache, own.cache),
		trial:        trial, capacityOnTrial: trial,
		policyOnTrial: trial && modeOf("", t.mode, c.mode) == Shadow,
	}
	rule.onlyAdds = cl.ByLabel && trial && !rule.policyOnTrial
	if c.capacity.Mode != "" {
		rule.capacityOnTrial = modeOf(c.capacity.Mode, t.mode, c.mode) == Shadow
	}
	if !r.IgnoreRetries && !c.isHousekeeping(r) {
		rule.retries = &budget.RetryRule{Ratio: t.retryRatio, Trial: trial}
	}
	return rule
}

func (c *compiler) isHousekeeping(r *Route) bool {
	return r.Name == housekeepingRoute && len(c.cfg.MCPPaths) > 0
}

// planOf returns the limits of a tier on a route.
func (c *compiler) planOf(cl *class, r *Route, t *tier) *limits.Plan {
	if r.Exempt {
		return limits.None
	}
	ofTier := t.Tier
	ofTier.Monthly = c.monthly
	switch {
	case t.unmetered:
		ofTier.Limits = nil
	case c.isHousekeeping(r):
		ofTier.Limits = t.Limits.Only(PerCaller)
	case r.Name == preflightRoute, r.Name == challengeRoute:
		// A browser that fails its preflight never sees the real refusal, and a
		// crowd must not be able to stop a certificate's renewal.
		ofTier.Limits = t.Limits.Only(PerCaller, PerDomain, PerPrefix, PerIssuer)
	}
	// Naming the tier on the route is how the policy says that a label does change its budget.
	namesTier := r.Tiers[t.Name].Limits != nil
	return limits.NewPlan(ofTier, limits.Route{
		Name: r.Name, Cost: cl.Cost, Limits: routeFor(r, t).limits,
		KeepsWritten: cl.ByLabel && t.keepsWrittenLimits() && !namesTier,
	})
}

// monthlyBuckets returns the names in the store of the tiers' and the routes' monthly limits.
func monthlyBuckets(cfg *Config) map[string]bool {
	names := map[string]bool{}
	add := func(prefix string, list []Limit) {
		for _, l := range list {
			if l.Resets == Month {
				names[prefix+l.Name] = true
			}
		}
	}
	for _, t := range cfg.Tiers {
		add("", t.Limits)
	}
	for _, r := range cfg.Routes {
		add(r.Name+"/", r.Limits)
		for _, t := range r.Tiers {
			add(r.Name+"/", t.Limits)
		}
	}
	return names
}

// routeSettings is what a route itself says for one tier.
type routeSettings struct {
	limits limits.List
	waived bool
	cache  CacheDefaults
}

// routeFor lays what the route says of the tier over what it says of all. What it says of
// anonymous callers holds for visitors too.
func routeFor(r *Route, t *tier) routeSettings {
	s := routeSettings{cache: r.Cache}
	if !t.unmetered {
		s.limits = limits.ListOf(r.Limits)
	}
	if t.isVisitors() {
		s = s.with(r, identity.TierAnonymous, limits.ListOf)
	}
	return s.with(r, t.Name, t.listOf)
}

func (s routeSettings) with(r *Route, name identity.Tier, listOf func([]Limit) limits.List) routeSettings {
	given := r.Tiers[name]
	return routeSettings{
		limits: listOf(given.Limits).Over(s.limits),
		waived: slices.Contains(r.Unmetered, name) || s.waived && given.Limits == nil,
		cache:  cachepolicy.Over(given.Cache, s.cache),
	}
}

func (c *compiler) checkRoute(at fault.Path, r Route) {
	c.faults.CheckName(at.Field("Name"), r.Name)
	if r.Name != "" && c.classByName[r.Name] != nil {
		c.faults.Add(at.Field("Name"), fault.Text(r.Name), "another class has this name; choose a different one")
	}
	if len(r.Match) == 0 && r.When == nil && r.Name != housekeepingRoute {
		c.faults.Add(at.Field("Match"), "empty", `list at least one pattern, such as "GET /items/{id}", or say when`)
	}
	c.checkModeOverride(at.Field("Mode"), r.Mode)
	if r.Exempt && (r.Unmetered != nil || r.Deny != nil || r.Cost != 0 || r.Estimate != nil || r.LLM || r.Limits != nil) {
		c.faults.Add(at.Field("Exempt"), "true", "an exempt route has no costs, limits or refusals; remove them, or use unmetered for some tiers")
	}
	if r.Cost < 0 || r.Cost > limiter.MaxQuota {
		c.faults.Add(at.Field("Cost"), fault.Number(r.Cost), "use a whole number from 1 to "+fault.Number(int64(limiter.MaxQuota)))
	}
	for i, name := range r.Unmetered {
		c.checkTier(at.Field("Unmetered").Index(i), name)
	}
	for i, kind := range r.Deny {
		fault.CheckOneOf(&c.faults, at.Field("Deny").Index(i), kind, crawler.Kinds)
	}
	cachepolicy.CheckRequests(&c.faults, at, CachePolicy{HitCost: r.HitCost})
	cachepolicy.CheckAnswers(&c.faults, at.Field("Cache"), r.Cache, CacheDefaults{})
	c.checkLimits(at, r.Limits, limits.AnyTier)
	for _, name := range slices.Sorted(maps.Keys(r.Tiers)) {
		c.checkRouteTier(at.Field("Tiers").Key(string(name)), &r, name)
	}
}

func (c *compiler) checkRouteTier(at fault.Path, r *Route, name identity.Tier) {
	own := r.Tiers[name]
	cachepolicy.CheckAnswers(&c.faults, at.Field("Cache"), own.Cache, r.Cache)
	unmetered := r.Exempt || name == identity.TierInternal || slices.Contains(r.Unmetered, name)
	if own.Limits != nil && unmetered {
		c.faults.Add(at.Field("Limits"), "set", "remove it: this tier is not metered here")
	} else if c.checkTier(at, name) {
		c.checkLimits(at, own.Limits, c.tiers[c.tierIndex(name)].Groups)
	}
}

// checkCostFits notes a fixed cost that some tier could never pay.
func (c *compiler) checkCostFits(at fault.Path, cl *class) {
	var tooSmall []string
	for i, t := range c.tiers {
		if cl.when != nil && !cl.when.MayHoldFor(&identity.Identity{Tier: t.Name}) {
			continue
		}
		for _, l := range cl.rules[i].inForce().Stated() {
			if l.Quota > 0 && l.Reserve(cl.Cost, 1) > l.Quota {
				tooSmall = append(tooSmall, fmt.Sprintf("%s %s (%d per %s)", t.Name, l.Name, l.Quota, l.Per))
			}
		}
	}
	if tooSmall != nil {
		c.faults.Add(at.Field("Cost"), fault.Number(cl.Cost), "it can never fit the limits "+strings.Join(tooSmall, ", ")+"; lower it, or give the route larger limits")
	}
}
