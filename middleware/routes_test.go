package middleware_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

const (
	browser = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"
	seoBot  = "Mozilla/5.0 (compatible; SemrushBot/7~bl; +http://www.semrush.com/bot.html)"
)

func minuteLimit(quota int64) []middleware.Limit {
	return []middleware.Limit{{Name: "minute", Quota: quota, Window: time.Minute}}
}

func TestWhichClassAPathIsIn(t *testing.T) {
	g := newRig(t, middleware.Config{Routes: []middleware.Route{
		{Name: "health", Match: []string{"/healthz", "/public/"}, Exempt: true},
		{Name: "scan", Match: []string{"POST /v1/scan", "/items/{id}/scan"}, Cost: 10},
		{Name: "api", Match: []string{"/v1/"}, Cost: 2},
		{Name: "docs", Match: []string{"GET /docs/"}, Unmetered: []identity.Tier{"T2"}},
		{Name: "index", Match: []string{"GET /docs"}},
		{Name: "host", Match: []string{"cdn.example.com/"}},
		{Name: "script", Match: []string{"/php/index.php"}, Cost: 5},
		{Name: "status", Match: []string{"/php/index.php/status/"}, Exempt: true},
		{Name: "ping", Match: []string{"/ping.php"}, Exempt: true},
	}}, nil)
	for i, tc := range []struct {
		method, target, route string
		cost                  int64
	}{
		{"GET", "/healthz", "health", 0},
		{"GET", "/healthz/?x=1", "health", 0},
		{"GET", "/public", "health", 0},
		{"GET", "/files/../healthz", "default", 1},
		{"GET", "/files/%2e%2e/healthz", "default", 1},
		{"GET", "/public/..;/v1/scan", "api", 2},
		{"GET", "/public/..%5cv1", "api", 2},
		{"GET", "/public%2Fx", "default", 1},
		{"POST", "/v1/scan", "scan", 10},
		{"POST", "//v1/scan", "scan", 10},
		{"POST", "/v1/scan/", "scan", 10},
		{"POST", "/v1/./sc%61n//", "scan", 10},
		{"POST", "/v1%2Fscan", "scan", 10},
		{"POST", "/items/a%2Fb|c/scan", "scan", 10},
		{"GET", "/v1/%2e%2e/a", "api", 2},
		{"GET", "/v1/../healthz", "api", 2},
		{"GET", "/public/..%2Fv1/a", "api", 2},
		{"GET", "/v1/scan", "api", 2},
		{"GET", "/v1/app.js", "api", 2},
		{"HEAD", "/docs/", "docs", 0},
		{"GET", "/docs", "index", 1},
		{"GET", "/docs//a", "docs", 1},
		{"GET", "/", "default", 1},
		{"OPTIONS", "*", "default", 1},
		{"GET", "/robots.txt", "robots", 0},
		{"GET", "/x/../robots.txt", "default", 1},
		{"GET", "/app.JS?v=2", "assets", 1},
		{"POST", "/app.js", "default", 1},
		{"GET", "/export.json", "default", 1},
		{"GET", "/php/index.php/x", "script", 5},
		{"GET", "/php/Index.PHP/x/y.php/z.json", "script", 5},
		{"GET", "/php/index.php%2Fx", "script", 5},
		{"GET", "/php/index.php/status/x", "status", 0},
		{"GET", "/php/other.php/index.php", "default", 1},
		{"GET", "/ping.php/x", "default", 1},
	} {
		got := g.do(request(tc.method, tc.target, fmt.Sprintf("192.0.2.%d", i)))
		assert.Equal(t, tc.route, got.Route, tc.target)
		assert.Equal(t, tc.cost, got.Cost, tc.target)
	}
	r := request("GET", "/x", client)
	r.Host = "cdn.example.com:8443"
	assert.Equal(t, "host", g.do(r).Route)
}

func TestExemptHealthCheckSpendsNothing(t *testing.T) {
	cfg := anonymous(middleware.Limit{Name: "day", Quota: 1000, Window: 24 * time.Hour})
	cfg.Routes = []middleware.Route{{Name: "health", Match: []string{"/healthz"}, Exempt: true}}
	g := newRig(t, cfg, nil)
	assert.Equal(t, 8640, g.served(8640, func(int) *http.Request {
		g.clock.Step(10 * time.Second)
		return request("GET", "/healthz", client)
	}))
	assert.Empty(t, g.get("/healthz", client).Header())
	assert.Contains(t, g.get("/", client).Header().Get("RateLimit"), "r=999;")
}

func TestPreflightPassesAndRefusalKeepsCORS(t *testing.T) {
	cfg := perMinute(2)
	cfg.Routes = []middleware.Route{{Name: "api", Match: []string{"/v1/"}}}
	g := newRig(t, cfg, nil)
	inner := g.handler
	g.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "https://app.example")
		inner.ServeHTTP(w, r)
	})
	g.served(2, from(client))
	assert.Equal(t, 200, g.do(request("OPTIONS", "/v1/x", client, "Origin", "https://app.example", "Access-Control-Request-Method", "POST")).Code)
	assert.Equal(t, 429, g.do(request("OPTIONS", "/v1/x", client)).Code)
	got := g.do(request("POST", "/v1/x", client))
	assert.Equal(t, 429, got.Code)
	assert.Equal(t, "https://app.example", got.Header().Get("Access-Control-Allow-Origin"))
}

func TestPageWithAssetsLoads(t *testing.T) {
	page := func(i int) *http.Request {
		if i == 0 {
			return request("GET", "/", client, "User-Agent", browser)
		}
		return request("GET", fmt.Sprintf("/static/%d.png", i), client, "User-Agent", browser)
	}
	assert.Equal(t, 41, newRig(t, middleware.Config{Tiers: tightTiers()}, nil).served(41, page))
	assert.Equal(t, 20, newRig(t, middleware.Config{Tiers: tightTiers(), DisableBuiltInRoutes: []string{"assets"}}, nil).served(41, page))
}

func TestPageReloadsAfterAnOutage(t *testing.T) {
	status := http.StatusServiceUnavailable
	g := newRig(t, middleware.Config{}, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
	asset := func(i int) *http.Request { return request("GET", fmt.Sprintf("/static/%d.png", i), client) }
	g.served(40, asset)
	status = http.StatusOK
	assert.Equal(t, 40, g.served(40, asset))
}

func TestRouteLimitsHaveTheirOwnBuckets(t *testing.T) {
	cfg := perMinute(2)
	cfg.Account = apiKeys
	cfg.Routes = []middleware.Route{{
		Name: "search", Match: []string{"/search"}, Limits: minuteLimit(3),
		Tiers: map[identity.Tier]middleware.RouteTier{"account": {Limits: minuteLimit(5)}},
	}}
	g := newRig(t, cfg, nil)
	assert.Equal(t, 3, g.served(9, func(int) *http.Request { return request("GET", "/search", client) }))
	assert.Equal(t, 5, g.served(9, func(int) *http.Request { return request("GET", "/search", client, "X-Api-Key", "key-a") }))
	assert.Equal(t, 2, g.served(9, from(client)))
}

func TestClosedRoute(t *testing.T) {
	const token = "0123456789abcdef"
	var seen http.Header
	g := newRig(t, middleware.Config{
		InternalTokens: []string{"an-older-token-still-valid", token}, Account: apiKeys,
		Routes: []middleware.Route{{Name: "api", Match: []string{"/"}, Deny: []identity.Kind{identity.KindSEOBot}}},
	}, func(_ http.ResponseWriter, r *http.Request) { seen = r.Header })

	got := g.get("/", client, "User-Agent", seoBot, "Botbudget-Internal-Token", token)
	assert.Equal(t, 200, got.Code)
	assert.Equal(t, identity.TierInternal, got.Identity.Tier)
	assert.Empty(t, got.Header())
	assert.NotContains(t, seen, "Botbudget-Internal-Token")

	got = g.get("/", client, "User-Agent", seoBot, "X-Api-Key", "key-a")
	assert.Equal(t, 403, got.Code)
	assert.Equal(t, "kind-denied", got.problem(t).Error.Code)
	assert.Equal(t, "false", got.Header().Get("X-Should-Retry"))
	assert.Empty(t, got.Header().Get("RateLimit-Policy")+got.Header().Get("Retry-After"))

	assert.Equal(t, 403, g.do(request("OPTIONS", "/", client, "User-Agent", seoBot, "Origin", "null", "Access-Control-Request-Method", "GET")).Code)

	got = g.get("/", client, "User-Agent", browser, "Botbudget-Internal-Token", token+"x")
	assert.Equal(t, identity.TierAnonymous, got.Identity.Tier)
	assert.NotContains(t, seen, "Botbudget-Internal-Token")
	assert.Equal(t, 1, g.log.Count("wrong Botbudget-Internal-Token"))
	assert.Zero(t, g.log.Count(token))
}

func TestBlockLastsItsWholeTime(t *testing.T) {
	g := newRig(t, anonymous(middleware.Limit{Name: "minute", Quota: 2, Window: time.Minute, Block: 10 * time.Minute}), nil)
	require.Equal(t, 2, g.served(3, from(client)))
	for left := 590; left > 0; left -= 10 {
		g.clock.Step(10 * time.Second)
		got := g.get("/", client)
		require.Equal(t, middleware.ReasonBlocked, got.Reason)
		require.Equal(t, fmt.Sprint(left), got.Header().Get("Retry-After"))
	}
	g.clock.Step(10 * time.Second)
	assert.Equal(t, 200, g.get("/", client).Code)
}

func TestEnforcingOneStepAtATime(t *testing.T) {
	const shadow, enforce = middleware.Shadow, middleware.Enforce
	for _, tc := range []struct {
		global, tier, route middleware.Mode
		status              int
	}{
		{shadow, enforce, "", 429}, {shadow, "", enforce, 429}, {shadow, enforce, shadow, 200},
		{enforce, shadow, "", 200}, {enforce, "", shadow, 200}, {enforce, shadow, enforce, 200},
	} {
		g := newRig(t, middleware.Config{
			Mode:   tc.global,
			Tiers:  tiers{"T2": {Limits: minuteLimit(1), Mode: tc.tier}},
			Routes: []middleware.Route{{Name: "all", Match: []string{"/"}, Mode: tc.route}},
		}, nil)
		g.get("/", client)
		got := g.get("/", client)
		assert.Equal(t, tc.status, got.Code, "%+v", tc)
		assert.Equal(t, middleware.ReasonQuota, got.Reason)
	}
}

func TestRouteFaults(t *testing.T) {
	requireFaults(t, middleware.Config{Mode: middleware.Shadow, DisableBuiltInRoutes: []string{"robot"}, Routes: []middleware.Route{
		{Name: "a", Match: []string{"GET /{x}/b", "/a/{", "", "get /x", "/api/*", "https://a.example/x", "/a//b"}},
		{Name: "a", Match: []string{"GET /a/{y}"}, Exempt: true, Cost: 2},
		{Name: "c", Unmetered: []identity.Tier{"T9"}, Deny: []identity.Kind{"bots"}, Mode: "on"},
		{Name: "d", Match: []string{"/d"}, Cost: 241},
	}},
		`Routes[0].Match[1] is "/a/{": write a ServeMux pattern`,
		`Routes[0].Match[2] is empty`,
		`Routes[0].Match[3] is "get /x": write the method in capitals`,
		`Routes[0].Match[4] is "/api/*": end the pattern with "/"`,
		`Routes[0].Match[5] is "https://a.example/x"`,
		`Routes[0].Match[6] is "/a//b"`,
		`Routes[1].Name is "a"`,
		`Routes[1].Match[0] is "GET /a/{y}": it conflicts with "GET /{x}/b"`,
		`Routes[1].Exempt is true`,
		`Routes[2].Match is empty`,
		`Routes[2].Unmetered[0] is "T9"`,
		`Routes[2].Deny[0] is "bots"`,
		`Routes[2].Mode is "on"`,
		`Routes[3].Cost is 241: it can never fit the limits T2 minute (240 per caller);`,
		`DisableBuiltInRoutes[0] is "robot"`,
	)
}
