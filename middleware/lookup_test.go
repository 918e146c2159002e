package middleware_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

const personsBrowser = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"

// withFailingAccounts allows an address one request a day, and fails to look up any key.
func withFailingAccounts() middleware.Config {
	cfg := anonymous(middleware.Limit{Name: "day", Quota: 1, Window: 24 * time.Hour})
	cfg.SignupURL = "https://example.com/signup"
	cfg.Account = func(r *http.Request) (middleware.Account, error) {
		if r.Header.Get("Key") != "" {
			return middleware.Account{}, errors.New("database is down")
		}
		return middleware.Account{}, nil
	}
	return cfg
}

func TestAFailedLookupIsBlamedOnTheService(t *testing.T) {
	cfg := withFailingAccounts()
	cfg.MCPPaths, cfg.InternalTokens = []string{"/mcp"}, []string{strings.Repeat("t", 16)}
	cfg.Resolvers = []middleware.Resolver{{Name: "partner", Resolver: byHeader("Partner", identity.TierAccount)}}
	g := newRig(t, cfg, nil)
	require.Equal(t, 1, g.served(50, func(int) *http.Request { return request("GET", "/", client, "Key", "k") }))

	got := g.get("/", client, "Key", "k")
	require.Equal(t, 503, got.Code)
	assert.Equal(t, middleware.ReasonLookupFailed, got.Reason)
	assert.Equal(t, http.Header{
		"Retry-After": {"5"}, "Cache-Control": {"no-store"}, "Content-Type": {"application/problem+json"},
	}, got.Header())
	assert.Contains(t, got.problem(t).Because, "The fault is the service's")
	assert.NotRegexp(t, "invent|signup|database", got.Body.String())

	page := g.get("/", client, "Key", "k", "User-Agent", personsBrowser, "Accept", "text/html")
	assert.Equal(t, 503, page.Code)
	assert.Contains(t, page.Body.String(), "could not look up your account")

	call := request("POST", "/mcp", client, "Key", "k", "Content-Type", "application/json")
	call.Body = io.NopCloser(strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}`))
	call.ContentLength = -1
	assert.Regexp(t, `"isError":true.*"status":503`, g.do(call).Body.String())

	grpc := g.do(request("POST", "/a.B/C", client, "Key", "k", "Content-Type", "application/grpc"))
	assert.Equal(t, "14", grpc.Header().Get("Grpc-Status"))
	assert.Equal(t, "5000", grpc.Header().Get("Grpc-Retry-Pushback-Ms"))
	assert.Equal(t, 503, grpc.Status)
	connect := g.do(request("POST", "/a.B/C", client, "Key", "k", "Content-Type", "application/proto"))
	assert.Equal(t, 503, connect.Code)
	assert.Contains(t, connect.Body.String(), `"code":"unavailable"`)

	assert.Equal(t, 503, g.get("/", client, "Partner", "fail").Code)
	assert.Equal(t, 429, g.get("/", client).Code)
	assert.Equal(t, 429, g.get("/", client, "Botbudget-Internal-Token", "wrong").Code)
	assert.Equal(t, 503, g.get("/", client, "Botbudget-Internal-Token", "wrong", "Key", "k").Code)
}

func TestWhatWouldRefuseAnAccountTooIsNotBlamedOnTheLookup(t *testing.T) {
	byAddress := []middleware.Limit{{Name: "tries", Quota: 1, Window: time.Hour, By: []string{"addr"}}}
	at := func(path string, tiers ...identity.Tier) middleware.Condition {
		return middleware.Condition{Path: []string{path}, Tier: tiers}
	}
	cfg := withFailingAccounts()
	cfg.Tiers = tiers{identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "day", Quota: 100, Window: 24 * time.Hour}}}}
	cfg.Guards = []middleware.Guard{
		{Name: "closed", When: at("/closed"), Deny: true},
		{Name: "members", When: at("/members", identity.TierAnonymous), Deny: true},
		{Name: "staff", When: at("/staff", identity.TierAccount), Exempt: true},
		{Name: "others", When: at("/staff"), Deny: true},
		{Name: "login", When: at("/login"), Limits: byAddress},
	}
	cfg.Routes = []middleware.Route{
		{Name: "people", Match: []string{"/people"}, Deny: []identity.Kind{identity.KindTool}},
		{Name: "reset", Match: []string{"/reset"}, Limits: byAddress},
	}
	g := newRig(t, cfg, nil)
	for path, want := range map[string]int{"/closed": 403, "/people": 403, "/login": 429, "/reset": 429, "/members": 503, "/staff": 503} {
		g.get(path, client)
		assert.Equal(t, want, g.get(path, client, "Key", "k", "User-Agent", "curl/8.5.0").Code, path)
	}
}

func TestAFailedLookupIsOnlyObservedInShadowMode(t *testing.T) {
	cfg := withFailingAccounts()
	cfg.Mode = middleware.Shadow
	g := newRig(t, cfg, nil)
	g.get("/", client)
	got := g.get("/", client, "Key", "k")
	assert.Equal(t, 200, got.Code)
	assert.Equal(t, middleware.OutcomeWouldRefuse, got.Outcome)
	assert.Equal(t, middleware.ReasonLookupFailed, got.Reason)
}

func TestAMisspeltQuotaIsReportedOnceAndAtAPace(t *testing.T) {
	daily := []middleware.Limit{{Name: "day", Quota: 1000, Window: 24 * time.Hour}}
	g := newRig(t, middleware.Config{
		Routes: []middleware.Route{{Name: "export", Match: []string{"/export"}, Limits: daily}},
		Guards: []middleware.Guard{
			{Name: "team", When: middleware.Condition{Path: []string{"/team"}}, Limits: daily},
			{Name: "closed", When: middleware.Condition{Path: []string{"/closed"}}, Deny: true},
		},
		Account: func(r *http.Request) (middleware.Account, error) {
			return middleware.Account{ID: "ann", Quotas: identity.NewQuotas(map[string]int64{r.Header.Get("Quota"): 500})}, nil
		},
	}, nil)
	const report = "replaces nothing"
	for _, name := range []string{"day", "export/day", "team/day"} {
		g.get("/", client, "Quota", name)
	}
	require.Zero(t, g.log.Count(report))

	for range 3 {
		g.get("/", client, "Quota", "dya")
	}
	require.Equal(t, 1, g.log.Count("dya"))

	for i := range 30 {
		g.get("/", client, "Quota", strings.Repeat("x", i+1))
	}
	g.get("/", client, "Quota", "mnoth")
	require.Equal(t, 10, g.log.Count(report))
	g.clock.Step(10 * time.Second)
	g.get("/", client, "Quota", "mnoth")
	require.Equal(t, 1, g.log.Count("mnoth"))
}
