package statuspage

import (
	"context"
	"html"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/process"
	"github.com/botbudget/botbudget/middleware"
)

func TestForeignHostsAreRefused(t *testing.T) {
	s := newSite(t, middleware.Config{Origins: []string{"https://shop.example"}})
	page := New(Config{Hosts: []string{"Admin.example:9090"}}).Handler(s.m)
	for want, hosts := range map[int][]string{
		200: {
			"127.0.0.1:9090", "[::1]:9090", "[::1]", "192.0.2.1", "localhost:9090", "LOCALHOST.", "botbudget:9090",
			"botbudget.prod.svc", "botbudget.prod.svc.cluster.local", "host.docker.internal", "shop.example", "admin.example",
		},
		421: {"evil.example:9090", "localhost.evil.example", "127.0.0.1.evil.example", "a.shop.example", "evil.notlocal"},
	} {
		for _, host := range hosts {
			overTCP := context.WithValue(t.Context(), http.LocalAddrContextKey, new(net.TCPAddr))
			w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(overTCP, http.MethodGet, "/", nil)
			r.Host = host
			page.ServeHTTP(w, r)
			assert.Equal(t, want, w.Code, host)
		}
	}
}

func TestABrowserThatCameByHTTPSMayUseAnyName(t *testing.T) {
	s := newSite(t, middleware.Config{})
	overTCP := context.WithValue(t.Context(), http.LocalAddrContextKey, new(net.TCPAddr))
	r := httptest.NewRequestWithContext(overTCP, http.MethodGet, "http://staff.example/", nil)
	status := func(cfg Config) int {
		w := httptest.NewRecorder()
		New(cfg).Handler(s.m).ServeHTTP(w, r)
		return w.Code
	}
	assert.Equal(t, 421, status(Config{}))
	r.Header.Set("Sec-Fetch-Site", "none")
	assert.Equal(t, 200, status(Config{}))
	assert.Equal(t, 421, status(Config{Hosts: []string{"admin.example"}}))
}

func TestShadowModeDoesNotSayBlocked(t *testing.T) {
	limits := []middleware.Limit{{Name: "few", Quota: 1, Window: time.Hour, Block: time.Hour}}
	s := newSite(t, middleware.Config{
		Tiers: map[identity.Tier]middleware.Tier{"T2": {Mode: middleware.Shadow, Limits: limits}},
	})
	s.send(3, "/")
	require.NoError(t, s.m.Block(t.Context(), identity.Identity{Caller: "ip:192.0.2.1"}, time.Hour))
	_, page := s.find("192.0.2.1")
	assert.Contains(t, page, ">would block<")
	assert.Contains(t, page, "refuses nothing in shadow mode")
	assert.NotContains(t, page, ">blocked<")
	assert.NotContains(t, page, "Blocked by")
}

func TestLimitsAreNotCalledWholeWhileAGuardRefuses(t *testing.T) {
	login := middleware.Condition{Path: []string{"/login"}}
	byUser := []middleware.Limit{{Name: "tries", Quota: 1, Window: 24 * time.Hour, By: []string{"query:user"}}}
	for want, guard := range map[string]middleware.Guard{
		"limit tries of guard login, by query:user": {Name: "login", When: login, Limits: byUser},
		"guard login, which denies":                 {Name: "login", When: login, Deny: true},
	} {
		s := newSite(t, middleware.Config{Guards: []middleware.Guard{guard}})
		s.send(2, "/login?user=ann")
		s.clock = s.clock.Add(time.Hour)
		l, page := s.find("192.0.2.1")
		assert.Len(t, l.Refusals, 1)
		assert.Contains(t, page, want)
		assert.NotContains(t, page, "whole")
	}
}

func TestBlocksAreListedWithTheirCommand(t *testing.T) {
	s := newSite(t, middleware.Config{})
	require.NoError(t, s.m.Block(t.Context(), identity.Identity{Caller: "account:o'$(x)<b>"}, time.Hour))
	assert.Contains(t, s.html(), "account:o&#39;$(x)&lt;b&gt;")
	assert.NotContains(t, s.html(), "botbudget caller", "a Go program has no such command")

	w, ctx := httptest.NewRecorder(), process.With(t.Context(), process.State{Admin: "127.0.0.1:9090"})
	s.Handler(s.m).ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	assert.Contains(t, html.UnescapeString(w.Body.String()),
		`botbudget caller unblock 'account:o'\''$(x)<b>' --admin 127.0.0.1:9090`)

	s.clock = s.clock.Add(time.Hour)
	assert.NotContains(t, s.html(), "account:o")
}

func TestAFailedReloadIsShown(t *testing.T) {
	s := newSite(t, middleware.Config{})
	require.Error(t, s.m.Reload(middleware.Config{}))
	assert.Contains(t, s.html(), "reload failed")
	require.NoError(t, s.m.Reload(middleware.Config{Mode: middleware.Shadow}))
	assert.NotContains(t, s.html(), "reload failed")
}
