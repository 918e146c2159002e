package adaptertest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/middleware"
)

// A Wrap serves h at every path, behind an adapter.
type Wrap func(m *middleware.Middleware, h http.Handler) http.Handler

// RunBesideHandler tests that an adapter for HTTP decides as Middleware.Handler does,
// where that depends on the answer's header or body.
func RunBesideHandler(t *testing.T, wrap Wrap) {
	for name, c := range map[string]struct {
		target, contentType, cacheControl, body string
		status, served                          int
	}{
		"a page asked for as an asset": {target: "/search/x.css", contentType: "text/html", body: "<p>", served: 20},
		"the same with no type":        {target: "/search/x.css", body: "<!doctype html>", served: 20},
		"a real asset":                 {target: "/x.css", contentType: "text/css", body: "p{}", served: 40},
		"a missing asset":              {target: "/x.css", contentType: "text/html", body: "<p>", status: 404, served: 40},
		"an error in a 200":            {target: "/", contentType: "application/json", body: `{"error":"no"}`, served: 11},
		"an answer for shared caches":  {target: "/", cacheControl: "public, max-age=60", body: "text", served: 20},
		"a redirect with no body":      {target: "/", status: 302, served: 20},
	} {
		play := func(t *testing.T, wrap Wrap) (trace []string, served int) {
			b := NewBudget(t, 20)
			h := wrap(b.Middleware, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				served++
				for name, value := range map[string]string{"Content-Type": c.contentType, "Cache-Control": c.cacheControl} {
					if value != "" {
						w.Header().Set(name, value)
					}
				}
				if c.status != 0 {
					w.WriteHeader(c.status)
				}
				if c.body != "" {
					_, _ = io.WriteString(w, c.body)
				}
			}))
			for range 40 {
				w := httptest.NewRecorder()
				h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, c.target, nil))
				d := b.Decision()
				trace = append(trace, fmt.Sprintln(w.Code, w.Result().Header.Get("RateLimit"), d.Route, d.Status, d.Failed, d.Cost))
			}
			return trace, served
		}
		t.Run(name, func(t *testing.T) {
			want, _ := play(t, (*middleware.Middleware).Handler)
			got, served := play(t, wrap)
			assert.Equal(t, want, got)
			assert.Equal(t, c.served, served)
		})
	}
}
