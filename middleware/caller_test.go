package middleware_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
)

// operatedPolicy puts every account in one team. Ann has quotas of her own.
func operatedPolicy(store limiter.Store) middleware.Config {
	byID := func(id string) (middleware.Account, error) {
		account := middleware.Account{ID: id, Org: "Acme"}
		if id == "ann" {
			account.Quotas = identity.NewQuotas(map[string]int64{"plan": 3, "team/pool": 200})
		}
		return account, nil
	}
	return middleware.Config{
		Store: store, StoreTimeout: 20 * time.Second, AccountByID: byID,
		Account: func(r *http.Request) (middleware.Account, error) { return byID(r.Header.Get("Who")) },
		Tiers:   tiers{identity.TierAccount: {Limits: []middleware.Limit{{Name: "plan", Quota: 2, Window: 24 * time.Hour, Block: time.Hour}}}},
		Routes: []middleware.Route{
			{Name: "health", Match: []string{"/health"}, Exempt: true},
			{Name: "export", Match: []string{"/export"}, Limits: []middleware.Limit{{Name: "exports", Quota: 1, Resets: middleware.Day}}},
		},
		Guards: []middleware.Guard{
			{Name: "office", When: middleware.Condition{Path: []string{"/office"}}, Exempt: true},
			{Name: "team", When: middleware.Condition{Tier: []identity.Tier{identity.TierAccount}}, Limits: []middleware.Limit{
				{Name: "pool", Quota: 100, Window: 300 * 24 * time.Hour, By: []string{"org"}},
				{Name: "seat", Quota: 50, Resets: middleware.Month},
			}},
		},
	}
}

func operatedStores(t *testing.T, test func(*testing.T, limiter.Store)) {
	for name, url := range map[string]func(*testing.T) string{
		"redis":   func(t *testing.T) string { return redistest.Start(t).URL() },
		"cluster": func(t *testing.T) string { return redistest.StartCluster(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, err := redisstore.Open(url(t), redisstore.Config{})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, store.Close()) })
			test(t, store)
		})
	}
	t.Run("memory", func(t *testing.T) { test(t, nil) })
}

func (g *rig) named(name string) identity.Identity {
	g.t.Helper()
	id, err := g.m.Caller(name)
	require.NoError(g.t, err)
	return id
}

func (g *rig) usageOf(name string) map[string]middleware.LimitUsage {
	g.t.Helper()
	usage, err := g.m.Usage(g.t.Context(), g.named(name))
	require.NoError(g.t, err)
	byName := map[string]middleware.LimitUsage{}
	for _, l := range usage.Limits {
		byName[l.Name] = l
	}
	return byName
}

func TestResetRestoresOnlyTheCallersOwn(t *testing.T) {
	operatedStores(t, func(t *testing.T, store limiter.Store) {
		g := newRig(t, operatedPolicy(store), nil)
		serves := func(path string) bool { return g.get(path, client, "Who", "ann").Code == http.StatusOK }
		assert.Equal(t, []bool{true, true, true, false, true, false},
			[]bool{serves("/a"), serves("/b"), serves("/c"), serves("/d"), serves("/export"), serves("/export")})
		for range 3 {
			assert.Len(t, g.usageOf("org:Acme"), 1, "read at the policy's quota, which must not disturb Ann's")
			usage := g.usageOf("ann")
			assert.True(t, usage["plan"].Blocked)
			assert.Equal(t, []int64{3, 0, 0, 46, 196},
				[]int64{usage["plan"].Quota, usage["plan"].Remaining, usage["exports"].Remaining, usage["seat"].Remaining, usage["pool"].Remaining})
		}

		require.NoError(t, g.m.Reset(t.Context(), g.named("ann")))
		usage := g.usageOf("ann")
		assert.Equal(t, []int64{3, 1, 50, 196}, []int64{usage["plan"].Remaining, usage["exports"].Remaining, usage["seat"].Remaining, usage["pool"].Remaining})
		assert.True(t, serves("/e") && serves("/export"))

		require.NoError(t, g.m.Reset(t.Context(), g.named("org: Acme")))
		usage = g.usageOf("ann")
		assert.Equal(t, []int64{2, 200}, []int64{usage["plan"].Remaining, usage["pool"].Remaining})
	})
}

func TestResetRestoresRetries(t *testing.T) {
	g := newRig(t, perMinute(1000), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	require.Less(t, g.served(100, from(client)), 100)
	require.Contains(t, g.usageOf(client), "retry")
	require.NoError(t, g.m.Reset(t.Context(), g.named(client)))
	assert.NotContains(t, g.usageOf(client), "retry")
	assert.Equal(t, 1, g.served(1, from(client)))
}

func TestBlockHoldsOnMeteredRoutes(t *testing.T) {
	operatedStores(t, func(t *testing.T, store limiter.Store) {
		g := newRig(t, operatedPolicy(store), nil)
		replica := g
		if store != nil {
			replica = newRig(t, operatedPolicy(store), nil)
		}
		blocked := func(g *rig, path, who string) bool {
			return g.get(path, client, "Who", who).Reason == middleware.ReasonBlocked
		}
		require.False(t, blocked(replica, "/office", "ann"))
		require.NoError(t, g.m.Block(t.Context(), g.named("ann"), time.Hour))
		require.Eventually(t, func() bool { return blocked(replica, "/office", "ann") }, 2*time.Second, 10*time.Millisecond)
		require.NoError(t, g.m.Reload(g.cfg))
		require.NoError(t, g.m.Reset(t.Context(), g.named("ann")))
		for path, want := range map[string]bool{"/": true, "/export": true, "/office": true, "/app.js": true, "/health": false, "/robots.txt": false} {
			assert.Equal(t, want, blocked(g, path, "ann"), path)
			assert.False(t, blocked(g, path, "bob"), path)
		}

		shadow := g.cfg
		shadow.Mode = middleware.Shadow
		require.NoError(t, g.m.Reload(shadow))
		got := g.get("/", client, "Who", "ann")
		assert.Equal(t, http.StatusOK, got.Code)
		assert.Equal(t, middleware.OutcomeWouldRefuse, got.Outcome)
		require.NoError(t, g.m.Reload(g.cfg))

		require.NoError(t, g.m.Unblock(t.Context(), g.named("ann")))
		assert.False(t, blocked(g, "/office", "ann"))
		require.NoError(t, g.m.Block(t.Context(), g.named("org:Acme"), time.Hour))
		assert.True(t, blocked(g, "/office", "bob"))
		if store == nil { // Redis keeps its own time
			g.clock.Step(time.Hour)
			assert.False(t, blocked(g, "/office", "bob"))
		}
	})
}

func TestCallerNames(t *testing.T) {
	g := newRig(t, operatedPolicy(nil), nil)
	for name, from := range map[string]string{
		" 203.0.113.7\n": client, "ip:" + client: client, "::ffff:" + client: client, "64:ff9b::1.2.3.4": "64:ff9b::1.2.3.4",
		"2001:DB8::1": "2001:db8::2", "[2001:db8::1]": "2001:db8::2", "ip:2001:db8::/64": "2001:db8::2",
	} {
		id, err := g.m.Caller(name)
		assert.NoError(t, err, name)
		assert.Equal(t, g.get("/", from).Identity.Caller, id.Caller, name)
	}
	for _, who := range []string{"ann", "a:b", "zoë", "a b", `"quoted"`} {
		logged := g.get("/", client, "Who", who).Identity.Caller
		assert.Equal(t, logged, g.named(logged).Caller)
	}
	for _, long := range []string{strings.Repeat("x", 400), strings.Repeat("é", 200)} {
		logged := g.get("/", client, "Who", long).Identity.Caller
		assert.Equal(t, logged, g.named(long).Caller)
		_, err := g.m.Caller(logged)
		assert.ErrorContains(t, err, "in full", "it must not stand for another caller")
	}
	assert.Equal(t, g.named("signer:https://agent.example").Caller, g.named("signer:https://Agent.example/").Caller)
	assert.Equal(t, "crawler:googlebot", strings.ToLower(g.named("crawler:googlebot").Caller))
	assert.Equal(t, g.named("crawler:googlebot").Caller, g.named("crawler:Googlebot").Caller)
	for _, name := range []string{"", "org:", "account:", "acount:ann", "203.0.113.0/24", "ip:203.0.113", "signer:agent", "crawler:gogglebot"} {
		_, err := g.m.Caller(name)
		assert.ErrorIs(t, err, middleware.ErrUnknownCaller, name)
	}
}

func TestOperatingNeedsMoreThanAPlainStore(t *testing.T) {
	store, err := redisstore.Open(redistest.Start(t).URL(), redisstore.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	cfg := anonymous(middleware.Limit{Name: "plan", Quota: 5, Window: 24 * time.Hour})
	cfg.Store, cfg.StoreTimeout = struct{ limiter.Store }{store}, 20*time.Second
	g := newRig(t, cfg, nil)
	id := g.get("/", client).Identity
	assert.ErrorIs(t, g.m.Reset(t.Context(), id), errors.ErrUnsupported)
	assert.ErrorIs(t, g.m.Block(t.Context(), id, time.Hour), errors.ErrUnsupported)
	assert.ErrorIs(t, g.m.Unblock(t.Context(), id), errors.ErrUnsupported)
	assert.Equal(t, int64(4), g.usageOf(client)["plan"].Remaining)
}
