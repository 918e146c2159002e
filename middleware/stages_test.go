package middleware

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/route"
)

// A stage holds one request as it has been read, for the stages to work on.
type stage struct {
	m      *Middleware
	p      *policy
	req    request.Request
	caller identify.Caller
}

func newStage(t *testing.T, cfg Config) *stage {
	t.Helper()
	cfg.Mode, cfg.Logger = Enforce, slog.New(slog.DiscardHandler)
	m, err := New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return &stage{m: m, p: m.policy.Load()}
}

func (s *stage) read(r *http.Request) *match {
	s.req = request.Request{HTTP: r, Now: time.Unix(1_800_000_000, 0), Sender: s.p.callers.Sender(r, s.p.now())}
	s.caller = s.p.callers.Identify(&s.req, nil)
	s.req.Target = route.TargetOf(r)
	s.req.Call = s.m.readCall(s.p, &s.req, &s.caller)
	s.req.RPC, s.req.Retry = readRetry(r, s.req.Call)
	return new(s.p.match(&s.req, &s.caller))
}

func (s *stage) get(target string) *match {
	return s.read(httptest.NewRequest(http.MethodGet, target, nil))
}

func hourly(quota int64, by ...string) []Limit {
	return []Limit{{Name: "hourly", Quota: quota, Window: time.Hour, By: by}}
}

func under(path string) Condition { return Condition{Path: []string{path}} }

func TestReadingTakesALogsFactsForTheBody(t *testing.T) {
	s := newStage(t, Config{MCPPaths: []string{"/mcp"}})
	post := func(facts *decisionlog.Facts) {
		r := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(`{"id":1,"method":"tools/call","params":{"name":"live"}}`))
		s.read(r.WithContext(decisionlog.WithFacts(r.Context(), facts)))
	}
	post(nil)
	assert.Equal(t, "tools/call:live", s.req.Operation())
	post(&decisionlog.Facts{Call: decisionlog.CallMCP, Operation: "tools/call:logged", Marked: true})
	assert.Equal(t, "tools/call:logged", s.req.Retry.Operation)
	assert.True(t, s.req.Retry.Marked)
	post(&decisionlog.Facts{})
	assert.Nil(t, s.req.Call)
}

func TestMatchFindsEveryRouteAndTheGuardsUpToAnExemption(t *testing.T) {
	s := newStage(t, Config{
		Routes: []Route{{Name: "search", Match: []string{"/search"}, Cost: 5}},
		Guards: []Guard{
			{Name: "all", Limits: hourly(10)},
			{Name: "trial", When: under("/admin"), Deny: true, Mode: Shadow},
			{Name: "closed", When: under("/admin"), Deny: true},
			{Name: "open", When: under("/open"), Exempt: true},
			{Name: "last", Limits: hourly(10)},
		},
	})
	for target, want := range map[string]struct {
		route, guards string
		also          int
	}{
		"/":           {"default", "all,last", 0},
		"/search":     {"search", "all,last", 0},
		"/SEARCH":     {"search", "all,last", 1},
		"/admin":      {"default", "all,trial,closed,last", 0},
		"/open":       {"default", "all,open", 0},
		"/robots.txt": {"robots", "", 0},
	} {
		on := s.get(target)
		assert.Equal(t, want.route, on.rule.class.name, target)
		assert.Len(t, on.also, want.also, target)
		assert.Equal(t, want.guards, (&screening{applied: on.guards}).guardNames(), target)
	}
}

func TestScreenGivesTheFirstRefusalThatIsEnforced(t *testing.T) {
	s := newStage(t, Config{
		Routes: []Route{{Name: "private", Match: []string{"/private/"}, Deny: []identity.Kind{identity.KindOtherBot}}},
		Guards: []Guard{
			{Name: "trial", When: under("/**/trial"), Deny: true, Mode: Shadow},
			{Name: "open", When: under("/**/open"), Exempt: true},
		},
	})
	for _, c := range []struct {
		target     string
		call       *mcp.Call
		blockedFor time.Duration
		want       *refusal.Refusal
		exempt     bool
	}{
		{target: "/"},
		{target: "/a/trial", want: &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonGuardDenied, Guard: "trial"}, Trial: true}},
		{target: "/private/trial", want: &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonDenied}}},
		{target: "/private/open", exempt: true},
		{target: "/private/open", blockedFor: time.Hour, want: &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonBlocked}, Wait: time.Hour}},
		{target: "/robots.txt", blockedFor: time.Hour, exempt: true},
		{target: "/", call: &mcp.Call{Flaw: "Odd."}, want: &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonAmbiguous, Flaw: "Odd."}}},
	} {
		screened, why := screen(s.get(c.target), c.call, &s.caller, c.blockedFor)
		assert.Equal(t, c.want, why, c.target)
		assert.Equal(t, c.exempt, screened.exempt, c.target)
	}
}

func TestClaimAsksTheRoutesCostAndRefusesAnUnreadableKey(t *testing.T) {
	s := newStage(t, Config{
		Routes: []Route{
			{Name: "search", Match: []string{"/search"}, Cost: 5},
			{Name: "free", Match: []string{"/free"}, Unmetered: []identity.Tier{identity.TierAnonymous}},
		},
		Guards: []Guard{{Name: "names", When: under("/search"), Limits: hourly(10, "query:name")}},
	})
	for target, want := range map[string]struct {
		cost   int64
		reason Reason
	}{
		"/free": {}, "/": {cost: 1}, "/search?name=a": {cost: 5},
		"/search?name=a&name=b&name=c&name=d&name=e": {5, ReasonAmbiguous},
	} {
		on := s.get(target)
		screened, _ := screen(on, nil, &s.caller, 0)
		claim, why := s.p.claim(&s.req, &s.caller, on, &screened, nil)
		assert.Equal(t, want.cost, claim.Cost, target)
		assert.Equal(t, want.cost == 0, claim.Empty(), target)
		if assert.Equal(t, want.reason != "", why != nil, target) && why != nil {
			assert.Equal(t, want.reason, why.Reason)
		}
	}
}

func TestEnterHoldsAPlaceUntilItIsLeft(t *testing.T) {
	for reason, cfg := range map[Reason]Config{
		ReasonTooManyInFlight: {Tiers: map[identity.Tier]Tier{identity.TierAnonymous: {InFlight: 1}}},
		ReasonOverCapacity:    {Capacity: Capacity{InFlight: 1, Wait: new(time.Duration(0))}},
	} {
		s := newStage(t, cfg)
		rule := s.get("/").rule
		first, why := s.m.enter(s.p, &s.req, &s.caller, rule)
		require.Nil(t, why)
		_, why = s.m.enter(s.p, &s.req, &s.caller, rule)
		require.Equal(t, reason, why.Reason)
		first.place.leave()
		_, why = s.m.enter(s.p, &s.req, &s.caller, rule)
		require.Nil(t, why)
	}
}

func TestConcludeTellsFailuresFromOtherEndings(t *testing.T) {
	s := newStage(t, Config{})
	for name, c := range map[string]struct {
		reading            answer.Reading
		refusedWith        int32
		status             int
		failed, unanswered bool
	}{
		"success":            {reading: answer.Reading{Status: 200}, status: 200},
		"panic":              {status: 500, failed: true},
		"error body":         {reading: answer.Reading{Status: 200, ErrorBody: true}, status: 200, failed: true},
		"expected":           {reading: answer.Reading{Status: 400, Expected: true}, status: 400},
		"refused further in": {reading: answer.Reading{Status: 429}, refusedWith: 429, status: 429, unanswered: true},
	} {
		v := verdict{match: *s.get("/")}
		scope := newScope(&s.req, &s.caller)
		scope.refusedWith.Store(c.refusedWith)
		end, result := scope.conclude(c.reading, &s.req, &v)
		assert.Equal(t, c.status, end.status, name)
		assert.Equal(t, c.failed, result.Failed, name)
		assert.Equal(t, c.unanswered, result.Unanswered, name)
	}
}
