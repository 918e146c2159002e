package middleware_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// sets is a handler that answers with one header line.
func sets(line string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if name, value, ok := strings.Cut(line, ": "); ok {
			w.Header().Set(name, value)
		}
	}
}

func TestHitsAndMisses(t *testing.T) {
	for line, want := range map[string]middleware.CacheResult{
		"Cache-Status: edge; fwd=uri-miss, shield; hit; ttl=3": "hit",
		`Cache-Status: "hit"; fwd=stale`:                       "miss",
		"X-Cache: MISS, HIT":                                   "hit",
		"X-Cache: Hit from cloudfront":                         "hit",
		"X-Cache: RefreshHit from cloudfront":                  "miss",
		"X-Cache: MISS from white-cache":                       "miss",
		"X-Cache-Status: STALE":                                "hit",
		"Age: 12":                                              "hit",
		"Age: 0":                                               "miss",
		"Age: old":                                             "",
		"":                                                     "",
	} {
		g := newRig(t, middleware.Config{Routes: []middleware.Route{{Name: "all", Match: []string{"/"}, Cost: 10, HitCost: new(int64(2))}}}, sets(line))
		got := g.get("/", client)
		assert.Equal(t, want, got.Cache, line)
		assert.Equal(t, want == middleware.CacheHit, got.Cost == 2, line)
	}
}

func TestTierCannotBustTheCache(t *testing.T) {
	var seen *http.Request
	g := newRig(t, middleware.Config{Account: apiKeys, Tiers: tiers{"T2": {Cache: middleware.CachePolicy{
		IgnoreNoCache: true, DropQueryParams: []string{"_", "utm_*"}, MaxStale: time.Minute,
	}}}}, func(_ http.ResponseWriter, r *http.Request) { seen = r })
	const target = "/p?b=%7e&%5F=123&utm_source=x&a"
	busting := []string{"Cache-Control", "No-Cache, max-age=0, no-transform", "Pragma", "no-cache"}

	r := request("GET", target, client, busting...)
	g.do(r)
	assert.Equal(t, "/p?b=%7e&a", seen.RequestURI)
	assert.Equal(t, "no-transform, max-stale=60", seen.Header.Get("Cache-Control"))
	assert.Empty(t, seen.Header.Get("Pragma"))
	assert.Equal(t, target, r.URL.RequestURI(), "outer handlers keep the request as sent")

	for _, r := range []*http.Request{request("POST", target, client, busting...), request("GET", target, client, append(busting, "X-Api-Key", "key-a")...)} {
		g.do(r)
		assert.Equal(t, target, seen.RequestURI)
		assert.Equal(t, "no-cache", seen.Header.Get("Pragma"))
	}
}

func TestDefaultCacheControl(t *testing.T) {
	cfg := middleware.Config{Routes: []middleware.Route{{
		Name: "pages", Match: []string{"/"}, Cache: middleware.CacheDefaults{SMaxAge: time.Minute},
		Tiers: map[identity.Tier]middleware.RouteTier{"T2": {Cache: middleware.CacheDefaults{StaleWhileRevalidate: time.Hour}}},
	}}}
	got := newRig(t, cfg, nil).get("/", client).Header()
	assert.Equal(t, http.Header{"Cache-Control": {"s-maxage=60, stale-while-revalidate=3600"}}, got)

	for name, got := range map[string]reply{
		"POST":            newRig(t, cfg, nil).do(request("POST", "/", client)),
		"cookie":          newRig(t, cfg, nil).get("/", client, "Cookie", "a=b"),
		"authorization":   newRig(t, cfg, func(_ http.ResponseWriter, r *http.Request) { r.Header.Del("Authorization") }).get("/", client, "Authorization", "x"),
		"sets a cookie":   newRig(t, cfg, sets("Set-Cookie: a=b")).get("/", client),
		"its own":         newRig(t, cfg, sets("Cache-Control: no-store")).get("/", client),
		"error body":      newRig(t, cfg, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"error":"x"}`) }).get("/", client),
		"failed resolver": newRig(t, middleware.Config{Routes: cfg.Routes, Resolvers: []middleware.Resolver{{Name: "own", Resolver: byHeader("Own", "T0")}}}, nil).get("/", client, "Own", "fail"),
		"not found":       newRig(t, cfg, http.NotFound).get("/", client),
	} {
		assert.NotContains(t, got.Header().Get("Cache-Control"), "s-maxage", name)
	}
}
