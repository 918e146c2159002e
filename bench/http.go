package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

const origin = "https://api.example.com"

// browserRequest has the header fields of a page load in Chrome.
func browserRequest() *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/v1/items/42?page=2", nil)
	r.Host = "api.example.com"
	r.Header = http.Header{
		"User-Agent":         {"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"},
		"Accept":             {"text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"},
		"Accept-Encoding":    {"gzip, deflate, br, zstd"},
		"Accept-Language":    {"en-GB,en;q=0.9"},
		"Sec-Ch-Ua":          {`"Chromium";v="141", "Not?A_Brand";v="8"`},
		"Sec-Ch-Ua-Mobile":   {"?0"},
		"Sec-Ch-Ua-Platform": {`"Windows"`},
		"Sec-Fetch-Dest":     {"document"},
		"Sec-Fetch-Mode":     {"navigate"},
		"Sec-Fetch-Site":     {"none"},
	}
	return r
}

func address(i int) string { return fmt.Sprintf("11.%d.%d.%d:50000", i>>16&255, i>>8&255, i&255) }

// A sink is a ResponseWriter that costs next to nothing.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

func (s *sink) serve(h http.Handler, r *http.Request) int {
	clear(s.header)
	s.status = http.StatusOK
	h.ServeHTTP(s, r)
	return s.status
}

var (
	okBody = []byte("ok")
	ok     = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(okBody) })
)

// httpSide calls h from each of the addresses in turn.
func httpSide(name string, h http.Handler, addresses []string, want int) side {
	return side{name, func() func(int) bool {
		w, r := &sink{header: http.Header{}}, browserRequest()
		return func(i int) bool {
			r.RemoteAddr = addresses[i%len(addresses)]
			return w.serve(h, r) == want
		}
	}}
}

// threeWindows enforces a minute, an hour and a day limit on one tier. All else
// is as by default: the retry budget, kinds, built-in routes, RateLimit fields.
func threeWindows(tier identity.Tier, quota int64) middleware.Config {
	return middleware.Config{
		Mode: middleware.Enforce, Origins: []string{origin},
		Tiers: map[identity.Tier]middleware.Tier{tier: {Limits: []middleware.Limit{
			{Name: "minute", Quota: quota, Window: time.Minute},
			{Name: "hour", Quota: quota, Window: time.Hour},
			{Name: "day", Quota: quota, Window: 24 * time.Hour},
		}}},
	}
}
