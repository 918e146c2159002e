package middleware

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/memo"
)

// A quotaCheck finds the names in callers' own Quotas that replace nothing in one tier. They
// arrive with requests, so they cannot be checked at load.
type quotaCheck struct {
	// known is worked out for the tier's first caller with Quotas.
	known func() map[string]bool
	// reported holds up to 256 names.
	reported *memo.Table[string, struct{}]
	pace     *rate.Limiter
}

func (p *policy) newQuotaCheck(tierIndex int) quotaCheck {
	return quotaCheck{
		known:    sync.OnceValue(func() map[string]bool { return p.quotaNames(tierIndex) }),
		reported: memo.New[string, struct{}](256),
		pace:     rate.NewLimiter(rate.Every(10*time.Second), 10),
	}
}

// quotaNames returns the limits whose quotas a caller of the tier can replace.
func (p *policy) quotaNames(tierIndex int) map[string]bool {
	names := map[string]bool{}
	for _, cl := range p.classes {
		rule := cl.rules[tierIndex]
		own := rule.limits.QuotaNames()
		for _, g := range rule.guards {
			own = append(own, g.limits.QuotaNames()...)
		}
		for _, name := range own {
			names[name] = true
		}
	}
	return names
}

// reportUnknownQuotas logs each name once. One that the pace holds back is logged on a later request.
func (m *Middleware) reportUnknownQuotas(p *policy, caller *identify.Caller, now time.Time) {
	check := &p.tiers[caller.TierIndex].quotaCheck
	for name := range caller.Quotas.All() {
		if check.known()[name] {
			continue
		}
		if _, done := check.reported.Get(name); done || !check.pace.AllowN(now, 1) {
			continue
		}
		check.reported.Put(name, struct{}{})
		m.log.Warn("botbudget: a name in an account's Quotas is not one of its limits, and replaces nothing",
			"name", name, "caller", caller.Caller, "tier", caller.Tier, "limits", slices.Sorted(maps.Keys(check.known())))
	}
}
