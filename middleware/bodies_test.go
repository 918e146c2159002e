package middleware_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

// A sixteenth of a share is the room that the largest call takes.
const largestCall = bodypool.MaxShare/16 - 1

func callOfSize(size int, addr string) *http.Request {
	r := mcpPost("/mcp", mcpSearch+strings.Repeat(" ", size-len(mcpSearch)))
	r.Header.Set("X-Forwarded-For", addr)
	return r
}

// holdCall admits a call whose handler has not read it yet.
func (g *rig) holdCall(addr string) *middleware.Admission {
	a := g.m.Admit(callOfSize(largestCall, addr))
	g.t.Cleanup(func() { a.Done(middleware.Answer{}) })
	return a
}

func (g *rig) spendShare(addr string) (held []*middleware.Admission) {
	for range 16 {
		a := g.holdCall(addr)
		require.Equal(g.t, middleware.OutcomeAllowed, a.Decision().Outcome)
		held = append(held, a)
	}
	return held
}

func TestHeldBodiesHaveAShareForEachCaller(t *testing.T) {
	cfg := mcpPolicy(1000)
	cfg.Guards = []middleware.Guard{{Name: "login", When: middleware.Condition{Path: []string{"/login"}}, Limits: []middleware.Limit{
		{Name: "tries", Quota: 10, Window: time.Minute, By: []string{"form:email"}},
	}}}
	g := newRig(t, cfg, nil)
	held := g.spendShare(client)

	got := g.do(callOfSize(20_000, client))
	assert.Equal(t, middleware.ReasonTooManyInFlight, got.Reason)
	assert.Equal(t, "1", got.Header().Get("Retry-After"))
	assert.Contains(t, got.Body.String(), `"id":7,"error":{"code":429,"message":"Too many of your large requests`)
	assert.Equal(t, http.StatusTooManyRequests, g.do(mcpPost("/login", "email="+strings.Repeat("a", 20_000))).Code)
	assert.Equal(t, middleware.OutcomeAllowed, g.do(mcpPost("/mcp", mcpSearch)).Outcome)
	assert.Equal(t, middleware.OutcomeAllowed, g.do(callOfSize(largestCall, "192.0.2.1")).Outcome)

	_, err := io.Copy(io.Discard, held[0].Request().Body)
	require.NoError(t, err)
	assert.Equal(t, middleware.OutcomeAllowed, g.do(callOfSize(largestCall, client)).Outcome, "a body that was read is not held")
	for _, a := range held {
		a.Done(middleware.Answer{})
	}
	g.spendShare(client)
}

func TestFullPoolRefusesOnlyLargeBodies(t *testing.T) {
	g := newRig(t, mcpPolicy(1000), nil)
	for i := 0; ; i++ {
		if g.holdCall(fmt.Sprint("192.0.2.", i)).Refused() {
			break
		}
		require.Less(t, i, bodypool.Total/largestCall)
	}
	got := g.do(callOfSize(largestCall, client))
	assert.Equal(t, middleware.ReasonOverCapacity, got.Reason)
	assert.Equal(t, 2*time.Second, got.Wait)
	assert.Equal(t, middleware.OutcomeAllowed, g.do(callOfSize(100_000, client)).Outcome)
}

func TestShadowModeServesABodyThatItCannotHold(t *testing.T) {
	cfg := mcpPolicy(1000)
	cfg.Mode = middleware.Shadow
	g := newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	g.spendShare(client)
	got := g.do(callOfSize(50_000, client))
	assert.Equal(t, middleware.OutcomeWouldRefuse, got.Outcome)
	assert.Equal(t, mcpSearch+strings.Repeat(" ", 50_000-len(mcpSearch)), got.Body.String())
}

func TestBlockedCallersBodiesAreNotHeld(t *testing.T) {
	g := newRig(t, mcpPolicy(1000), nil)
	require.NoError(t, g.m.Block(t.Context(), g.named(client), time.Hour))
	assert.Contains(t, g.do(mcpPost("/mcp", mcpSearch)).Body.String(), `"id":7,"result"`)

	r := callOfSize(largestCall, client)
	got := g.do(r)
	assert.Equal(t, middleware.ReasonBlocked, got.Reason)
	assert.Contains(t, got.Body.String(), `"id":7,"error":{"code":429`)
	unread, err := io.Copy(io.Discard, r.Body)
	require.NoError(t, err)
	assert.EqualValues(t, largestCall-bodypool.Small, unread)
}

func TestADeniedCallersBodyIsReadOnlyIfItCouldMatter(t *testing.T) {
	search := middleware.Condition{Operation: []string{"tools/call:search"}}
	everyone := middleware.Guard{Name: "closed", When: middleware.Condition{Path: []string{"/mcp"}}, Deny: true}
	onTrial := middleware.Guard{Name: "closed", When: everyone.When, Deny: true, Mode: middleware.Shadow}
	closed := middleware.Route{Name: "closed", Match: []string{"/mcp"}, Deny: []identity.Kind{identity.KindAICrawler}}
	type routes = []middleware.Route
	type guards = []middleware.Guard
	for name, c := range map[string]struct {
		routes routes
		guards guards
		want   middleware.Reason
	}{
		"a guard":            {routes{forOperation("tools/call:*", 2)}, guards{everyone}, middleware.ReasonGuardDenied},
		"a route":            {routes{closed}, nil, middleware.ReasonDenied},
		"all but a tool":     {nil, guards{{Name: "others", When: middleware.Condition{Not: &search}, Deny: true}}, ""},
		"an exempt tool":     {nil, guards{{Name: "free", When: search, Exempt: true}, everyone}, ""},
		"an exempt route":    {routes{{Name: "free", When: &search, Exempt: true}}, guards{everyone}, ""},
		"a tool's own route": {routes{closed, {Name: "open", When: &search}}, nil, ""},
		"a denial on trial":  {nil, guards{onTrial}, middleware.ReasonGuardDenied},
	} {
		cfg := mcpPolicy(1000, c.routes...)
		cfg.Guards = c.guards
		r := callOfSize(100_000, client)
		r.Header.Set("User-Agent", gptBot)
		got := newRig(t, cfg, nil).do(r)
		assert.Equal(t, c.want, got.Reason, name)
		unread, err := io.Copy(io.Discard, r.Body)
		require.NoError(t, err)
		assert.Equal(t, got.Outcome == middleware.OutcomeRefused, unread == 100_000-bodypool.Small, name)
	}
}

func TestNoEndingKeepsABodyHeld(t *testing.T) {
	on := func(path string) *middleware.Condition {
		return &middleware.Condition{Query: map[string][]string{"end": {path}}}
	}
	cfg := mcpPolicy(1000, middleware.Route{Name: "hook", When: on("hook"), Estimate: func(*http.Request) int64 { panic("hook") }})
	cfg.Guards = []middleware.Guard{{Name: "closed", When: *on("denied"), Deny: true}}
	g := newRig(t, cfg, func(http.ResponseWriter, *http.Request) { panic("handler") })
	ending := func(how string) *http.Request {
		r := callOfSize(largestCall, client)
		r.URL.RawQuery = "end=" + how
		return r
	}
	assert.PanicsWithValue(t, "hook", func() { g.do(ending("hook")) })
	assert.PanicsWithValue(t, "handler", func() { g.do(ending("handler")) })
	assert.Equal(t, middleware.ReasonGuardDenied, g.do(ending("denied")).Reason)
	g.spendShare(client)
}

func TestDigestsShareTheBound(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(mcpPolicy(1000)), func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	content := strings.Repeat("x", 100_000)
	sum := sha256.Sum256([]byte(content))
	signed := func() *http.Request {
		r := mcpPost("/upload", content, "Content-Digest", "sha-256=:"+base64.StdEncoding.EncodeToString(sum[:])+":")
		cfg := signature.SignerConfig{Key: a.key, Agent: a.server.URL, Components: []string{"content-digest"}}
		return sign(t, r, origin, cfg, g.clock.Now())
	}
	require.Equal(t, identity.TierSigned, g.do(signed()).Identity.Tier)
	g.spendShare(client)
	got := g.do(signed())
	assert.Equal(t, signature.ReasonBodyUnchecked, got.Identity.Signature.Reason)
	assert.Equal(t, content, got.Body.String())
}
