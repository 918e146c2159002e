package middleware_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/pace"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// flooder returns the ith of many public-looking addresses. None is ever dialled.
func flooder(i int) string { return fmt.Sprintf("2001:db8:%x:%x::1", i&0xffff, i>>16) }

// flood sends ten times a cap, and checks that the heap stops growing once the
// cap is well passed and that a known signer keeps its tier throughout.
func (g *rig) flood(known *agent, limit int, next func(i int) *http.Request) {
	g.t.Helper()
	keepsItsTier := func() {
		require.Equal(g.t, identity.TierSigned, g.do(g.signed(known, "/robots.txt", client)).Identity.Tier)
	}
	keepsItsTier()
	var filled int64
	for round := range 10 {
		if round == 5 {
			filled = liveHeap()
		}
		for i := range limit {
			g.do(next(round*limit + i))
		}
		keepsItsTier()
	}
	assert.Less(g.t, liveHeap()-filled, int64(1<<20))
}

// forged returns a request that names the agent's key, and fails its check.
func (g *rig) forged(a *agent) *http.Request {
	r := g.signed(a, "/", client)
	r.Header.Set("Signature-Input", strings.Replace(r.Header.Get("Signature-Input"), `nonce="`, `nonce="x`, 1))
	return r
}

func TestForgerStopsCostingVerifications(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{}), nil)
	r, checked := g.forged(a), 0
	r.Header.Set("X-Forwarded-For", "198.18.0.1")
	g.flood(a, 200, func(int) *http.Request {
		if sig := g.last().Identity.Signature; sig.Reason == signature.ReasonBadSignature {
			checked++
		}
		return r
	})
	assert.InDelta(t, 200, checked, 1)
	assert.Equal(t, signature.ReasonThrottled, g.do(r).Identity.Signature.Reason)

	g.clock.Step(time.Second)
	assert.Equal(t, identity.TierSigned, g.do(g.signed(a, "/", "198.18.0.1")).Identity.Tier, "a pause ends it")
}

func TestFloodOfForgeriesFromManyAddresses(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{MaxCallers: 1000}), nil)
	// An unreduced scalar fails the check at once, which keeps this quick.
	r := g.forged(a)
	r.Header.Set("Signature", "sig1=:"+strings.Repeat("/", 85)+"w==:")
	require.Equal(t, signature.ReasonBadSignature, g.do(r).Identity.Signature.Reason)
	g.flood(a, pace.MaxClients, func(i int) *http.Request {
		r.Header.Set("X-Forwarded-For", flooder(i))
		return r
	})
	assert.EqualValues(t, 1, a.fetches.Load())
}

func TestFloodOfDirectoryURLs(t *testing.T) {
	const cached = 1024 + 512
	for name, tc := range map[string]struct {
		addr        func(int) string
		mostFetches uint64
	}{
		"one address":    {func(int) string { return "198.18.0.1" }, 1 + 20},
		"many addresses": {flooder, 1 + 10*cached},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			g := newRig(t, a.reachable(middleware.Config{MaxCallers: 1000}), nil)
			r := g.signed(a, "/", client)
			g.flood(a, cached, func(i int) *http.Request {
				// The rig's resolver fails every name without sending anything.
				r.Header.Set("Signature-Agent", fmt.Sprintf(`"https://s%d.flood.example"`, i))
				r.Header.Set("X-Forwarded-For", tc.addr(i))
				return r
			})
			health := g.m.Health()
			assert.LessOrEqual(t, health.DirectoryFetches.Started, tc.mostFetches)
			assert.Equal(t, 1, health.Directories)
			assert.EqualValues(t, 1, a.fetches.Load(), "the known directory was never evicted")
		})
	}
}

func TestFloodOfImpostors(t *testing.T) {
	const remembered = 16_384
	a := newAgent(t)
	cfg, _ := withCrawlers(t)
	cfg.MaxCallers = 1000
	g := newRig(t, a.reachable(cfg), nil)
	require.Equal(t, identity.TierCrawler, g.settled("192.0.2.1", exampleBot).Tier)
	r := request("GET", "/", client, "User-Agent", exampleBot)
	g.flood(a, remembered, func(i int) *http.Request {
		r.Header.Set("X-Forwarded-For", flooder(i))
		return r
	})
	assert.LessOrEqual(t, g.m.Health().DNSLookups.Started, uint64(200), "one burst, as the clock stands still")
	assert.Equal(t, identity.TierCrawler, g.get("/", "192.0.2.1", "User-Agent", exampleBot).Identity.Tier)
}

func TestFloodOfAddressesAndUserAgents(t *testing.T) {
	const callers = 10_000
	a := newAgent(t)
	cfg := a.reachable(perMinute(2))
	cfg.MaxCallers = callers
	g := newRig(t, cfg, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	g.served(2, from("198.18.0.1"))
	r := request("GET", "/", client)
	g.flood(a, callers, func(i int) *http.Request {
		r.Header.Set("X-Forwarded-For", flooder(i))
		r.Header.Set("User-Agent", fmt.Sprint("x/", i))
		return r
	})
	assert.Equal(t, middleware.ReasonQuota, g.get("/", "198.18.0.1").Reason)
}
