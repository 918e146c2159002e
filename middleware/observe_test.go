package middleware_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

func TestLogHoldsTheDecisionAndNoSecret(t *testing.T) {
	const token = "internal-0123456789"
	var out testenv.Log
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{
		InternalTokens: []string{token}, Account: apiKeys,
		KnownGood: func(r *http.Request) bool { return r.URL.Path == "/items/1" },
		Observe:   middleware.Observers(nil, middleware.LogObserver(slog.New(slog.NewJSONHandler(&out, nil)))),
	}), nil)

	g.get("/items/1?api_key=sesame", client, "X-Api-Key", "key-acme", "User-Agent", "curl/8.0", "X-Stainless-Retry-Count", "1")
	var line map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(out.String()), &line))
	delete(line, "time")
	assert.Len(t, line["variant"], 10)
	delete(line, "variant")
	got, err := json.Marshal(line)
	require.NoError(t, err)
	assert.JSONEq(t, `{"level":"INFO","msg":"botbudget decision","v":1,"at":"2026-03-02T09:00:00Z",
		"trust_tier":"account","caller":"account:acme","kind":"tool","route":"default","outcome":"allowed","reason":"",
		"cost":1,"estimate":1,"status":200,"method":"GET","host":"api.example.com","path":"/items/1","addr":"203.0.113.7",
		"retry":"declared","marked":true,"known_good":true}`, string(got))

	signed := g.signed(a, "/", client)
	g.do(signed)
	g.get("/", client, "Botbudget-Internal-Token", token)
	assert.Equal(t, 3, out.Count("\n"))
	for _, secret := range []string{"sesame", "key-acme", token, signed.Header.Get("Signature")[8:30]} {
		assert.Zero(t, out.Count(secret), secret)
	}
}

func TestReloadKeepsBudgets(t *testing.T) {
	g := newRig(t, perMinute(100), nil)
	require.Equal(t, 80, g.served(80, from(client)))
	reload := func(quota int64) error {
		cfg := g.cfg
		cfg.Tiers, cfg.Observe, cfg.Now = perMinute(quota).Tiers, nil, nil
		return g.m.Reload(cfg)
	}

	require.ErrorContains(t, reload(0), "Quota is 0")
	assert.Contains(t, g.get("/", client).Header().Get("RateLimit"), "r=19;", "a fault keeps the old policy")

	require.NoError(t, reload(10))
	got := g.get("/", client)
	require.Equal(t, 429, got.Code)
	assert.Contains(t, got.Header().Get("RateLimit"), "r=0;")
	g.clock.Step(got.Wait - time.Millisecond)
	assert.Equal(t, 429, g.get("/", client).Code)
	g.clock.Step(time.Millisecond)
	assert.Equal(t, 200, g.get("/", client).Code)

	cfg := g.cfg
	cfg.MaxCallers = 5
	assert.ErrorContains(t, g.m.Reload(cfg), "MaxCallers is 5: this setting cannot be reloaded")
}

func TestHealth(t *testing.T) {
	a, store := newAgent(t), newFaultyStore()
	cfg, _ := withCrawlers(t)
	cfg.Store, cfg.StoreTimeout = store, time.Minute
	g := newRig(t, a.reachable(cfg), nil)
	g.do(g.signed(a, "/", client))
	g.settled("192.0.2.1", exampleBot)
	g.settled("198.51.100.5", gptBot)
	store.failWith(errors.New("down"))
	g.get("/", client)
	one := middleware.Lookups{Started: 1}
	assert.Equal(t, middleware.Health{
		Degraded: true, Fallback: middleware.FallbackLocal, StoreFailures: 1,
		Directories: 1, DirectoryFetches: one, DNSLookups: one, RangeFetches: one,
	}, g.m.Health())
}
