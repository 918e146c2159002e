package middleware_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// fixedSlots is few enough that the workers queue.
const fixedSlots = 3

// policy has every feature on or, given odds, each at even ones.
func (s *soak) policy(round, slots int, odds *rand.Rand) middleware.Config {
	type (
		when   = middleware.Condition
		limits = []middleware.Limit
	)
	cfg := s.cfg
	on := func() bool { return odds == nil || odds.IntN(2) == 0 }
	anonymous := middleware.Tier{Limits: limits{{Name: "minute", Quota: int64(15 + round*7%20), Window: time.Minute}}}
	if on() {
		anonymous.InFlight = 1
	}
	cfg.Tiers = tiers{
		identity.TierAnonymous: anonymous,
		identity.TierAccount: {Limits: limits{
			{Name: "minute", Quota: 600, Window: time.Minute},
			{Name: "month", Quota: 2000, Resets: middleware.Month, NotifyAt: []float64{0.5, 1}},
		}},
	}
	cfg.Routes = []middleware.Route{{Name: "scan", Match: []string{"/scan/"}, Cost: 5, Deny: []identity.Kind{identity.KindSEOBot}}}
	if on() {
		cfg.Routes = append(cfg.Routes, middleware.Route{Name: "facets", When: &when{Query: map[string][]string{"filter": {"*"}}}, Cost: 2})
	}
	if on() {
		tokens := limits{{Name: "tokens", Quota: 400, Resets: middleware.Day, Unit: middleware.UnitTokens, NotifyAt: []float64{0.5}}}
		cfg.Routes = append(cfg.Routes, middleware.Route{Name: "chat", Match: []string{"/chat"}, LLM: true, Limits: tokens})
	}
	if on() {
		cfg.Guards = []middleware.Guard{
			{Name: "office", When: when{Addr: []netip.Prefix{netip.MustParsePrefix("198.18.0.1/32")}}, Exempt: true},
			{Name: "closed", When: when{Path: []string{"/admin/**"}}, Deny: true},
			{Name: "trial", When: when{Path: []string{"/broken"}}, Deny: true, Mode: middleware.Shadow},
			{Name: "team", When: when{Path: []string{"/scan/*"}, Tier: []identity.Tier{identity.TierAccount}}, Limits: limits{{Name: "team", Quota: 40, Resets: middleware.Day, By: []string{"org"}}}},
			{Name: "logins", When: when{Path: []string{"/login"}}, Limits: limits{{Name: "tries", Quota: 3, Window: time.Minute, By: []string{"form:email"}, Unit: middleware.UnitFailures}}},
			{Name: "people", When: when{Path: []string{"/lookup"}}, Limits: limits{{Name: "lookups", Quota: 3, Window: time.Minute, By: []string{"json:email"}}}},
			{Name: "loops", When: when{Path: []string{"/again"}}, Limits: limits{{Name: "again", Quota: 2, Window: time.Minute, By: []string{"request"}}}},
		}
	}
	if on() {
		cfg.Accounts = s.users.accounts()
		cfg.Guards = append(cfg.Guards, middleware.Guard{Name: "members", When: when{Path: []string{"/members"}}, Require: middleware.RequireAccount})
	}
	if on() {
		cfg.MCPPaths = []string{"/mcp"}
	}
	if on() {
		cfg.VisitorSecrets = []string{middleware.AutoSecret}
		cfg.Guards = append(cfg.Guards, middleware.Guard{Name: "gate", When: when{Path: []string{"/gate"}}, Require: middleware.RequirePass})
	}
	if on() {
		cfg.Capacity = middleware.Capacity{InFlight: slots, Wait: new(time.Duration((round+2)%3) * 5 * time.Millisecond)}
	}
	cfg.LegacyHeaders, cfg.XHeaders = on(), on()
	s.lend(&cfg, round)
	return cfg
}

// lend gives the policy at most one func that keeps the requests it is shown.
func (s *soak) lend(cfg *middleware.Config, round int) {
	keep := func(by string, r *http.Request) {
		s.note("kept="+by, true)
		want := probeOf(r.Context())
		s.later(func() { assert.Equal(s.t, want.tag, r.Header.Get("X-Tag"), "a request that the %s func kept", by) })
	}
	never := func(by string) *middleware.Condition {
		return &middleware.Condition{Not: &middleware.Condition{Func: func(r *http.Request, _ identity.Identity) bool { keep(by, r); return true }}}
	}
	switch round % 7 {
	case 0:
		cfg.Account = func(r *http.Request) (middleware.Account, error) {
			keep("account", r)
			n, err := strconv.Atoi(r.Header.Get("X-Api-Key"))
			if err != nil {
				return middleware.Account{}, nil //nolint:nilerr // no key, no account
			}
			u := soakUserOf(n)
			return middleware.Account{ID: u.ID, Org: u.Org, Quotas: identity.NewQuotas(u.Quotas), BillingDay: u.BillingDay}, nil
		}
	case 1:
		cfg.Resolvers = []middleware.Resolver{{Name: "own", Resolver: identity.ResolverFunc(func(_ context.Context, req identity.Request) (identity.Identity, error) {
			keep("resolver", req.HTTP)
			return identity.Identity{}, identity.ErrNoMatch
		})}}
	case 2:
		cfg.Guards = append(cfg.Guards, middleware.Guard{Name: "func", When: *never("guard"), Deny: true})
	case 3:
		cfg.Routes = append(cfg.Routes, middleware.Route{Name: "func", When: never("route")})
	case 4:
		by := func(r *http.Request, _ identity.Identity) string { keep("key", r); return "" }
		cfg.Routes[0].Limits = []middleware.Limit{{Name: "func", Quota: 10, Window: time.Minute, ByFunc: by}}
	case 5:
		cfg.Routes[0].Estimate = func(r *http.Request) int64 { keep("estimate", r); return 5 }
	}
}
