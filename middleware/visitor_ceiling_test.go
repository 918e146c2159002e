package middleware_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
)

var everyPath = middleware.Condition{Path: []string{"/**"}}

func hourly(quota int64) []middleware.Limit {
	return []middleware.Limit{{Name: "hour", Quota: quota, Window: time.Hour}}
}

// asVisitors uses each pass ten times, from addresses that never repeat, and counts
// the requests that were served on a pass.
func (g *rig) asVisitors(passes []string) (served int) {
	for i := range 10 * len(passes) {
		got := g.do(navigation("/", fmt.Sprintf("198.18.%d.%d", i/256, i%256), passes[i%len(passes)]))
		require.Equal(g.t, http.StatusOK, got.Code, "it is decided again without the pass")
		if got.Identity.Tier == identity.TierVisitor {
			served++
		}
	}
	return served
}

func TestMintedPassesShareOneCeilingWhereverTheyAreUsed(t *testing.T) {
	two := tiers{identity.TierVisitor: {Limits: hourly(2)}}
	keyed := []middleware.Limit{{Name: "keyed", Quota: 10, Window: time.Hour, By: []string{"query:absent"}}}
	for name, cfg := range map[string]middleware.Config{
		"tier":         {Tiers: two},
		"route":        {Routes: []middleware.Route{{Name: "r", Match: []string{"/"}, Limits: hourly(2)}}},
		"guard":        {Guards: []middleware.Guard{{Name: "g", When: everyPath, Limits: hourly(2)}}},
		"missing key":  {Guards: []middleware.Guard{{Name: "g", When: everyPath, Limits: keyed}}},
		"failed store": {Tiers: two, Store: unreachableStore{}},
		"redis":        {Tiers: two, StoreTimeout: 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "redis" {
				store, err := redisstore.Open(redistest.Start(t).URL(), redisstore.Config{})
				require.NoError(t, err)
				t.Cleanup(func() { _ = store.Close() })
				cfg.Store = store
			}
			g := newRig(t, withPasses(cfg), nil)
			require.Equal(t, 10, g.asVisitors(g.mint(slices.Repeat([]string{client}, 15)...)))
		})
	}
}

func TestPassesFromOneIPv6PrefixShareACeilingOutsideIt(t *testing.T) {
	g := newRig(t, withPasses(middleware.Config{Tiers: tiers{identity.TierVisitor: {Limits: hourly(2)}}}), nil)
	var addrs []string
	for i := range 40 {
		addrs = append(addrs, fmt.Sprintf("2001:db8:1:%x::1", i))
	}
	require.Equal(t, 25*2, g.asVisitors(g.mint(addrs...)))
}

func TestAFreshPassDoesNotEscapeADebt(t *testing.T) {
	g := newRig(t, withPasses(middleware.Config{Tiers: tiers{identity.TierVisitor: {Limits: hourly(100)}}}), func(_ http.ResponseWriter, r *http.Request) {
		middleware.ReportCost(r.Context(), 900)
	})
	passes := g.mint(client, client)
	require.Equal(t, identity.TierVisitor, g.do(navigation("/", client, passes[0])).Identity.Tier)
	g.clock.Step(time.Minute)
	require.Equal(t, identity.TierAnonymous, g.do(navigation("/", client, passes[1])).Identity.Tier)
}

func TestAPassDoesNotLeadIntoShadowMode(t *testing.T) {
	g := newRig(t, withPasses(middleware.Config{Mode: middleware.Shadow, Tiers: tiers{identity.TierAnonymous: {Mode: middleware.Enforce}}}), nil)
	cookie := g.mint(client)[0]
	require.Equal(t, 300+240, g.served(600, func(int) *http.Request { return navigation("/", client, cookie) }))
}

func TestFreshPassesDoNotHidePagesAsAssets(t *testing.T) {
	g := newRig(t, withPasses(middleware.Config{Tiers: tiers{identity.TierVisitor: {Limits: hourly(2)}, identity.TierAnonymous: {Limits: hourly(2)}}}), serveHTML)
	passes := g.mint(slices.Repeat([]string{client}, 100)...)
	served := g.served(len(passes), func(i int) *http.Request {
		r := navigation(fmt.Sprintf("/%d.png", i), client, passes[i])
		r.Header.Set("Accept", "image/*")
		r.Header.Set("Sec-Fetch-Mode", "no-cors")
		return r
	})
	require.LessOrEqual(t, served, 5*2+2)
}

// Fifty people at one address, none with a pass yet, arrive within half an hour. Each
// reads 16 pages over the day: some at once, each with assets, fetch calls and a prefetch.
func TestAnOfficeHasNothingRefused(t *testing.T) {
	type event struct {
		at           time.Duration
		person       int
		target, mode string
	}
	var day []event
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	for person := range 50 {
		at := upTo(30 * time.Minute)
		for page := range 16 {
			day = append(day, event{at, person, fmt.Sprint("/page/", page), "navigate"}, event{at + 3*time.Second, person, fmt.Sprint("/next/", page), "navigate"})
			for i := range 8 {
				day = append(day, event{at + 100*time.Millisecond, person, fmt.Sprintf("/img/%d-%d.png", page, i), "no-cors"})
			}
			for i := range 4 {
				day = append(day, event{at + upTo(4*time.Second), person, fmt.Sprintf("/api/%d/%d", page, i), "cors"})
			}
			if at += upTo(40 * time.Second); page%8 == 7 {
				at += upTo(6 * time.Hour)
			}
		}
	}
	slices.SortStableFunc(day, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	types := map[string]string{"navigate": "text/html", "no-cors": "image/png", "cors": "application/json"}
	refused := func(cfg middleware.Config) (n int) {
		g := newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Content-Type", r.Header.Get("Accept")) })
		var jars [50]string
		var now time.Duration
		for _, e := range day {
			g.clock.Step(e.at - now)
			now = e.at
			r := navigation(e.target, client, jars[e.person])
			r.Header.Set("Sec-Fetch-Mode", e.mode)
			r.Header.Set("Accept", types[e.mode])
			got := g.do(r)
			if jars[e.person] = cmp.Or(passIn(got.Header()), jars[e.person]); got.Code != http.StatusOK {
				n++
			}
		}
		return n
	}
	without := refused(middleware.Config{Tiers: tightTiers()})
	t.Logf("without passes, %d of %d are refused", without, len(day))
	require.Positive(t, without)
	require.Zero(t, refused(withPasses(middleware.Config{})))
}
