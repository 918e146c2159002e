package middleware_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
)

func withPasses(cfg middleware.Config) middleware.Config {
	cfg.VisitorSecrets = []string{strings.Repeat("s", 32)}
	return cfg
}

func serveHTML(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "<!doctype html><p>A page")
}

// navigation is a browser's request for a page.
func navigation(target, addr, cookie string) *http.Request {
	r := request("GET", target, addr, "Accept", "text/html,*/*;q=0.8", "Sec-Fetch-Mode", "navigate", "Accept-Language", "en",
		"User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0")
	if cookie != "" {
		r.Header.Set("Cookie", cookie)
	}
	return r
}

func passIn(h http.Header) string {
	cookie, _, _ := strings.Cut(h.Get("Set-Cookie"), ";")
	return cookie
}

// mint returns a pass for each address, from a replica, once they count.
func (g *rig) mint(addrs ...string) (passes []string) {
	replica := newRig(g.t, withPasses(middleware.Config{}), serveHTML)
	for _, addr := range addrs {
		passes = append(passes, passIn(replica.do(navigation("/", addr, "")).Header()))
	}
	require.NotContains(g.t, passes, "")
	g.clock.Step(2 * time.Second)
	return passes
}

func TestAPassIsSetOnlyOnHTMLThatNoSharedCacheMayStore(t *testing.T) {
	for field, want := range map[[2]string]bool{
		{"X", "y"}: true, {"Cache-Control", "no-cache"}: true, {"Cache-Control", "private, max-age=60"}: true,
		{"Cache-Control", "max-age=60"}: false, {"Cache-Control", "public"}: false, {"Cdn-Cache-Control", "max-age=60"}: false,
		{"Expires", "Fri, 01 Jan 2100 00:00:00 GMT"}: false, {"Content-Type", "application/json"}: false,
	} {
		g := newRig(t, withPasses(middleware.Config{}), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(field[0], field[1])
			serveHTML(w, r)
		})
		h := g.do(navigation("/", client, "")).Header()
		require.Equal(t, want, passIn(h) != "", field)
		require.Equal(t, want, strings.Contains(h.Get("Cache-Control"), "private"), field)
		require.Empty(t, passIn(g.get("/", client, "User-Agent", "curl/8").Header()))
	}
}

func TestOurCookiesStopAtTheMiddleware(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RequestURI+" "+r.Header.Get("Cookie"))
	}))
	defer upstream.Close()
	target, _ := url.Parse(upstream.URL)
	g := newRig(t, withPasses(middleware.Config{}), httputil.NewSingleHostReverseProxy(target).ServeHTTP)
	r := navigation("/p?a=1", client, "a=b; botbudget_from=x; "+g.mint(client)[0])
	before := r.Clone(r.Context())
	got := g.do(r)
	require.Equal(t, identity.TierVisitor, got.Identity.Tier)
	require.Equal(t, "/p?a=1 a=b", got.Body.String())
	require.Equal(t, before.Header, r.Header)
	require.Equal(t, before.URL, r.URL)
}

func TestAnAddressBlockHoldsAVisitor(t *testing.T) {
	g := newRig(t, withPasses(middleware.Config{}), nil)
	id, err := g.m.Caller(client)
	require.NoError(t, err)
	require.NoError(t, g.m.Block(t.Context(), id, time.Hour))
	for _, cookie := range []string{"", g.mint(client)[0]} {
		got := g.do(navigation("/", client, cookie))
		require.Equal(t, middleware.ReasonBlocked, got.Reason)
		require.Empty(t, got.Header().Get("Refresh"))
	}
}

func TestAGuardOnAnAddressCallerHoldsAVisitor(t *testing.T) {
	deny := middleware.Guard{Name: "g", Deny: true, When: middleware.Condition{Caller: []string{"ip:" + client}}}
	g := newRig(t, withPasses(middleware.Config{Guards: []middleware.Guard{deny}}), nil)
	require.Equal(t, http.StatusForbidden, g.do(navigation("/", client, g.mint(client)[0])).Code)
}

func TestWithoutPassesVisitorIsAnOrdinaryName(t *testing.T) {
	g := newRig(t, middleware.Config{
		Tiers: tiers{"visitor": {Limits: hourly(2000)}},
		Resolvers: []middleware.Resolver{{Name: "visitor", Resolver: identity.ResolverFunc(func(context.Context, identity.Request) (identity.Identity, error) {
			return identity.Identity{Tier: "visitor", Subject: "one"}, nil
		})}},
		Capacity: middleware.Capacity{InFlight: 1},
	}, serveHTML)
	got := g.do(navigation("/", "2001:db8::1", ""))
	require.Equal(t, "visitor:one", got.Identity.Caller)
	require.Equal(t, `"hour";q=2000;w=3600`, got.Header().Get("RateLimit-Policy"))
	require.Equal(t, middleware.PriorityAccount, got.Priority)
	require.Empty(t, passIn(got.Header()))
}

// follow reloads as a browser does, and returns the last answer and how many there were.
func (g *rig) follow(keepsCookies bool) (got reply, loads int) {
	return g.followFrom(navigation("/", client, ""), keepsCookies, 2*time.Second)
}

func (g *rig) followFrom(r *http.Request, keepsCookies bool, pause time.Duration) (got reply, loads int) {
	jar := map[string]string{}
	for loads < 20 {
		got = g.do(r)
		loads++
		for _, set := range got.Header()["Set-Cookie"] {
			if cookie, err := http.ParseSetCookie(set); err == nil && keepsCookies {
				jar[cookie.Name] = cookie.Value
			}
		}
		r = r.Clone(r.Context())
		r.Header.Del("Cookie")
		for name, value := range jar {
			r.AddCookie(&http.Cookie{Name: name, Value: value})
		}
		if got.Code == http.StatusTemporaryRedirect {
			continue
		}
		if got.Header().Get("Refresh") == "" {
			break
		}
		r.Header.Set("Referer", "https://"+r.Host+r.URL.RequestURI())
		r.Header.Set("Sec-Fetch-Site", "same-origin")
		g.clock.Step(pause)
	}
	return got, loads
}

func TestThePageReloadsOnlyIfAPassWouldHelp(t *testing.T) {
	t2, visitors := []identity.Tier{"T2"}, &middleware.Condition{Tier: []identity.Tier{"visitor"}}
	all := []middleware.Limit{{Name: "all", Quota: 1, Window: time.Hour, Per: middleware.PerAll}}
	byAddr := []middleware.Limit{{Name: "addr", Quota: 1, Window: time.Hour, By: []string{"addr"}}}
	for name, c := range map[string]struct {
		cfg   middleware.Config
		helps bool
	}{
		"the address's":   {anonymous(hourly(1)...), true},
		"a tier's":        {anonymous(all...), true},
		"a route's":       {middleware.Config{Routes: []middleware.Route{{Name: "r", Match: []string{"/"}, Limits: all}}}, true},
		"T2 denied":       {middleware.Config{Guards: []middleware.Guard{{Name: "g", Deny: true, When: middleware.Condition{Tier: t2}}}}, false},
		"T2 alone denied": {middleware.Config{Guards: []middleware.Guard{{Name: "g", Deny: true, When: middleware.Condition{Tier: t2, Not: visitors}}}}, true},
		"failures":        {anonymous(middleware.Limit{Name: "tries", Quota: 1, Window: time.Hour, Unit: middleware.UnitFailures, Statuses: []int{200}}), false},
		"everyone's":      {middleware.Config{Guards: []middleware.Guard{{Name: "g", When: everyPath, Limits: all}}}, false},
		"keyed":           {middleware.Config{Guards: []middleware.Guard{{Name: "g", When: everyPath, Limits: byAddr}}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, withPasses(c.cfg), serveHTML)
			g.get("/", client)
			got, loads := g.follow(true)
			require.Equal(t, c.helps, got.Code == http.StatusOK)
			require.Equal(t, c.helps, loads == 2)
			got, loads = g.follow(false)
			require.LessOrEqual(t, loads, 2)
			require.Equal(t, c.helps, strings.Contains(got.Body.String(), "allow cookies"))
		})
	}
}

func TestAPassThatNeverCountsDoesNotReloadWithoutEnd(t *testing.T) {
	g := newRig(t, withPasses(anonymous(hourly(1)...)), serveHTML)
	g.get("/", client)
	_, loads := g.followFrom(navigation("/", client, ""), true, 0)
	require.Equal(t, 4, loads)
}

func TestNestedMiddlewaresShareOneVisit(t *testing.T) {
	inner := newRig(t, withPasses(anonymous(hourly(1)...)), serveHTML)
	g := newRig(t, withPasses(middleware.Config{}), inner.handler.ServeHTTP)
	g.get("/", client)
	for keepsCookies, want := range map[bool]int{true: 200, false: 429} {
		got, loads := g.follow(keepsCookies)
		require.Equal(t, []int{want, 2}, []int{got.Code, loads})
	}
}

func TestThePageIsForPeopleAndNeverReloadsAPost(t *testing.T) {
	cfg := withPasses(anonymous(hourly(1)...))
	g := newRig(t, cfg, serveHTML)
	g.get("/", client)
	post, fetch := navigation("/", client, ""), navigation("/", client, "")
	post.Method = http.MethodPost
	fetch.Header.Set("Sec-Fetch-Mode", "cors")
	page, json := g.do(post), g.do(fetch)
	require.Contains(t, page.Body.String(), "was not saved")
	require.Empty(t, page.Header().Get("Refresh"))
	require.Contains(t, page.Header().Get("Cache-Control"), "no-store")
	require.Equal(t, page.Code, json.problem(t).Status)
	require.Equal(t, json.Header().Get("Retry-After"), page.Header().Get("Retry-After"))
	require.Equal(t, problem.MediaType, g.get("/", client, "Accept", "text/html", "User-Agent", "curl/8").Header().Get("Content-Type"))

	cfg.RefusalBody = func(*http.Request, problem.Details) (string, []byte) { return "text/plain", []byte("no") }
	g = newRig(t, cfg, serveHTML)
	g.get("/", client)
	require.Equal(t, "no", g.do(navigation("/", client, "")).Body.String())
}
