package middleware_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/retrybudget"
)

// everyTier returns a rig, and for each metered tier a way to call it.
func everyTier(t *testing.T, next http.HandlerFunc) (*rig, map[identity.Tier]func(target string) reply) {
	a := newAgent(t)
	cfg, _ := withCrawlers(t)
	cfg.Account = apiKeys
	g := newRig(t, a.reachable(cfg), next)
	return g, map[identity.Tier]func(string) reply{
		"account": func(target string) reply { return g.get(target, client, "X-Api-Key", "key-a") },
		"T0":      func(target string) reply { return g.do(g.signed(a, target, "203.0.113.8")) },
		"T1":      func(target string) reply { return g.get(target, "172.16.0.9", "User-Agent", exampleBot) },
		"T2":      func(target string) reply { return g.get(target, client) },
	}
}

func TestTheSixHourIncidentIsThrottled(t *testing.T) {
	// An unlisted signer has its domain's budget, and then its address's.
	for tier, most := range map[identity.Tier]int{identity.TierAnonymous: 5_000, identity.TierSigned: 18_000} {
		g, callers := everyTier(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Cache", "MISS") })
		require.Equal(t, tier, callers[tier]("/").Identity.Tier)
		sent := 1
		for ; callers[tier](fmt.Sprint("/items/", sent)).Code == 200; sent++ {
			require.Less(t, sent, most, tier)
			g.clock.Step(time.Second)
		}
		assert.Equal(t, middleware.ReasonQuota, g.last().Reason)
		t.Logf("%s is first refused at request %d", tier, sent+1)
	}
}

func TestLoopOnErrorBodiesIsShed(t *testing.T) {
	for _, tier := range []identity.Tier{"account", "T0", "T1", "T2"} {
		t.Run(string(tier), func(t *testing.T) {
			broken, answered := true, 0
			g, callers := everyTier(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				if broken && strings.HasPrefix(r.URL.Path, "/items/") {
					answered++
					_, _ = io.WriteString(w, `{"error":"no such item"}`)
				}
			})
			call, sent := callers[tier], 0
			next := func() reply {
				sent++
				g.clock.Step(time.Second)
				return call(fmt.Sprint("/items/", sent))
			}
			got := next()
			require.Equal(t, tier, got.Identity.Tier)
			assert.True(t, got.ErrorBody)
			assert.Equal(t, "GET /items/{id}", got.Endpoint)
			for got.Reason != middleware.ReasonRetry {
				require.Less(t, answered, 100)
				require.False(t, sent >= 100 && tier != "T2", "only a quota may keep the loop from its 100 answers")
				got = next()
			}
			p := got.problem(t)
			assert.Equal(t, 429, got.Code)
			assert.Equal(t, problem.TypeAbnormalUsage, p.Type)
			assert.Equal(t, "retry", p.Axis)
			assert.Contains(t, p.Error.Message, "You keep calling GET /items/{id}")
			assert.Contains(t, got.Header().Get("RateLimit-Policy"), `"retry";q=10;w=600`)
			assert.False(t, got.Failed)

			before := answered
			for range 600 {
				next()
			}
			assert.LessOrEqual(t, answered-before, 11, "one try a minute")
			assert.Equal(t, 200, call("/other").Code)

			broken = false
			for waited := 1; next().Code != 200; waited++ {
				require.Less(t, waited, 60)
			}
			for range 5 {
				assert.Empty(t, next().Retry)
			}
		})
	}
}

func TestMixedDayShedsNoFirstAttempt(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	outage := false
	cfg, _ := withCrawlers(t)
	cfg.Account = apiKeys
	g := newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case outage || r.URL.Path == "/v1/chat" && rng.IntN(100) < 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasSuffix(r.URL.Path, "7"):
			w.WriteHeader(http.StatusNotFound)
		case r.URL.Path == "/poll":
			w.WriteHeader(http.StatusNotModified)
		}
	})
	sdk := func(retries int) reply {
		r := request("POST", "/v1/chat", client, "X-Api-Key", "key-sdk", "X-Stainless-Retry-Count", fmt.Sprint(retries))
		r.ContentLength = 100
		return g.do(r)
	}
	poll := func() reply { return g.get("/poll", client, "X-Api-Key", "key-poller") }
	first := func(got reply) reply {
		require.Empty(t, got.Retry, got.Identity.Caller)
		require.Equal(t, middleware.OutcomeAllowed, got.Outcome, got.Identity.Caller)
		return got
	}

	const tick, outageStart, outageEnd = 10 * time.Second, 12 * time.Hour, 12*time.Hour + 10*time.Minute
	retried := 0
	for at := time.Duration(0); at < 24*time.Hour; at += tick {
		outage = at >= outageStart && at < outageEnd
		first(g.get(fmt.Sprint("/page/", at.Seconds()+float64(rng.IntN(10))), nth("198.18", rng.IntN(50)), "User-Agent", browser))
		first(g.get(fmt.Sprint("/items/", at.Seconds()+float64(rng.IntN(10))), "172.16.0.9", "User-Agent", exampleBot))
		for got, n := first(sdk(0)), 1; got.Code == 503 && n <= 2; n++ {
			got = sdk(n)
			retried++
			require.True(t, got.Reason == "" || at >= outageStart && at < outageEnd+10*time.Minute, "an everyday retry was shed at %s", at)
		}
		first(poll())
		g.clock.Step(tick)
	}
	assert.Greater(t, retried, 150)
}

func TestDeadLinksAndPollingAreNoRetries(t *testing.T) {
	status := 404
	g, callers := everyTier(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
	for i := range 260 {
		if g.clock.Step(time.Second); i >= 200 {
			status = 200 + i%2*104
		}
		require.Empty(t, callers["T1"](fmt.Sprint("/items/", i)).Retry)
		require.Empty(t, callers["account"]("/poll").Retry)
	}
}

func TestSigningAfterARefusalIsNoRetry(t *testing.T) {
	g, callers := everyTier(t, nil)
	g.served(240, from("203.0.113.8"))
	require.NotEmpty(t, g.get("/", "203.0.113.8").Header().Get("Accept-Signature"))
	got := callers["T0"]("/")
	assert.Empty(t, got.Retry)
	assert.Contains(t, got.Header().Get("RateLimit"), `"minute";r=599;`)
}

func TestEarlyRetriesDoNotExtendALongWait(t *testing.T) {
	g := newRig(t, anonymous(middleware.Limit{Name: "slow", Quota: 1, Window: 170 * time.Second}), nil)
	g.get("/", client)
	assert.Equal(t, "false", g.get("/", client).Header().Get("X-Should-Retry"))
	for left := 160; left > 0; left -= 10 {
		g.clock.Step(10 * time.Second)
		require.Equal(t, fmt.Sprint(left), g.get("/", client, "X-Stainless-Retry-Count", "1").Header().Get("Retry-After"))
	}
	g.clock.Step(10 * time.Second)
	got := g.get("/", client, "X-Stainless-Retry-Count", "2")
	assert.Equal(t, 200, got.Code)
	assert.Empty(t, got.Retry, "it waited out Retry-After")
}

func TestMarkFailedAndOptingOut(t *testing.T) {
	g := newRig(t, middleware.Config{Routes: []middleware.Route{{Name: "jobs", Match: []string{"/jobs"}, IgnoreRetries: true}}},
		func(_ http.ResponseWriter, r *http.Request) { middleware.MarkFailed(r.Context()) })
	assert.Equal(t, 11, g.served(15, from(client)))
	assert.Equal(t, retrybudget.CauseRepeat, g.last().Retry)
	assert.Equal(t, 20, g.served(20, func(int) *http.Request { return request("GET", "/jobs", "203.0.113.8") }))
	assert.True(t, g.last().Failed)
}

func TestStormOfMarkedRetriesIsShed(t *testing.T) {
	g := newRig(t, middleware.Config{Account: apiKeys}, nil)
	assert.Equal(t, 29, g.served(1200, func(int) *http.Request {
		g.clock.Step(time.Second)
		return request("GET", "/", client, "X-Api-Key", "key-a", "X-Stainless-Retry-Count", "1")
	}), "the floor, and one more each minute")
}
