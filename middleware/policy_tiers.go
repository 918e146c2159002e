package middleware

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/cachepolicy"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

// A tier is a Tier laid over its defaults.
type tier struct {
	limits.Tier
	unmetered  bool
	mode       Mode
	retryRatio float64
	inFlight   int
	cache      CachePolicy
	quotaCheck quotaCheck
}

func (c *compiler) addTiers() {
	byName := c.builtInTiers()
	builtIn := slices.Sorted(maps.Keys(byName))
	// Visitors are anonymous callers with a cookie, so they start from what is written for those.
	if c.passes != nil {
		byName[identity.TierVisitor].apply(c.cfg.Tiers[identity.TierAnonymous], limits.ListOf)
	}
	for _, name := range slices.Sorted(maps.Keys(c.cfg.Tiers)) {
		given, at := c.cfg.Tiers[name], fault.At("Tiers").Key(string(name))
		if name == identity.TierInternal {
			c.faults.Add(at, "set", "remove it: internal callers are never metered")
			continue
		}
		if byName[name] == nil {
			c.checkNewTier(at, name, given, builtIn)
			byName[name] = newTier(limits.Custom(name, limits.ListOf(given.Limits)))
		}
		c.checkTierSettings(at, given, byName[name].Groups)
		byName[name].apply(given, byName[name].listOf)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		c.tiers = append(c.tiers, byName[name])
	}
}

func (c *compiler) builtInTiers() map[identity.Tier]*tier {
	knowsNetworks := c.cfg.Networks.configured()
	metered := limits.Defaults(knowsNetworks)
	if c.passes != nil {
		metered = append(metered, limits.Visitors(knowsNetworks))
	}
	byName := map[identity.Tier]*tier{
		identity.TierInternal: {Tier: limits.Tier{Name: identity.TierInternal}, unmetered: true},
	}
	for _, t := range metered {
		byName[t.Name] = newTier(t)
	}
	return byName
}

func newTier(t limits.Tier) *tier {
	retryRatio := 0.03
	switch t.Name {
	case identity.TierAccount, identity.TierSigned:
		retryRatio = 0.08
	case identity.TierAnonymous:
		retryRatio = 0.01
	}
	return &tier{Tier: t, retryRatio: retryRatio}
}

// apply lays what the policy says over what the tier has so far.
func (t *tier) apply(given Tier, listOf func([]Limit) limits.List) {
	t.Limits = listOf(given.Limits).Over(t.Limits)
	t.unmetered = given.Unmetered || t.unmetered && given.Limits == nil
	t.mode = cmp.Or(given.Mode, t.mode)
	t.inFlight = cmp.Or(given.InFlight, t.inFlight)
	if !reflect.ValueOf(given.Cache).IsZero() {
		t.cache = given.Cache
	}
	if given.RetryRatio != nil {
		t.retryRatio = *given.RetryRatio
	}
}

// listOf copies limits that the policy states for this tier by name.
func (t *tier) listOf(stated []Limit) limits.List {
	if t.isVisitors() {
		return limits.VisitorsListOf(stated)
	}
	return limits.ListOf(stated)
}

func (t *tier) isVisitors() bool { return t.Groups == limits.OfVisitors }

// keepsWrittenLimits reports whether the policy has given the tier limits that no suffix or
// header may lift. Those of anonymous callers are for pages alone.
func (t *tier) keepsWrittenLimits() bool {
	return !t.isAnonymous() && !t.unmetered && len(t.Limits.Written()) > 0
}

// isAnonymous reports whether the tier is for callers with no proof, or only a pass.
func (t *tier) isAnonymous() bool {
	return t.Groups == limits.OfAnonymous || t.isVisitors()
}

func (c *compiler) checkTierSettings(at fault.Path, given Tier, groups limits.GroupSet) {
	if given.Unmetered && given.Limits != nil {
		c.faults.Add(at.Field("Limits"), "set on an unmetered tier", "remove one of the two")
	}
	if r := given.RetryRatio; r != nil && !(*r >= 0 && *r <= 1) {
		c.faults.Add(at.Field("RetryRatio"), strconv.FormatFloat(*r, 'g', -1, 64), "use a fraction from 0 to 1, such as 0.08 for 8%")
	}
	cachepolicy.CheckRequests(&c.faults, at.Field("Cache"), given.Cache)
	c.checkModeOverride(at.Field("Mode"), given.Mode)
	c.checkLimits(at, given.Limits, groups)
	c.checkInFlight(at, given.InFlight)
}

func (c *compiler) checkNewTier(at fault.Path, name identity.Tier, given Tier, builtIn []identity.Tier) {
	c.faults.CheckName(at, string(name))
	for _, other := range builtIn {
		if strings.EqualFold(string(name), string(other)) {
			c.faults.Add(at, fault.Text(name), "write "+fault.Text(other)+": tier names are case-sensitive")
			return
		}
	}
	if !given.Unmetered && given.Limits == nil {
		c.faults.Add(at, "a new tier without limits", "give it limits, or say unmetered")
	}
}

// checkTier notes a reference to a tier that does not exist.
func (c *compiler) checkTier(at fault.Path, name identity.Tier) bool {
	known := c.tierIndex(name) >= 0
	if !known {
		c.faults.Add(at, fault.Text(name), "use one of the tiers "+fault.Quoted(c.tierNames())+", or define it")
	}
	return known
}

// tierIndex returns -1 if the policy has no such tier.
func (p *policy) tierIndex(name identity.Tier) int {
	return slices.IndexFunc(p.tiers, func(t *tier) bool { return t.Name == name })
}

func (p *policy) tierNames() []identity.Tier {
	var names []identity.Tier
	for _, t := range p.tiers {
		names = append(names, t.Name)
	}
	return names
}
