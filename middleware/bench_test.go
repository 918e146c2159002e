package middleware_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// A bareWriter allocates nothing of its own.
type bareWriter struct {
	header http.Header
	status int
}

func (w *bareWriter) Header() http.Header         { return w.header }
func (w *bareWriter) WriteHeader(status int)      { w.status = status }
func (w *bareWriter) Write(p []byte) (int, error) { return len(p), nil }

// oneCaller returns a func that serves a browser's request under three limits.
func oneCaller(tb testing.TB, quota int64) (serve func(), w *bareWriter) {
	m, err := middleware.New(middleware.Config{
		Mode: middleware.Enforce, Logger: slog.New(slog.DiscardHandler),
		Tiers: map[identity.Tier]middleware.Tier{identity.TierAnonymous: {Limits: []middleware.Limit{
			{Name: "minute", Quota: quota, Window: time.Minute},
			{Name: "hour", Quota: quota, Window: time.Hour},
			{Name: "day", Quota: quota, Window: 24 * time.Hour},
		}}},
	})
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = m.Close() })
	h := m.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) }))
	w, r := &bareWriter{header: http.Header{}}, httptest.NewRequest(http.MethodGet, "/v1/items/42", nil)
	r.Header = http.Header{
		"User-Agent":      {"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"},
		"Accept":          {"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"},
		"Accept-Encoding": {"gzip, deflate, br, zstd"}, "Accept-Language": {"en-GB,en;q=0.9"},
		"Sec-Fetch-Dest": {"document"}, "Sec-Fetch-Mode": {"navigate"}, "Sec-Fetch-Site": {"none"},
		"Sec-Fetch-User": {"?1"}, "Upgrade-Insecure-Requests": {"1"}, "Priority": {"u=0, i"},
	}
	return func() {
		clear(w.header)
		h.ServeHTTP(w, r)
	}, w
}

// BenchmarkRequest is for profiles. The bench module compares with other limiters.
func BenchmarkRequest(b *testing.B) {
	for name, quota := range map[string]int64{"admitted": 1e12, "refused": 1} {
		b.Run(name, func(b *testing.B) {
			serve, _ := oneCaller(b, quota)
			b.ReportAllocs()
			for b.Loop() {
				serve()
			}
		})
	}
}
