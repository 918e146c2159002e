package configfile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

func quotas(v value) (map[string]int64, bool) {
	if v.kind == scalar || v.kind == sequence {
		return nil, v.fail("write each limit's name with its quota, such as {day: 500000}")
	}
	return mapOf[string](quota)(v)
}

func quota(v value) (int64, bool) {
	n, ok := integer[int64](v)
	return n, ok && (n >= 1 && n <= limiter.MaxQuota || v.fail("use a whole number from 1 to "+fault.Number(int64(limiter.MaxQuota))))
}

func billingDay(v value) (int, bool) {
	day, ok := integer[int](v)
	return day, ok && (day >= 1 && day <= 31 || v.fail("use a day of the month, from 1 to 31; a shorter month then uses its last"))
}

// byID returns each account with the tier of its first key, and the first org, quotas and
// billing day that any of its keys states.
func (t accountTable) byID() map[string]middleware.Account {
	byID := make(map[string]middleware.Account, len(t.keys))
	for _, k := range t.keys {
		a, seen := byID[k.ID]
		if !seen {
			a = k.Account
		}
		a.Org, a.Quotas = cmp.Or(a.Org, k.Org), cmp.Or(a.Quotas, identity.NewQuotas(k.quotas))
		a.BillingDay = cmp.Or(a.BillingDay, k.BillingDay)
		byID[k.ID] = a
	}
	return byID
}

const agree = "keys with one id are one account; state this on one of them, or the same on each"

func (t accountTable) checkBillingDays(faults *fault.List, at fault.Path, byID map[string]middleware.Account) {
	dayOfOrg := map[string]int{}
	for i, k := range t.keys {
		account := byID[k.ID]
		day := max(account.BillingDay, 1)
		dayOfOrg[account.Org] = cmp.Or(dayOfOrg[account.Org], day)
		switch at := at.Index(i).Field("BillingDay"); {
		case k.BillingDay != 0 && k.BillingDay != day:
			faults.Add(at, "not that of an earlier key with this id", agree)
		case account.Org != "" && day != dayOfOrg[account.Org]:
			faults.Add(at, fault.Number(day), "an earlier member of its org has "+fault.Number(dayOfOrg[account.Org])+"; give every member the same")
		}
	}
}

// checkOverrides finds keys of one account that disagree, and quotas that would
// replace nothing in any of their account's tiers.
func (t accountTable) checkOverrides(at fault.Path, byID map[string]middleware.Account, cfg *middleware.Config) error {
	namesIn, tiersOf := map[identity.Tier][]string{}, map[string][]identity.Tier{}
	for _, k := range t.keys {
		tier := cmp.Or(k.Tier, identity.TierAccount)
		if _, known := namesIn[tier]; !known {
			namesIn[tier] = quotaNames(cfg, tier)
		}
		if !slices.Contains(tiersOf[k.ID], tier) {
			tiersOf[k.ID] = append(tiersOf[k.ID], tier)
		}
	}
	var faults fault.List
	t.checkBillingDays(&faults, at, byID)
	for i, k := range t.keys {
		at, account := at.Index(i), byID[k.ID]
		if k.Org != "" && k.Org != account.Org {
			faults.Add(at.Field("Org"), "not that of an earlier key with this id", agree)
		}
		if len(k.quotas) > 0 && identity.NewQuotas(k.quotas) != account.Quotas {
			faults.Add(at.Field("Quotas"), "not that of an earlier key with this id", agree)
		}
		for _, name := range slices.Sorted(maps.Keys(k.quotas)) {
			if slices.ContainsFunc(tiersOf[k.ID], func(tier identity.Tier) bool { return slices.Contains(namesIn[tier], name) }) {
				continue
			}
			remedy := "remove it, since the tier has no limit per caller"
			if names := namesIn[cmp.Or(k.Tier, identity.TierAccount)]; len(names) > 0 {
				remedy = "use one of " + fault.Quoted(names[:min(len(names), 20)])
			}
			faults.Add(at.Field("Quotas").Key(name), "not a limit that this account has", remedy)
		}
	}
	return faults.Err()
}

// quotaNames lists the limits whose quotas an account of the tier can override.
func quotaNames(cfg *middleware.Config, tier identity.Tier) []string {
	if tier == identity.TierInternal {
		return nil
	}
	var names []string
	if !cfg.Tiers[tier].Unmetered {
		names = callerLimits("", limits.ListOf(cfg.Tiers[tier].Limits).Over(defaultLimits(cfg, tier)))
	}
	for _, r := range cfg.Routes {
		own := limits.ListOf(r.Tiers[tier].Limits).Over(limits.ListOf(r.Limits))
		names = append(names, callerLimits(r.Name+"/", own)...)
	}
	for _, g := range cfg.Guards {
		names = append(names, callerLimits(g.Name+"/", limits.ListOf(g.Limits))...)
	}
	return names
}

// defaultLimits returns those that a tier has if it is built in.
func defaultLimits(cfg *middleware.Config, tier identity.Tier) limits.List {
	if isForPasses(cfg, tier) {
		return limits.Visitors(false).Limits
	}
	for _, t := range limits.Defaults(false) {
		if t.Name == tier {
			return t.Limits
		}
	}
	return nil
}

func callerLimits(prefix string, list limits.List) (names []string) {
	for _, l := range list.Only(limits.PerCaller) {
		names = append(names, prefix+l.Name)
	}
	return names
}
