package middleware_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

// Without a master there is one process to stop, and it keeps the test's user.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	proxy_cache_path cache keys_zone=answers:1m;
	server {
		listen %s;
		location / {
			proxy_pass %s;
			proxy_cache answers;
			proxy_cache_bypass $http_cache_control $http_pragma;
			add_header X-Cache-Status $upstream_cache_status always;
		}
	}
}
`

// nginxBefore starts a caching nginx in front of next.
func nginxBefore(t *testing.T, next http.Handler) *url.URL {
	t.Helper()
	program := testenv.Program(t, "nginx")
	back := httptest.NewServer(next)
	t.Cleanup(back.Close)

	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	addr := free.Addr().String()
	require.NoError(t, free.Close())

	dir := t.TempDir()
	config := filepath.Join(dir, "nginx.conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, addr, back.URL), 0o600))
	cmd := exec.CommandContext(t.Context(), program, "-p", dir, "-c", config, "-e", "stderr")
	cmd.Stderr = t.Output()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // killed when the test's context ends
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(dir, "nginx.pid")) // written once it listens
		return err == nil
	}, 20*time.Second, 5*time.Millisecond, "nginx did not start")
	return &url.URL{Scheme: "http", Host: addr}
}

func TestTierCachePolicyBeforeNginx(t *testing.T) {
	const missCost, hitCost = 4, 1
	var made atomic.Int64
	cache := httputil.NewSingleHostReverseProxy(nginxBefore(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprint(w, made.Add(1))
	})))
	g := newRig(t, middleware.Config{
		Account: func(r *http.Request) (middleware.Account, error) {
			return middleware.Account{ID: r.Header.Get("X-Api-Key")}, nil
		},
		Tiers: tiers{identity.TierAnonymous: {
			Limits: []middleware.Limit{{Name: "minute", Quota: 100, Window: time.Minute}},
			Cache:  middleware.CachePolicy{IgnoreNoCache: true, DropQueryParams: []string{"_", "utm_*"}, HitCost: new(int64(hitCost))},
		}},
		Routes: []middleware.Route{{Name: "pages", Match: []string{"/page"}, Cost: missCost}},
	}, cache.ServeHTTP)

	first := g.get("/page?id=1", client)
	require.Equal(t, "1", first.Body.String())
	assert.Equal(t, middleware.CacheMiss, first.Cache)
	assert.EqualValues(t, missCost, first.Cost)

	busters := []struct {
		target  string
		headers []string
	}{
		{"/page?id=1", []string{"Cache-Control", "no-cache"}},
		{"/page?id=1", []string{"Cache-Control", "max-age=0, no-store"}},
		{"/page?id=1", []string{"Pragma", "no-cache"}},
		{"/page?id=1&_=1700000000", nil},
		{"/page?utm_source=a&id=1", nil},
	}
	for _, b := range busters {
		got := g.get(b.target, client, b.headers...)
		assert.Equal(t, "1", got.Body.String(), b)
		assert.Equal(t, middleware.CacheHit, got.Cache, b)
		assert.EqualValues(t, hitCost, got.Cost, b)
	}
	for _, b := range busters {
		got := g.get(b.target, client, append(b.headers, "X-Api-Key", "key")...)
		assert.Equal(t, middleware.CacheMiss, got.Cache, "an account: %v", b)
		assert.EqualValues(t, missCost, got.Cost, "an account: %v", b)
	}
	assert.EqualValues(t, 1+len(busters), made.Load())
	assert.Equal(t, middleware.CacheMiss, g.get("/page?id=2", client).Cache, "other parameters stay")

	// Each request needs room for a miss, and a hit gives the difference back.
	page := func(int) *http.Request { return request(http.MethodGet, "/page?id=1", "203.0.113.8") }
	fresh := func(i int) *http.Request { return request(http.MethodGet, fmt.Sprint("/page?n=", i), "203.0.113.9") }
	assert.Equal(t, (100-missCost)/hitCost+1, g.served(110, page))
	assert.Equal(t, 100/missCost, g.served(110, fresh))
}

func TestRouteCacheDefaultsBehindNginx(t *testing.T) {
	const defaults = "s-maxage=600, stale-while-revalidate=30"
	for name, c := range map[string]struct {
		path              string
		request, response http.Header
		status            int
		cacheControl      string
		cached            bool
	}{
		"default":         {cacheControl: defaults, cached: true},
		"another route":   {path: "/other"},
		"authorization":   {request: http.Header{"Authorization": {"Bearer key"}}},
		"API key":         {request: http.Header{"X-Api-Key": {"key"}}},
		"sent cookie":     {request: http.Header{"Cookie": {"session=1"}}},
		"set cookie":      {response: http.Header{"Set-Cookie": {"session=1"}}},
		"error":           {status: http.StatusNotFound},
		"handler forbids": {response: http.Header{"Cache-Control": {"private"}}, cacheControl: "private"},
		"handler allows":  {response: http.Header{"Cache-Control": {"public, max-age=60"}}, cacheControl: "public, max-age=60", cached: true},
		"handler's age":   {response: http.Header{"Cache-Control": {"max-age=60"}}, cacheControl: "max-age=60", cached: true},
	} {
		t.Run(name, func(t *testing.T) {
			var made atomic.Int64
			g := newRig(t, middleware.Config{
				LegacyHeaders: true, XHeaders: true,
				Routes: []middleware.Route{{
					Name: "pages", Match: []string{"/{$}"},
					Cache: middleware.CacheDefaults{SMaxAge: 10 * time.Minute, StaleWhileRevalidate: 30 * time.Second},
				}},
			}, func(w http.ResponseWriter, _ *http.Request) {
				maps.Copy(w.Header(), c.response)
				w.WriteHeader(cmp.Or(c.status, http.StatusOK))
				fmt.Fprint(w, made.Add(1))
			})
			target := nginxBefore(t, g.handler).String() + c.path
			caller := &http.Client{Timeout: 20 * time.Second}

			bodies := []string{"1", "2"}
			if c.cached {
				bodies[1] = "1"
			}
			for _, want := range bodies {
				r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
				require.NoError(t, err)
				maps.Copy(r.Header, c.request)
				res, err := caller.Do(r)
				require.NoError(t, err)
				body, err := io.ReadAll(res.Body)
				require.NoError(t, err)
				require.NoError(t, res.Body.Close())

				assert.Equal(t, want, string(body))
				assert.Equal(t, c.cacheControl, res.Header.Get("Cache-Control"))
				for _, field := range []string{"RateLimit", "RateLimit-Policy", "RateLimit-Remaining", "X-RateLimit-Remaining"} {
					assert.Equal(t, c.cached, res.Header.Get(field) == "", field)
				}
			}
		})
	}
}
