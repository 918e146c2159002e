package limits

import (
	"time"

	"github.com/botbudget/botbudget/identity"
)

const (
	day = 24 * time.Hour

	// PassesPerAddress is how many visitors' budgets the passes of one address get.
	PassesPerAddress = 5
)

// callersPerParty is how many callers' budgets a group gets that one party can fill.
var callersPerParty = map[Per]int64{PerPrefix: 25, PerIssuer: PassesPerAddress}

// Defaults returns the built-in tiers that are metered, apart from [Visitors]. The
// numbers are starting values, to be calibrated in shadow mode.
func Defaults(knowsNetworks bool) []Tier {
	signed := append(threeWindows(PerCaller, 600, 10_000, 100_000), threeWindows(PerDomain, 600, 2_000, 20_000)...)
	anonymous := threeWindows(PerCaller, 240, 2_000, 5_000)
	if knowsNetworks {
		anonymous = append(anonymous, builtIn(PerNetwork, "day", 50_000, day))
	}
	return []Tier{
		{Name: identity.TierAccount, Limits: ofAccounts()},
		{Name: identity.TierSigned, Limits: signed, Groups: OfSigners},
		{Name: identity.TierCrawler, Limits: threeWindows(PerCaller, 300, 6_000, 60_000)},
		{Name: identity.TierAnonymous, Limits: anonymous, Groups: OfAnonymous},
	}
}

// Visitors returns the tier that a policy with passes has. A hosting network's visitors
// have a bucket apart from its anonymous callers'.
func Visitors(knowsNetworks bool) Tier {
	list := threeWindows(PerCaller, 300, 2_000, 8_000)
	if knowsNetworks {
		list = append(list, builtIn(PerNetwork, "visitors-day", 50_000, day))
	}
	return Tier{Name: identity.TierVisitor, Limits: list, Groups: OfVisitors}
}

// Custom returns a tier of the policy's own, before its stated limits are laid over it. If
// those would only add to a caller's limits, they add to an account's defaults.
func Custom(name identity.Tier, stated List) Tier {
	if len(stated.Only(PerCaller)) > 0 && !stated.replaces(PerCaller) {
		return Tier{Name: name, Limits: ofAccounts()}
	}
	return Tier{Name: name}
}

func ofAccounts() List { return threeWindows(PerCaller, 600, 20_000, 200_000) }

func threeWindows(per Per, minute, hour, daily int64) List {
	return List{
		builtIn(per, "minute", minute, time.Minute),
		builtIn(per, "hour", hour, time.Hour),
		builtIn(per, "day", daily, day),
	}
}

func builtIn(per Per, name string, quota int64, window time.Duration) listed {
	l := Limit{Name: qualified(per, name), Quota: quota, Window: window, Per: per, Unit: UnitCost}
	return listed{Limit: l, builtIn: true}
}

// qualified returns a name that tells a shared limit from the caller's own.
func qualified(per Per, name string) string {
	if per == PerCaller {
		return name
	}
	return string(per) + "-" + name
}
