package cachepolicy_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/internal/cachepolicy"
)

func TestRewriteChangesOnlyTheCopy(t *testing.T) {
	plan := cachepolicy.New(cachepolicy.Requests{IgnoreNoCache: true, DropQueryParams: []string{"utm_*", "cb"}, MaxStale: time.Minute}, cachepolicy.Answers{})
	for _, c := range []struct{ method, target, control, wantTarget, wantControl string }{
		{"GET", "/?b=%20&utm_x=1&cbs=2&c%62=3", "No-Cache, max-age=0", "/?b=%20&cbs=2", "max-stale=60"},
		{"HEAD", "/?cb=1", "max-stale=5, no-transform", "/", "max-stale=5, no-transform"},
		{"POST", "/?cb=1", "no-cache", "/?cb=1", "no-cache"},
	} {
		own := httptest.NewRequest(c.method, c.target, nil)
		own.Header.Set("Cache-Control", c.control)
		r := *own
		plan.Rewrite(&r)
		require.Equal(t, c.wantTarget, r.URL.RequestURI())
		require.Equal(t, c.wantTarget, r.RequestURI)
		require.Equal(t, c.wantControl, r.Header.Get("Cache-Control"))
		require.Equal(t, c.target, own.URL.RequestURI())
		require.Equal(t, c.control, own.Header.Get("Cache-Control"))
	}
}

func TestTheDefaultIsOnlyForPublicRequests(t *testing.T) {
	plan := cachepolicy.New(cachepolicy.Requests{}, cachepolicy.Answers{SMaxAge: time.Minute, StaleWhileRevalidate: time.Second})
	for _, c := range []struct {
		method, field string
		credentialed  bool
		want          string
	}{
		{"GET", "Accept", false, "s-maxage=60, stale-while-revalidate=1"},
		{"GET", "Signature", false, "s-maxage=60, stale-while-revalidate=1"},
		{"POST", "Accept", false, ""},
		{"GET", "Cookie", false, ""},
		{"GET", "Authorization", false, ""},
		{"GET", "Accept", true, ""},
	} {
		r := &http.Request{Method: c.method, Header: http.Header{c.field: {"x"}}}
		require.Equal(t, c.want, plan.DefaultFor(r, c.credentialed), c)
	}
}

func TestAnswerFields(t *testing.T) {
	for _, c := range []struct {
		field, value         string
		shared, takesDefault bool
	}{
		{"Content-Type", "text/plain", false, true},
		{"Set-Cookie", "a=b", false, false},
		{"Cache-Control", "max-age=60", true, false},
		{"Cache-Control", "private, max-age=60", false, false},
		{"Cache-Control", "public, no-store", false, false},
		{"Cdn-Cache-Control", "max-age=60", true, true},
		{"Expires", "Fri, 01 Jan 2100 00:00:00 GMT", true, false},
		{"Expires", "0", false, false},
	} {
		h := http.Header{c.field: {c.value}}
		require.Equal(t, c.shared, cachepolicy.SharedCachesMayStore(h), c)
		cachepolicy.SetDefault(h, "s-maxage=1")
		require.Equal(t, c.takesDefault, h.Get("Cache-Control") == "s-maxage=1", c)
	}
}
