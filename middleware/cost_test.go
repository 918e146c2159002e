package middleware_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
)

// metered has one route, whose estimate is the query's "estimate".
func metered(limits ...middleware.Limit) middleware.Config {
	return middleware.Config{Routes: []middleware.Route{{
		Name: "llm", Match: []string{"/"}, Limits: limits, IgnoreRetries: true,
		Estimate: func(r *http.Request) int64 {
			n, _ := strconv.ParseInt(r.URL.Query().Get("estimate"), 10, 64)
			return n
		},
	}}}
}

func tokens(quota int64) middleware.Limit {
	return middleware.Limit{Name: "tokens", Quota: quota, Window: 100 * time.Second}
}

// reportsActual reports the query's "actual" as the cost.
func reportsActual(_ http.ResponseWriter, r *http.Request) {
	if n, err := strconv.ParseInt(r.URL.Query().Get("actual"), 10, 64); err == nil {
		middleware.ReportCost(r.Context(), n)
	}
	if r.URL.Query().Has("panic") {
		panic("boom")
	}
}

// left returns what a caller has of its tightest limit, at a cost of 1.
func (g *rig) left(addr string) int64 {
	return problem.ParseLimits(g.get("/", addr).Header(), g.clock.Now())[0].Remaining + 1
}

func TestCostAboveTheQuotaIsRefusedUncharged(t *testing.T) {
	g := newRig(t, metered(tokens(100)), nil)
	for _, cost := range []int64{5000, math.MaxInt64} {
		got := g.get(fmt.Sprint("/?estimate=", cost), client)
		assert.Equal(t, 429, got.Code)
		assert.Equal(t, middleware.ReasonCostTooHigh, got.Reason)
		assert.Empty(t, got.Header().Get("Retry-After"))
		assert.Equal(t, "false", got.Header().Get("X-Should-Retry"))
		assert.NotContains(t, got.Body.String(), "expires_at")
	}
	assert.EqualValues(t, 100, g.left(client))
}

func TestSettlement(t *testing.T) {
	for query, want := range map[string]int64{
		"estimate=40":                 60,
		"estimate=40&actual=5":        95,
		"estimate=40&actual=0":        100,
		"estimate=40&actual=70":       30,
		"estimate=40&actual=-70":      60,
		"estimate=-40":                99,
		"estimate=40&actual=70&panic": 30,
	} {
		g := newRig(t, metered(tokens(100)), reportsActual)
		func() {
			defer func() { _ = recover() }()
			g.get("/?"+query, client)
		}()
		assert.Equal(t, 100-want, g.last().Cost, query)
		assert.Equal(t, want, g.left(client), query)
	}
}

func TestOverrunIsDebtOfOneQuotaOnOwnLimitsOnly(t *testing.T) {
	shared := middleware.Limit{Name: "all", Quota: 100, Window: 100 * time.Second, Per: middleware.PerAll}
	g := newRig(t, metered(tokens(100), shared), reportsActual)
	g.get(fmt.Sprint("/?actual=", int64(math.MaxInt64)), client)
	assert.Equal(t, 101*time.Second, g.get("/", client).Wait)
	assert.Equal(t, time.Second, g.get("/", "203.0.113.8").Wait)
}

func TestRequestsAndCostSideBySide(t *testing.T) {
	calls := middleware.Limit{Name: "calls", Quota: 3, Window: time.Minute, Unit: middleware.UnitRequests}
	g := newRig(t, metered(tokens(1000), calls), reportsActual)
	assert.Equal(t, 3, g.served(5, func(int) *http.Request { return request("GET", "/?estimate=100&actual=0", client) }))
	assert.Equal(t, "calls", g.last().Limit)
	assert.Equal(t, 2, g.served(5, func(int) *http.Request { return request("GET", "/?estimate=500", "203.0.113.8") }))
	assert.Equal(t, "tokens", g.last().Limit)
}

func TestCutStreamKeepsItsEstimate(t *testing.T) {
	var streamed context.Context
	g := newRig(t, metered(tokens(10_000)), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stream" {
			streamed = r.Context()
			_, _ = io.WriteString(w, "data: 1\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	server := httptest.NewServer(g.handler)
	resp, err := server.Client().Get(server.URL + "/stream?estimate=4000")
	require.NoError(t, err)
	_, err = bufio.NewReader(resp.Body).ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	server.Close()

	middleware.ReportCost(streamed, 1)
	assert.Equal(t, 1, g.observed)
	assert.EqualValues(t, 6000, g.left("127.0.0.1"))
}

func TestSettlementGoesToTheStoreThatReserved(t *testing.T) {
	store, cfg := newFaultyStore(), metered(tokens(100_000))
	cfg.Store, cfg.StoreTimeout = store, time.Minute
	var g *rig
	g = newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		if store.fault.Swap(nil) != nil {
			g.clock.Step(time.Second)
		}
		reportsActual(w, r)
	})
	g.get("/?estimate=50000", client)
	store.failWith(errors.New("down"))
	require.True(t, g.get("/?estimate=30000&actual=0", client).Degraded)
	assert.EqualValues(t, 51_000, g.left(client), "a second's refill, and no refund of what the fallback took")
}

func TestShadowRefusalIsNotSettled(t *testing.T) {
	cfg := metered(tokens(100))
	cfg.Mode = middleware.Shadow
	g := newRig(t, cfg, reportsActual)
	g.get("/?estimate=100", client)
	assert.Zero(t, g.get("/?estimate=50&actual=1", client).Cost)
	assert.Equal(t, time.Second, g.get("/", client).Wait)
}

func TestTokensDoNotDrainADefaultCeiling(t *testing.T) {
	cfg := metered(tokens(100_000))
	cfg.Networks.Lookup = func(netip.Addr) string { return "cloud" }
	g := newRig(t, cfg, nil)
	assert.Equal(t, 3, g.served(3, func(i int) *http.Request { return request("GET", "/?estimate=60000", nth("198.18", i)) }))
}

func TestSignerIsToldTheShorterWait(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(metered()), nil)
	g.served(6, func(int) *http.Request { g.clock.Step(time.Second); return g.signed(a, "/?estimate=100", client) })
	var got reply
	for got.Reason == "" {
		g.clock.Step(time.Minute)
		got = g.do(g.signed(a, "/?estimate=500", client))
	}
	require.Equal(t, middleware.PerDomain, got.Per, "unsigned, this cost could never fit")
	g.clock.Step(got.Wait)
	assert.Equal(t, 200, g.do(g.signed(a, "/?estimate=500", client)).Code)
}
