package replay

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/robots"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

const (
	firefox   = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
	googlebot = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
	ahrefs    = "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)"
)

// line returns a combined-format line, at some time after a fixed morning.
func line(after time.Duration, client, request string, status int, userAgent string) string {
	at := new(testenv.Clock).Now().Add(after).Format("02/Jan/2006:15:04:05 -0700")
	return fmt.Sprintf("%s - - [%s] \"%s HTTP/1.1\" %d 512 \"-\" \"%s\"\n", client, at, request, status, userAgent)
}

func burst(n int, client, request string, status int, userAgent string) string {
	return strings.Repeat(line(0, client, request, status, userAgent), n)
}

func run(t testing.TB, cfg Config, log string) *Report {
	t.Helper()
	r, err := Run(t.Context(), cfg, []accesslog.Source{{Name: "test.log", Reader: strings.NewReader(log)}})
	require.NoError(t, err)
	return r
}

func sum[K comparable](counts map[K]int64) (n int64) {
	for _, count := range counts {
		n += count
	}
	return n
}

func TestPublicLogsHaveEveryLineAccountedFor(t *testing.T) {
	for _, name := range []string{"logs/blog-2015.log", "logs/site-2025.log"} {
		log, err := os.ReadFile(testenv.Data(t, name))
		require.NoError(t, err)
		r := run(t, Config{}, string(log))
		assert.EqualValues(t, bytes.Count(log, []byte("\n")), r.Requests+r.Skipped, name)
		assert.LessOrEqual(t, r.Skipped, int64(1), name)
		assert.Zero(t, r.Late, name)
		assert.Equal(t, map[identity.Tier]int64{"T2": r.Requests}, r.Tiers, name)
		assert.Equal(t, r.Requests, sum(r.Kinds), name)
		var charted int64
		for _, p := range r.Timeline {
			assert.Equal(t, p.Refused+sum(p.Served), sum(p.Kinds), name)
			charted += sum(p.Kinds)
		}
		assert.Equal(t, r.Requests, charted, name)
		assert.LessOrEqual(t, len(r.Timeline), maxPeriods, name)
	}
}

// tightTiers gives anonymous callers a budget that a few requests spend.
func tightTiers() map[identity.Tier]middleware.Tier {
	return map[identity.Tier]middleware.Tier{identity.TierAnonymous: {Limits: []middleware.Limit{
		{Name: "minute", Quota: 20, Window: time.Minute},
		{Name: "hour", Quota: 600, Window: time.Hour},
		{Name: "day", Quota: 5000, Window: 24 * time.Hour},
	}}}
}

func tight() Config { return Config{Policy: middleware.Config{Tiers: tightTiers()}} }

func TestRefusalsFollowTheLogsClock(t *testing.T) {
	r := run(t, tight(), burst(25, "192.0.2.1", "GET /", 200, firefox)+line(time.Minute, "192.0.2.1", "GET /", 200, firefox))
	assert.Equal(t, []CallerRefusals{{"ip:192.0.2.1", "T2", "browser", "default", "", "minute", 5}}, r.RefusedCallers)
	assert.Equal(t, []LimitRefusals{{Cause{"T2", "default", middleware.ReasonQuota, "", "minute", middleware.PerCaller}, 5}}, r.Limits)
	assert.EqualValues(t, 21, r.Cost)
}

type noNetwork struct{ t *testing.T }

func (n noNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	n.t.Errorf("fetched %s", r.URL)
	return nil, io.EOF
}

func TestAnEnforcingPolicyRunsInShadowAndOffline(t *testing.T) {
	policy := middleware.Config{
		Mode:        middleware.Enforce,
		Tiers:       map[identity.Tier]middleware.Tier{"T2": {Mode: middleware.Enforce, Limits: tightTiers()["T2"].Limits}},
		Routes:      []middleware.Route{{Name: "api", Match: []string{"api.example/v1/"}, Cost: 5, Mode: middleware.Enforce}},
		Origins:     []string{"https://api.example"},
		Networks:    middleware.Networks{Ranges: []middleware.NetworkRanges{{Owner: "cloud", URL: "https://127.0.0.1/ranges"}}},
		RangeClient: &http.Client{Transport: noNetwork{t}},
		DNS: &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
			t.Error("looked up a name")
			return nil, io.EOF
		}},
	}
	cfg := new(engine).offline(policy)
	require.True(t, cfg.Crawlers.Disabled && cfg.Signatures.PinnedOnly)
	require.Empty(t, cfg.Networks.Ranges)

	r := run(t, Config{Policy: policy}, burst(10, "192.0.2.1", "GET /v1/a", 200, googlebot))
	assert.Equal(t, map[middleware.Outcome]int64{"allowed": 4, "would-refuse": 6}, r.Outcomes)
	assert.Equal(t, map[identity.Tier]int64{"T2": 10}, r.Tiers)
	assert.Equal(t, []Bot{{"googlebot", 10}}, r.ClaimedCrawlers)
	require.Len(t, r.Notes, 2)
	assert.Contains(t, r.Notes[0], "cannot prove")
	assert.Contains(t, r.Notes[1], "not downloaded")
	assert.Equal(t, middleware.Enforce, policy.Routes[0].Mode, "the caller's policy is unchanged")
}

func TestWhatCountsAsARetry(t *testing.T) {
	for _, tc := range []struct {
		request string
		status  int
		retries int64
	}{{"GET /a/1", 500, 14}, {"POST /a/1", 500, 0}, {"PUT /a/1", 500, 0}, {"PATCH /a/1", 500, 0}, {"GET /a/1", 429, 0}, {"GET /a/1", 404, 0}} {
		r := run(t, Config{}, burst(15, "192.0.2.1", tc.request, tc.status, "curl/8"))
		assert.Equal(t, tc.retries, r.Retries, tc)
		if tc.retries > 0 {
			assert.Equal(t, []RetryLoop{{"ip:192.0.2.1", "GET /a/{id}", 14}}, r.RetryLoops)
		}
	}
}

func TestOddRequestsCountAgainstTheirClient(t *testing.T) {
	notHTTP := `192.0.2.1 - - [02/Mar/2026:09:00:00 +0000] "\x16\x03\x01" 400 0 "-" "-"` + "\n"
	r := run(t, tight(), strings.Repeat(notHTTP, 19)+burst(2, "192.0.2.1", "GET /%zz", 200, firefox)+
		burst(20, "a.example", "GET /", 200, firefox)+burst(22, "b.example", "OPTIONS *", 200, firefox))
	assert.EqualValues(t, 19, r.NotHTTP)
	assert.Zero(t, r.Retries)
	require.Len(t, r.RefusedCallers, 2)
	assert.Equal(t, "host:b.example", r.RefusedCallers[0].Caller)
	assert.Equal(t, "ip:192.0.2.1", r.RefusedCallers[1].Caller)
	assert.EqualValues(t, 3, r.Refused)
}

func TestCallersThatDoNotPause(t *testing.T) {
	var log string
	for minute := range 61 {
		at := time.Duration(minute) * time.Minute
		for client, calls := range map[string]bool{"192.0.2.1": minute%4 == 0, "192.0.2.2": minute%5 == 0, "192.0.2.3": minute < 60} {
			if calls {
				log += line(at, client, "GET /", 200, firefox)
			}
		}
	}
	r := run(t, Config{}, log)
	assert.Equal(t, []Tireless{{"ip:192.0.2.1", "T2", r.From, r.From.Add(time.Hour), 16}}, r.Tireless)
}

func TestSuggestions(t *testing.T) {
	callers := func(n int) (log string) {
		for i := 1; i <= n; i++ {
			client := fmt.Sprint("192.0.2.", i)
			log += burst(i, client, "GET /", 200, firefox) + burst(3, client, "GET /a.css", 200, firefox)
		}
		return log + line(time.Minute, "192.0.2.1", "GET /", 200, firefox)
	}
	s := run(t, Config{}, callers(100)).Suggestions
	require.Len(t, s, 3)
	assert.Equal(t, Suggestion{Tier: "T2", Window: "minute", Callers: 100, P50: 50, P95: 95, P99: 99, Max: 100, Quota: 200}, s[0])
	assert.Equal(t, "the log is under one hour", s[1].Withheld)
	assert.Zero(t, s[1].Quota)
	assert.Equal(t, "fewer than 30 callers", run(t, Config{}, callers(29)).Suggestions[0].Withheld)
}

func TestRobots(t *testing.T) {
	rules := robots.Parse("User-agent: *\nDisallow: /private\n\nUser-agent: AhrefsBot\nDisallow: /\n")
	r := run(t, Config{Robots: rules}, burst(12, "192.0.2.1", "GET /a", 200, ahrefs)+burst(1, "192.0.2.1", "GET /robots.txt", 200, ahrefs)+
		burst(5, "192.0.2.2", "GET /a", 200, googlebot)+burst(2, "192.0.2.2", "GET /private/a", 200, googlebot)+
		burst(3, "192.0.2.3", "GET /private/a", 200, firefox)+burst(3, "192.0.2.4", "GET /private/a", 200, "-")+
		burst(2, "192.0.2.5", "GET /a", 200, "MJ12bot/1.4"))
	assert.Equal(t, []Bot{{"AhrefsBot", 12}, {"Googlebot", 2}}, r.IgnoredRobots)
	assert.Equal(t, "User-agent: AhrefsBot\nDisallow: /\n", r.RobotsTxt)
}

func TestProductToken(t *testing.T) {
	for userAgent, want := range map[string]string{
		ahrefs: "AhrefsBot", googlebot: "Googlebot", "curl/8.5.0": "curl", "semrush\nAllow:/": "semrush",
		"Mozilla/5.0 (compatible; SemrushBot/7~bl; +http://www.semrush.com/bot.html)":                      "SemrushBot",
		"Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/)": "GPTBot",
		"Mozilla/5.0 (compatible; ExampleBot/1.0; +https://example.com/)":                                  "ExampleBot",
		"Screaming Frog SEO Spider/20.0":                                                                   "Screaming Frog SEO Spider",
		"Mozilla/5.0 (X11; +https://ahrefs.com/)":                                                          "",
	} {
		assert.Equal(t, want, productToken(userAgent, identity.KindOf(userAgent)), userAgent)
	}
}

func TestCallersTextStaysText(t *testing.T) {
	const hostile = "<script>\x1b[2J\u202e"
	r := run(t, Config{}, hostile+"\n"+line(0, "192.0.2.1", "GET /", 200, firefox))
	r.RefusedCallers = []CallerRefusals{{Caller: hostile}}
	r.Tiers[hostile] = 1
	var text, page strings.Builder
	require.NoError(t, r.WriteText(&text))
	require.NoError(t, r.WriteHTML(&page))
	assert.Contains(t, text.String(), `<script>\x1b[2J\u202e`)
	assert.NotContains(t, text.String(), "\x1b")
	assert.NotContains(t, text.String(), "\u202e")
	assert.Contains(t, page.String(), `&lt;script&gt;\x1b[2J\u202e`)
	assert.NotContains(t, page.String(), "<script")
	assert.Contains(t, page.String(), "<svg")
}

func TestCancellingEndsAReplayThatWaitsForInput(t *testing.T) {
	in, out := io.Pipe()
	defer out.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(out, line(0, "192.0.2.1", "GET /", 200, firefox))
		cancel()
	}()
	_, err := Run(ctx, Config{}, []accesslog.Source{{Name: "pipe", Reader: in}})
	assert.ErrorIs(t, err, context.Canceled)
}
