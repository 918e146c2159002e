package probe

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
)

// advertises serves the first n requests with the given fields, and then status.
func advertises(n int64, status int, fields ...string) http.Handler {
	var seen atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(fields); i += 2 {
			w.Header().Set(fields[i], fields[i+1])
		}
		if seen.Add(1) > n {
			w.WriteHeader(status)
		}
	})
}

func TestVerdicts(t *testing.T) {
	var clock testenv.Clock
	guarded := func(mode middleware.Mode) http.Handler {
		m, err := middleware.New(middleware.Config{Mode: mode, Now: clock.Now, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		t.Cleanup(func() { _ = m.Close() })
		return m.Handler(advertises(0, 200))
	}
	tenAMinute := []string{"RateLimit-Policy", `"m";q=10;w=60`, "RateLimit", `"m";r=9;t=60`}
	for name, tc := range map[string]struct {
		service  http.Handler
		most     int
		latency  time.Duration
		expected problem.Policy
		want     Verdict
		sent     int
	}{
		"enforcing":           {service: guarded(middleware.Enforce), want: Enforced, sent: 241},
		"burst too small":     {service: guarded(middleware.Enforce), most: 20, want: Inconclusive, sent: 1},
		"shadow":              {service: guarded(middleware.Shadow), want: Inconclusive, sent: 1},
		"shadow, limit given": {service: guarded(middleware.Shadow), expected: problem.Policy{Quota: 20, Window: time.Minute}, want: NotEnforced, sent: 41},
		"only advertised":     {service: advertises(0, 200, tenAMinute...), want: NotEnforced, sent: 11},
		"looser than it says": {service: advertises(40, 429, tenAMinute...), want: NotEnforced, sent: 11},
		"slower than refill":  {service: advertises(0, 200, tenAMinute...), most: 50, latency: 7 * time.Second, want: Inconclusive, sent: 50},
		"falls over":          {service: advertises(3, 503, tenAMinute...), want: Inconclusive, sent: 9},
		"already spent":       {service: advertises(0, 429, tenAMinute...), want: Inconclusive, sent: 1},
		"cached":              {service: advertises(0, 200, append(tenAMinute, "Age", "5")...), want: Inconclusive, sent: 1},
		"legacy fields":       {service: advertises(5, 429, "X-RateLimit-Limit", "5", "X-RateLimit-Remaining", "4", "X-RateLimit-Reset", "60"), want: Enforced, sent: 6},
		"refuses with 403":    {service: advertises(1, 403, "X-RateLimit-Limit", "1", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "60"), want: Enforced, sent: 2},
		"cached by a CDN":     {service: advertises(0, 200, append(tenAMinute, "CF-Cache-Status", "HIT")...), want: Inconclusive, sent: 1},
		"challenged":          {service: advertises(0, 202, append(tenAMinute, "X-Amzn-Waf-Action", "challenge")...), want: Inconclusive, sent: 1},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			clock.Step(tc.latency)
			tc.service.ServeHTTP(w, r)
		}))
		req, err := http.NewRequest(http.MethodGet, server.URL, nil)
		require.NoError(t, err)
		got := Probe{Client: server.Client(), Request: req, MaxRequests: cmp.Or(tc.most, 1000), Expected: tc.expected, Now: clock.Now}.Run(t.Context())
		server.Close()
		assert.Equal(t, tc.want, got.Verdict, "%s: %+v", name, got)
		assert.Equal(t, tc.sent, got.Sent, name)
	}
}
