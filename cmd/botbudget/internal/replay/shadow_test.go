package replay

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

const origin = "https://api.example"

func mixedPolicy() middleware.Config {
	minute := func(per middleware.Per, quota int64) middleware.Limit {
		return middleware.Limit{Name: string(per), Per: per, Quota: quota, Window: time.Minute}
	}
	blocking := minute("caller", 40)
	blocking.Block = 20 * time.Second
	accounts := map[string]middleware.Account{
		"ada": {ID: "ada", Org: "acme"},
		"b b": {ID: "b b", Org: "acme", Quotas: identity.NewQuotas(map[string]int64{"caller": 60})},
	}
	type when = middleware.Condition
	return middleware.Config{
		Mode: middleware.Shadow, Origins: []string{origin}, Crawlers: middleware.Crawlers{Disabled: true},
		MCPPaths: []string{"/mcp"},
		Account: func(r *http.Request) (middleware.Account, error) {
			if r.Header.Get("Account") == "lost" {
				return middleware.Account{}, io.ErrUnexpectedEOF
			}
			return accounts[r.Header.Get("Account")], nil
		},
		AccountByID: func(id string) (middleware.Account, error) { return accounts[id], nil },
		Guards: []middleware.Guard{
			{Name: "office", When: when{Path: []string{"/docs/*"}, Header: map[string][]string{"Idempotency-Key": {"a"}}}, Exempt: true},
			{Name: "no-cloud-seo", When: when{Network: []string{"cloud"}, Kind: []identity.Kind{identity.KindSEOBot}, Path: []string{"/items/*"}}, Deny: true},
			{Name: "keyless", When: when{Path: []string{"/a/**"}, Not: &when{Header: map[string][]string{"Idempotency-Key": {"a", "b"}}}}, Deny: true},
			{Name: "team", When: when{Path: []string{"/items/*"}, Tier: []identity.Tier{"account"}}, Limits: []middleware.Limit{{Name: "day", Quota: 100, Resets: middleware.Day, By: []string{"org"}}}},
			{Name: "guesses", When: when{Path: []string{"/chat"}}, Limits: []middleware.Limit{{Name: "tries", Quota: 3, Window: time.Minute, Unit: middleware.UnitFailures, By: []string{"addr"}}}},
		},
		Networks: middleware.Networks{Lookup: func(addr netip.Addr) string {
			if netip.MustParsePrefix("198.51.100.0/24").Contains(addr) {
				return "cloud"
			}
			return ""
		}},
		Tiers: map[identity.Tier]middleware.Tier{
			"account": {Limits: []middleware.Limit{minute("caller", 120), minute("all", 120)}},
			"T0":      {Limits: []middleware.Limit{minute("domain", 30)}},
			"T2":      {Limits: []middleware.Limit{blocking, minute("prefix", 50), minute("network", 50)}},
		},
		Routes: []middleware.Route{
			{Name: "paged", When: &when{Query: map[string][]string{"page": {"*"}}}, Cost: 2},
			{Name: "report", When: &when{Operation: []string{"tools/call:re<p>\"ort é"}}, Cost: 3},
			{Name: "health", Match: []string{"/healthz"}, Exempt: true},
			{Name: "docs", Match: []string{"GET /docs/"}, Unmetered: []identity.Tier{"T0"}, HitCost: new(int64(0))},
			{Name: "scan", Match: []string{"/scan"}, Cost: 5, Deny: []identity.Kind{identity.KindSEOBot, identity.KindOtherBot}},
			{Name: "chat", Match: []string{"POST /chat"}, Estimate: func(r *http.Request) int64 { return r.ContentLength }},
		},
	}
}

// unlistedSigner serves its key directory on loopback, and lets cfg fetch it.
func unlistedSigner(t *testing.T, cfg *middleware.Config) *signature.Signer {
	key, err := signature.GenerateKey()
	require.NoError(t, err)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string][]*signature.Key{"keys": {key.Public()}})
	}))
	t.Cleanup(server.Close)
	cfg.Signatures = middleware.Signatures{InsecureAllowPrivate: true, RootCAs: x509.NewCertPool()}
	cfg.Signatures.RootCAs.AddCert(server.Certificate())
	signer, err := signature.NewSigner(signature.SignerConfig{Key: key, Agent: server.URL})
	require.NoError(t, err)
	return signer
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func mixedRequest(rng *rand.Rand) *http.Request {
	if rng.IntN(25) == 0 {
		looping := httptest.NewRequest(http.MethodGet, origin+"/broken", nil)
		looping.Header.Set("Account", "loop")
		return looping
	}
	method, target, _ := strings.Cut(pick(rng, "GET /items/1", "GET /items/1?page=2", "GET /a%2Fb//c", "GET /docs/a", "GET /healthz",
		"GET /app.js", "POST /scan", "OPTIONS /scan", "POST /chat", "POST /chat", "POST /mcp", "POST /mcp", "POST /mcp", "GET /mcp", "DELETE /mcp", "POST /pkg.Svc/Get"), " ")
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader(strings.Repeat("x", pick(rng, 1, 2, 3, 8, 8, 45)))
	}
	if method == http.MethodPost && target == "/mcp" {
		search := fmt.Sprintf(`{"id":1,"method":"tools/call","params":{"name":"search","arguments":{"q":"secret%d"}}}`, rng.IntN(3))
		body = strings.NewReader(pick(rng, search, search, search, `{"id":1,"method":"tools/call","params":{"name":"re<p>\"ort é"}}`, `[]`, `{"id":1,"result":{}}`,
			`{"id":1,"method":"tools/list"}`, `{"method":"notifications/initialized"}`, `{"id":1,"method":"notifications/initialized"}`))
	}
	r := httptest.NewRequest(method, origin+target, body)
	switch {
	case target == "/pkg.Svc/Get":
		r.Header.Set("Content-Type", "application/grpc")
	case target == "/mcp" && body != nil && rng.IntN(20) == 0:
		r.ContentLength = 5 << 20
	}
	r.Header.Set("Accept", pick(rng, "*/*", "text/event-stream"))
	r.RemoteAddr = fmt.Sprintf(pick(rng, "192.0.2.%d:1", "198.51.100.%d:1", "[2001:db8:0:%d::1]:1"), rng.IntN(3))
	r.Header.Set("User-Agent", pick(rng, firefox, firefox, googlebot, ahrefs, "curl/8"))
	if method == http.MethodOptions {
		r.Header.Set("Origin", "https://app.example")
		r.Header.Set("Access-Control-Request-Method", "POST")
	}
	r.Header.Set("Idempotency-Key", pick(rng, "", "a", "b"))
	r.Header.Set("X-Stainless-Retry-Count", pick(rng, "0", "0", "0", "0", "1"))
	r.Header.Set("Account", pick(rng, "", "", "", "lost", "ada", "b b"))
	return r
}

func mixedAnswers(rng *rand.Rand) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/chat" {
			middleware.ReportCost(r.Context(), rng.Int64N(12))
		}
		if r.URL.Path == "/broken" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set("X-Cache", pick(rng, "", "HIT", "MISS"))
		switch answer := pick(rng, "200", "200", "200", "200", "200", "200", "404", "429", "500", "error body", "marked"); answer {
		case "error body":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"error":"busy"}`)
		case "marked":
			middleware.MarkFailed(r.Context())
		default:
			status, _ := strconv.Atoi(answer)
			w.WriteHeader(status)
		}
	}
}

// shadowRun sends seeded traffic through a live middleware.
func shadowRun(t *testing.T, seed uint64, clock *testenv.Clock, observers ...middleware.Observer) *middleware.Middleware {
	rng, cfg := rand.New(rand.NewPCG(seed, 0)), mixedPolicy()
	signer := unlistedSigner(t, &cfg)
	cfg.Now, cfg.Logger, cfg.Observe = clock.Now, slog.New(slog.DiscardHandler), middleware.Observers(observers...)
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close() })
	handler := m.Handler(mixedAnswers(rng))
	for range 4000 {
		clock.Step(time.Duration(rng.Int64N(int64(200 * time.Millisecond))))
		r := mixedRequest(rng)
		if rng.IntN(4) == 0 {
			require.NoError(t, signer.Sign(r, clock.Now()))
		}
		handler.ServeHTTP(httptest.NewRecorder(), r)
	}
	return m
}

func TestAShadowRunsLogReplaysToTheSameDecisions(t *testing.T) {
	type verdict struct {
		Cause
		Caller, Retry, Guards string
		Operation, Endpoint   string
		Outcome               middleware.Outcome
		Cost                  int64
	}
	verdictOf := func(d *middleware.Decision) verdict {
		return verdict{Cause{d.Identity.Tier, d.Route, d.Reason, d.Guard, d.Limit, d.Per}, d.Identity.Caller, string(d.Retry), d.Guards, d.Operation, d.Endpoint, d.Outcome, d.Cost}
	}
	for seed := range uint64(4) {
		var log strings.Builder
		format := []slog.Handler{slog.NewJSONHandler(&log, nil), slog.NewTextHandler(&log, nil)}[seed%2]
		var live []verdict
		seen := map[string]bool{}
		shadowRun(t, seed, new(testenv.Clock), middleware.LogObserver(slog.New(format)), func(_ *http.Request, d middleware.Decision) {
			live = append(live, verdictOf(&d))
			for _, word := range []string{string(d.Identity.Tier), string(d.Reason), string(d.Per), d.Route, d.Guard, string(d.Outcome), d.Operation + "=" + string(d.Retry)} {
				seen[word] = true
			}
		})
		for _, word := range strings.Fields("account T0 T2 blocked cost-too-high retry-budget-exceeded kind-denied domain prefix network all preflight assets unmetered exempt " +
			"denied paged office no-cloud-seo keyless team guesses report mcp-housekeeping ambiguous-request body-too-large tools/call:search=repeat") {
			assert.True(t, seen[word], "the run of seed %d has no %s", seed, word)
		}

		assert.NotContains(t, log.String(), "secret")

		// The replay has no source of networks but the log.
		policy := mixedPolicy()
		policy.Networks = middleware.Networks{Ranges: []middleware.NetworkRanges{{Owner: "cloud", URL: "https://127.0.0.1/ranges"}}}
		e, err := newEngine(policy)
		require.NoError(t, err)
		reader, i := accesslog.NewReader([]accesslog.Source{{Name: "log", Reader: strings.NewReader(log.String())}}, time.Minute), 0
		require.NoError(t, each(t.Context(), reader, e.decide, func(_ *accesslog.Entry, d *middleware.Decision, _ int) {
			assert.Equal(t, live[i], verdictOf(d), "seed %d, request %d", seed, i)
			i++
		}))
		assert.Len(t, live, i)
		e.close()
	}
}

func TestLogsWithoutCallsAreNotRefusedOnMCPPaths(t *testing.T) {
	record := func(rest string) string {
		return `at=` + new(testenv.Clock).Now().Format(time.RFC3339) + ` trust_tier=T2 caller=ip:192.0.2.9 outcome=allowed status=200 method=POST path=/mcp ` + rest + "\n"
	}
	old, call := "v=1 "+record("variant=unique"), "v=1 "+record("call=mcp operation=tools/call:report")
	policy := middleware.Config{Tiers: tightTiers(), MCPPaths: []string{"/mcp"}, Routes: []middleware.Route{
		{Name: "report", When: &middleware.Condition{Operation: []string{"tools/call:report"}}, Cost: 5},
	}}
	for _, c := range []struct {
		log, note     string
		cost, refused int64
	}{
		{burst(3, "192.0.2.1", "POST /mcp", 200, firefox), "MCP is off", 3, 0},
		{old + old, "has no MCP calls", 2, 0},
		{strings.Repeat(call+old, 4), "", 19, 1}, // one budget of 20 throughout
	} {
		r := run(t, Config{Policy: policy}, c.log)
		assert.Equal(t, c.cost, r.Cost, c.log)
		assert.Equal(t, c.refused, r.Refused, c.log)
		assert.Contains(t, strings.Join(r.Notes, "\n"), c.note)
	}
}
