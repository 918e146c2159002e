package statuspage

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/stretch"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

type site struct {
	*Page
	t     *testing.T
	clock time.Time
	m     *middleware.Middleware
}

// tightTiers gives anonymous callers a budget that a few requests spend.
func tightTiers() map[identity.Tier]middleware.Tier {
	return map[identity.Tier]middleware.Tier{identity.TierAnonymous: {Limits: []middleware.Limit{
		{Name: "minute", Quota: 20, Window: time.Minute},
		{Name: "hour", Quota: 600, Window: time.Hour},
		{Name: "day", Quota: 5000, Window: 24 * time.Hour},
	}}}
}

func newSite(t *testing.T, cfg middleware.Config) *site {
	s := &site{t: t, clock: time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)}
	cfg.Now = func() time.Time { return s.clock }
	s.Page = New(Config{Now: cfg.Now})
	cfg.Mode, cfg.Observe, cfg.Logger = middleware.Enforce, s.Observe, slog.New(slog.DiscardHandler)
	cfg.Crawlers.Disabled = true
	cfg.Account = func(r *http.Request) (middleware.Account, error) {
		return middleware.Account{ID: r.URL.Query().Get("account")}, nil
	}
	cfg.KnownGood = func(r *http.Request) bool { return r.URL.Query().Has("good") }
	var err error
	s.m, err = middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.m.Close() })
	return s
}

func (s *site) send(times int, target string) {
	service := s.m.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["X-Cache"] = r.URL.Query()["cache"]
		if r.URL.Query().Has("broken") {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"error":"no"}`)
		}
	}))
	for range times {
		service.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil))
	}
}

func (s *site) call(caller string) {
	s.Observe(nil, middleware.Decision{Time: s.clock, Identity: identity.Identity{Tier: "T2", Caller: caller}})
}

func (s *site) fetch(method, target, accept string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, nil)
	r.Header.Set("Accept", accept)
	s.Handler(s.m).ServeHTTP(w, r)
	return w
}

func (s *site) html() string {
	w := s.fetch(http.MethodGet, "/", "")
	require.Equal(s.t, http.StatusOK, w.Code, w.Body.String())
	return w.Body.String()
}

func (s *site) json() (r report) {
	require.NoError(s.t, json.Unmarshal(s.fetch(http.MethodGet, "/?format=json", "").Body.Bytes(), &r))
	return r
}

func TestFigures(t *testing.T) {
	s := newSite(t, middleware.Config{Tiers: tightTiers()})
	s.send(6, "/?cache=HIT")
	s.send(2, "/?cache=MISS&good")
	s.send(1, "/orders/123?broken")
	s.send(16, "/")
	s.send(6, "/?account=a&good")

	r := s.json()
	anonymous := r.Tiers["T2"]
	assert.EqualValues(t, 31, r.Requests)
	assert.EqualValues(t, 5, r.Refused)
	assert.Equal(t, new(0.75), anonymous.CacheHitRate)
	assert.Equal(t, new(1000*14/25.0), anonymous.OriginPer1000)
	assert.Nil(t, r.Tiers["account"].CacheHitRate)
	assert.Equal(t, new(0.25), r.FalseTierRate)
	require.Len(t, r.MostRefused, 1)
	assert.EqualValues(t, 5, r.MostRefused[0].Count)
	assert.Equal(t, "minute", r.MostRefused[0].Cause)
	require.Len(t, r.ErrorBodies, 1)
	assert.Contains(t, r.ErrorBodies[0].Name, "GET /orders/")
	assert.Contains(t, s.html(), "False-tier rate<b>25.0%")
}

func TestOnlyTheLastHourCounts(t *testing.T) {
	s := newSite(t, middleware.Config{})
	began := s.clock
	s.send(2, "/")
	s.clock = began.Add(time.Hour - time.Second)
	assert.EqualValues(t, 2, s.json().Requests)

	s.clock = began.Add(time.Hour)
	assert.Empty(t, s.json().Busiest)
	for _, figure := range []string{"Cache hit rate", "Origin per 1,000", "False-tier rate"} {
		assert.NotContains(t, s.html(), figure+"<b>")
	}
	s.send(1, "/")
	s.Observe(nil, middleware.Decision{Time: began})
	assert.EqualValues(t, 1, s.json().Requests)
}

func TestFloodHidesNoUnpausedCaller(t *testing.T) {
	s := newSite(t, middleware.Config{})
	for minute := range 74 {
		if minute%4 == 0 {
			s.call("before the flood")
			if minute >= 8 {
				s.call("during the flood")
			}
		}
		if minute <= 5 || minute >= 10 && minute%2 == 0 && minute != 30 && minute != 32 {
			s.call("rests")
		}
		if minute < 16 {
			for i := range maxRuns / 3 {
				s.call(strconv.Itoa(minute*maxRuns + i))
			}
		}
		s.clock = s.clock.Add(time.Minute)
	}
	u := s.json().Unpaused
	require.Len(t, u.Callers, 2)
	assert.Equal(t, "before the flood", u.Callers[0].Name)
	assert.Equal(t, "during the flood", u.Callers[1].Name)
	assert.False(t, u.Incomplete)
	assert.Contains(t, s.html(), "during the flood")

	s.clock = s.clock.Add(stretch.Pause)
	assert.Zero(t, s.json().Unpaused.Total)
}

func TestBoundsAreKeptAndDisclosed(t *testing.T) {
	s := newSite(t, middleware.Config{})
	long := strings.Repeat("x", 1000)
	for i := range maxRuns + 100 {
		s.call(strconv.Itoa(i))
		s.call(strconv.Itoa(i))
		if i%10 == 9 && i > 1000 {
			s.call(long)
		}
	}
	s.clock = s.clock.Add(time.Minute)
	s.call(long)
	const sent = (maxRuns+100-1000)/10 + 1

	assert.Len(t, s.runs.byCaller, maxRuns)
	r := s.json()
	assert.True(t, r.Unpaused.Incomplete)
	top := r.Busiest[0]
	assert.Equal(t, long[:maxKeyBytes], top.Name)
	assert.Positive(t, top.Margin)
	assert.LessOrEqual(t, top.Count, int64(sent))
	assert.GreaterOrEqual(t, top.Count+top.Margin, int64(sent))
}

func TestCallersTextStaysText(t *testing.T) {
	const markup = `</td></title>"><script>alert(1)</script>`
	s := newSite(t, middleware.Config{})
	for range 62 {
		s.Observe(nil, middleware.Decision{
			Identity: identity.Identity{
				Tier: markup, Kind: markup, Caller: markup + "\xff",
				Signature: &signature.Result{Outcome: signature.OutcomeInvalid, Reason: markup},
			},
			Outcome: middleware.OutcomeWouldRefuse, Limit: markup, ErrorBody: true, Endpoint: markup,
		})
		s.clock = s.clock.Add(time.Minute)
	}
	page := s.html()
	assert.NotContains(t, page, "<script")
	assert.Equal(t, 5, strings.Count(page, `<td class="text">`+html.EscapeString(markup))+strings.Count(page, `%3f">`+html.EscapeString(markup)), "once in each list, as text or a link")
	assert.Equal(t, markup+"?", s.json().Busiest[0].Name)
}

type failingStore struct{ err error }

func (s *failingStore) Take(context.Context, limiter.Request) (limiter.Result, error) {
	return limiter.Result{}, s.err
}

func TestDegradedStoreIsAnnounced(t *testing.T) {
	for fallback, want := range map[middleware.Fallback]string{
		middleware.FallbackLocal: "other shared limits are off",
		middleware.FallbackNone:  "No budget is being applied",
	} {
		s := newSite(t, middleware.Config{Store: &failingStore{errors.New("down")}, StoreFallback: fallback})
		assert.NotContains(t, s.html(), `role="alert"`)
		s.send(3, "/")
		assert.Regexp(t, `(?s)<title>STORE DOWN.*role="alert".*`+want, s.html())
		assert.True(t, s.json().Health.Degraded)
		assert.EqualValues(t, 3, s.json().Health.DegradedRequests)
	}
}

func TestFoldedPolicyHoldsEveryRuleOnce(t *testing.T) {
	s := newSite(t, middleware.Config{Routes: []middleware.Route{
		{Name: "health", Match: []string{"/healthz"}, Exempt: true},
		{Name: "scan", Match: []string{"POST /scan"}, Cost: 10, Mode: middleware.Shadow},
	}})
	want, got, exemptRows := map[string]terms{}, map[string]terms{}, 0
	for _, rule := range s.m.Rules() {
		want[rule.Route+" "+string(rule.Tier)] = termsOf(rule)
	}
	for _, row := range s.json().Policy {
		exemptRows += int(one(row.Exempt))
		for _, route := range row.Routes {
			for _, tier := range row.Tiers {
				require.NotContains(t, got, route.Name+" "+string(tier))
				got[route.Name+" "+string(tier)] = row.terms
			}
		}
	}
	assert.Equal(t, want, got)
	assert.Equal(t, 1, exemptRows)
	assert.Regexp(t, `(?s)partly enforcing.*>240 / 1m<`, s.html())
}

func TestHandler(t *testing.T) {
	s := newSite(t, middleware.Config{})
	for _, c := range []struct {
		method, target, accept, contentType string
		status                              int
	}{
		{"GET", "/any/where", "text/html,application/json;q=0.9", "text/html", 200},
		{"GET", "/", "application/json, */*", "application/json", 200},
		{"HEAD", "/?format=json", "text/html", "application/json", 200},
		{"GET", "/?format=xml", "", "text/plain", 400},
		{"POST", "/", "", "text/plain", 405},
	} {
		w := s.fetch(c.method, c.target, c.accept)
		assert.Equal(t, c.status, w.Code, c)
		assert.Contains(t, w.Header().Get("Content-Type"), c.contentType, c)
		assert.Equal(t, "no-store", w.Header().Get("Cache-Control"), c)
		assert.Equal(t, c.method == http.MethodHead, w.Body.Len() == 0, c)
	}

	w := s.fetch(http.MethodGet, "/", "")
	_, style, _ := strings.Cut(w.Body.String(), "<style>")
	style, _, _ = strings.Cut(style, "</style>")
	sum := sha256.Sum256([]byte(style))
	assert.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:]))
	assert.NotRegexp(t, ` (style|src)=|https?://`, w.Body.String())
}

func TestConcurrentUse(t *testing.T) {
	s := newSite(t, middleware.Config{})
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { s.send(100, "/") })
		wg.Go(func() { s.fetch(http.MethodGet, "/", "") })
	}
	wg.Wait()
	assert.EqualValues(t, 400, s.json().Requests)
}

func TestOperations(t *testing.T) {
	s := newSite(t, middleware.Config{Tiers: tightTiers(), MCPPaths: []string{"/mcp"}})
	assert.NotContains(t, s.html(), "MCP operations")
	service := s.m.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for i := range 1000 {
		name := "<b>"
		if i%2 == 1 {
			name = fmt.Sprint("invented", i)
		}
		body := strings.NewReader(`{"id":1,"method":"tools/call","params":{"name":"` + name + `"}}`)
		service.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/mcp", body))
	}
	r := s.json()
	assert.EqualValues(t, 980, r.Refused)
	require.Len(t, r.Operations, shownRows)
	assert.Equal(t, "tools/call:<b>", r.Operations[0].Name)
	assert.EqualValues(t, 500, r.Operations[0].Count)
	assert.EqualValues(t, 490, r.RefusedOperations[0].Count)
	assert.Contains(t, s.html(), "tools/call:&lt;b&gt;")
}
