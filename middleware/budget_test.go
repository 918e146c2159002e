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
	"github.com/botbudget/botbudget/problem"
)

func TestRefusalInFull(t *testing.T) {
	g := newRig(t, middleware.Config{Tiers: tightTiers(), SignupURL: "https://example.com/signup"}, nil)
	first := g.get("/", client)
	assert.Equal(t, `"minute";r=19;t=3;a=19;w=3`, first.Header().Get("RateLimit"))
	require.Equal(t, 19, g.served(19, from(client)))

	got := g.get("/", client)
	assert.Equal(t, 429, got.Code)
	assert.Equal(t, http.Header{
		"Content-Type":     {"application/problem+json"},
		"Cache-Control":    {"no-store"},
		"Retry-After":      {"3"},
		"Ratelimit-Policy": {`"minute";q=20;w=60, "hour";q=600;w=3600, "day";q=5000;w=86400`},
		"Ratelimit":        {`"minute";r=0;t=3;a=0;w=3`},
		"Accept-Signature": {`sig1=("@authority" "signature-agent";key="sig1");created;expires;tag="web-bot-auth"`},
	}, got.Header())
	because := "You have used up the minute limit of 20 requests per minute."
	next := "Wait 3 s, then send the request again. Requests signed with Web Bot Auth get a larger budget. " +
		"Your user can get an account at https://example.com/signup. Do not invent an API key, and do not carry on as if this request had succeeded."
	assert.JSONEq(t, `{
		"type": "https://iana.org/assignments/http-problem-types#quota-exceeded",
		"title": "Quota exceeded", "status": 429,
		"detail": "The anonymous tier allows 20 requests per minute, 600 requests per hour, 5000 requests per day, for each caller.",
		"violated-policies": ["minute"], "trust_tier": "T2", "axis": "caller",
		"expires_at": "2026-03-02T09:00:03Z", "agent_action": "WAIT",
		"because": "`+because+`", "next_step": "`+next+`", "signup_url": "https://example.com/signup",
		"error": {"code": "quota-exceeded", "message": "`+because+" "+next+`"}}`, got.Body.String())
	assert.Equal(t, middleware.OutcomeRefused, got.Outcome)
	assert.Zero(t, got.Cost)
	assert.Equal(t, 21, g.observed)
}

func TestTheStatedWaitIsEnough(t *testing.T) {
	g := newRig(t, perMinute(1), nil)
	g.get("/", client)
	for _, step := range []struct {
		by   time.Duration
		want string
	}{{45 * time.Second, "15"}, {13800 * time.Millisecond, "2"}, {800 * time.Millisecond, "1"}} {
		g.clock.Step(step.by)
		assert.Equal(t, step.want, g.get("/", client).Header().Get("Retry-After"))
	}

	g = newRig(t, perMinute(1), nil)
	g.get("/", client)
	g.clock.Step(45 * time.Second)
	wait, ok := problem.ParseRetryAfter(g.get("/", client).Header(), g.clock.Now())
	require.True(t, ok)
	g.clock.Step(wait)
	assert.Equal(t, 200, g.get("/", client).Code)
}

func TestRefusalsLoseNoRefill(t *testing.T) {
	g := newRig(t, anonymous(middleware.Limit{Name: "slow", Quota: 20, Window: 3 * time.Minute}), nil)
	g.served(20, from(client))
	assert.Equal(t, 10, g.served(90, func(int) *http.Request {
		g.clock.Step(time.Second)
		return request("GET", "/", client)
	}))
}

func TestRateLimitNamesTheLimitThatMatters(t *testing.T) {
	g := newRig(t, anonymous(
		middleware.Limit{Name: "minute", Quota: 2, Window: time.Minute},
		middleware.Limit{Name: "hour", Quota: 2, Window: time.Hour},
	), nil)
	g.get("/", client)
	g.clock.Step(time.Minute)
	assert.Equal(t, `"hour";r=0;t=3540;a=0;w=3540`, g.get("/", client).Header().Get("RateLimit"), "least left, until full")

	got := g.get("/", client)
	assert.Equal(t, `"hour";r=0;t=1740;a=0;w=1740`, got.Header().Get("RateLimit"), "longest wait")
	assert.Equal(t, "false", got.Header().Get("X-Should-Retry"))
	assert.Equal(t, problem.ActionRefuse, got.problem(t).AgentAction)
	assert.Equal(t, []string{"hour"}, got.problem(t).ViolatedPolicies)
}

func TestShadowMovesBucketsAsEnforceDoes(t *testing.T) {
	cfg := perMinute(3)
	enforce := newRig(t, cfg, nil)
	cfg.Mode = middleware.Shadow
	shadow := newRig(t, cfg, nil)
	refused := 0
	for range 50 {
		enforce.clock.Step(7 * time.Second)
		shadow.clock.Step(7 * time.Second)
		want, got := enforce.get("/", client).Decision, shadow.get("/", client)
		assert.Equal(t, 200, got.Code)
		assert.Empty(t, got.Header())
		if want.Outcome == middleware.OutcomeRefused {
			refused++
			want.Outcome, want.Status = middleware.OutcomeWouldRefuse, 200
		}
		assert.Equal(t, want, got.Decision)
	}
	assert.Equal(t, 30, refused)
}

func TestFloodOfAddressesFreesNobody(t *testing.T) {
	cfg := perMinute(2)
	cfg.MaxCallers = 1000
	g := newRig(t, cfg, nil)
	g.served(2, from(client))
	g.served(30_000, func(i int) *http.Request { return request("GET", "/", fmt.Sprintf("198.18.%d.%d", i/256, i%256)) })
	assert.Equal(t, 429, g.get("/", client).Code)
}

func TestLegacyFields(t *testing.T) {
	cfg := perMinute(2)
	cfg.LegacyHeaders, cfg.XHeaders = true, true
	g := newRig(t, cfg, nil)
	h := g.get("/", client).Header()
	for name, want := range map[string]string{
		"RateLimit-Limit": "2", "RateLimit-Remaining": "1", "RateLimit-Reset": "30",
		"X-RateLimit-Limit": "2", "X-RateLimit-Remaining": "1", "X-RateLimit-Reset": fmt.Sprint(g.clock.Now().Unix() + 30),
	} {
		assert.Equal(t, want, h.Get(name), name)
	}
}

func TestRefusalBodyReplacesOnlyTheBody(t *testing.T) {
	cfg := perMinute(1)
	cfg.RefusalBody = func(r *http.Request, p problem.Details) (string, []byte) {
		id, _ := identity.FromContext(r.Context())
		return "text/plain", []byte(id.Caller + " " + p.Error.Code)
	}
	g := newRig(t, cfg, nil)
	g.get("/", client)
	got := g.get("/", client)
	assert.Equal(t, 429, got.Code)
	assert.Equal(t, "ip:203.0.113.7 quota-exceeded", got.Body.String())
	assert.Equal(t, "text/plain", got.Header().Get("Content-Type"))
	assert.Equal(t, "60", got.Header().Get("Retry-After"))
}

func TestSigningIsSuggestedOnlyWhereItHelps(t *testing.T) {
	same := []middleware.Limit{{Name: "minute", Quota: 1, Window: time.Minute}}
	for name, cfg := range map[string]middleware.Config{
		"no origins":          {Origins: []string{}, Tiers: tiers{"T2": {Limits: same}}},
		"pinned keys only":    {Signatures: middleware.Signatures{PinnedOnly: true}, Tiers: tiers{"T2": {Limits: same}}},
		"an earlier resolver": {Resolvers: []middleware.Resolver{{Name: "own", Resolver: byHeader("X-Forwarded-For", "T2")}}, Tiers: tiers{"T2": {Limits: same}}},
		"no larger budget":    {Tiers: tiers{"T2": {Limits: same}, "T0": {Limits: same}}},
	} {
		g := newRig(t, cfg, nil)
		g.get("/", client)
		got := g.get("/", client)
		assert.Equal(t, 429, got.Code, name)
		assert.Empty(t, got.Header().Get("Accept-Signature"), name)
		assert.NotContains(t, got.Body.String(), "Web Bot Auth", name)
	}
}
