package middleware

import (
	"time"

	"github.com/botbudget/botbudget/identity"
)

const (
	day                 = 24 * time.Hour
	defaultStoreTimeout = 50 * time.Millisecond
	// callersPerPrefix is how many callers' budgets one IPv6 /48 gets.
	callersPerPrefix = 25
)

// defaultTiers returns the built-in tiers. The numbers are starting values, to
// be calibrated in shadow mode.
func defaultTiers() map[identity.Tier]Tier {
	return map[identity.Tier]Tier{
		identity.TierInternal:  {Unmetered: true},
		identity.TierAccount:   {Limits: threeWindows(PerCaller, 600, 20_000, 200_000)},
		identity.TierSigned:    {Limits: append(threeWindows(PerCaller, 600, 10_000, 100_000), threeWindows(PerDomain, 600, 2_000, 20_000)...)},
		identity.TierCrawler:   {Limits: threeWindows(PerCaller, 300, 6_000, 60_000)},
		identity.TierAnonymous: {Limits: threeWindows(PerCaller, 20, 600, 5_000)},
	}
}

func defaultRetryRatio(tier identity.Tier) float64 {
	switch tier {
	case identity.TierAccount, identity.TierSigned:
		return 0.08
	case identity.TierAnonymous:
		return 0.01
	}
	return 0.03
}

func defaultNetworkLimit() Limit {
	return Limit{Name: qualified(PerNetwork, "day"), Quota: 50_000, Window: day, Per: PerNetwork, defaultCeiling: true}
}

func threeWindows(per Per, minute, hour, daily int64) []Limit {
	return []Limit{
		{Name: qualified(per, "minute"), Quota: minute, Window: time.Minute, Per: per, defaultCeiling: per != PerCaller},
		{Name: qualified(per, "hour"), Quota: hour, Window: time.Hour, Per: per, defaultCeiling: per != PerCaller},
		{Name: qualified(per, "day"), Quota: daily, Window: day, Per: per, defaultCeiling: per != PerCaller},
	}
}

// qualified returns a name that tells a shared limit from the caller's own.
func qualified(per Per, name string) string {
	if per == PerCaller {
		return name
	}
	return string(per) + "-" + name
}
