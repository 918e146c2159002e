package main

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	git    = "git/2.47.1"
	chrome = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"
	// usualPatience is how long a caller waits for one answer.
	usualPatience = 10 * time.Second
)

// A link is a way to reach the site.
type link struct {
	url       string
	transport http.RoundTripper
}

// direct calls a handler with no socket, as if from the trusted proxy.
type direct struct{ http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	r = r.WithContext(r.Context())
	r.RemoteAddr = "127.0.0.1:1"
	d.ServeHTTP(w, r)
	return w.Result(), r.Context().Err()
}

func directLink(h http.Handler) link { return link{"http://localhost", direct{h}} }

// home returns the nth of 2^24 addresses, with neighbours in different networks.
func home(n int) string {
	return netip.AddrFrom4([4]byte{byte(24 + n%64), byte(n >> 6), byte(n >> 14), byte(1 + n>>22)}).String() //nolint:gosec // each takes its own bits
}

// A caller is a browser, unless it has a userAgent. It is safe for concurrent use.
type caller struct {
	link
	addr, userAgent string
	keepsCookies    bool
	// patience is usualPatience if it is zero.
	patience time.Duration
	cookie   atomic.Pointer[string]
}

// send reports whether the request was served, and whether the answer was a page that reloads.
func (c *caller) send(method string, what resource, name string) (served, reloads bool) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(c.patience, usualPatience))
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, c.url+what.path+name, http.NoBody)
	if err != nil {
		return false, false
	}
	r.Header = http.Header{"X-Forwarded-For": {c.addr}, "User-Agent": {c.userAgent}}
	if c.userAgent == "" {
		r.Header.Set("User-Agent", chrome)
		r.Header.Set("Accept", what.accept)
		r.Header.Set("Sec-Fetch-Mode", what.fetchMode)
	}
	if cookie := c.cookie.Load(); cookie != nil {
		r.Header.Set("Cookie", *cookie)
	}
	resp, err := c.transport.RoundTrip(r)
	if err != nil {
		return false, false
	}
	defer func() { _ = resp.Body.Close() }()
	if cookie, _, _ := strings.Cut(resp.Header.Get("Set-Cookie"), ";"); strings.HasPrefix(cookie, "botbudget_pass=") && c.keepsCookies {
		c.cookie.Store(&cookie)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK, resp.Header.Get("Refresh") != ""
}

// get asks once.
func (c *caller) get(what resource, name string) bool {
	served, _ := c.send(http.MethodGet, what, name)
	return served
}

// navigate asks for a page, and if it keeps cookies, comes back as the waiting page has it do.
func (c *caller) navigate(what resource, name string) bool {
	served, reloads := c.send(http.MethodGet, what, name)
	if !reloads || !c.keepsCookies {
		return served
	}
	time.Sleep(2 * time.Second)
	return c.get(what, name)
}

// view reports whether a page came, and then its three assets.
func (c *caller) view(what resource, name string) bool {
	if !c.navigate(what, name) {
		return false
	}
	var missing atomic.Bool
	var assets sync.WaitGroup
	for _, name := range []string{"a.css", "b.css", "c.css"} {
		assets.Go(func() {
			if !c.get(asset, name) {
				missing.Store(true)
			}
		})
	}
	assets.Wait()
	return !missing.Load()
}
