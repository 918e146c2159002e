package middleware_test

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// These tests are about what the operator wrote, and that nothing a caller adds lifts it.

func daily(quota int64) []middleware.Limit {
	return []middleware.Limit{{Name: "daily", Quota: quota, Window: 24 * time.Hour}}
}

// renderer answers in whichever format the path ends in, so no answer gives a page away.
func renderer(w http.ResponseWriter, r *http.Request) {
	switch ext := path.Ext(r.URL.Path); {
	case ext == "":
		serveHTML(w, r)
	case r.Header["Range"] != nil:
		w.WriteHeader(http.StatusPartialContent)
	default:
		w.Header().Set("Content-Type", mime.TypeByExtension(ext))
		_, _ = io.WriteString(w, "made on demand")
	}
}

// withCustomer makes an account of whoever sends X-Key.
func withCustomer(cfg middleware.Config) middleware.Config {
	cfg.Account = func(r *http.Request) (middleware.Account, error) {
		return middleware.Account{ID: r.Header.Get("X-Key")}, nil
	}
	return cfg
}

func prefetchRoute() middleware.Route {
	when := &middleware.Condition{Header: map[string][]string{"Sec-Purpose": {"prefetch*"}}}
	return middleware.Route{Name: "prefetch", When: when, Limits: append(daily(50), minuteLimit(50)...), IgnoreRetries: true}
}

func TestAnAccountsLimitsCountAssets(t *testing.T) {
	for name, cfg := range map[string]middleware.Config{
		"of the tier":                  {Tiers: tiers{identity.TierAccount: {Limits: daily(3)}}},
		"of a guard":                   {Guards: []middleware.Guard{{Name: "team", Limits: daily(3)}}},
		"of a guard that names routes": {Guards: []middleware.Guard{{Name: "team", When: middleware.Condition{Route: []string{"default"}}, Limits: daily(3)}}},
	} {
		cfg.Routes = []middleware.Route{prefetchRoute()}
		g := newRig(t, withCustomer(cfg), renderer)
		assert.Equal(t, 3, g.served(5, getting("/v1/data", "X-Key", "ann")), name)
		for _, target := range []string{"/v1/chart/1.png", "/v1/tts.mp3?text=hi", "/v1/files/a.js"} {
			assert.Zero(t, g.served(5, getting(target, "X-Key", "ann")), "%s: %s", name, target)
		}
		assert.Zero(t, g.served(5, getting("/v1/report.pdf", "X-Key", "ann", "Range", "bytes=0-")), name)
		assert.Zero(t, g.served(5, getting("/v1/data", "X-Key", "ann", "Sec-Purpose", "prefetch")), name)
	}
}

func TestAssetsStillSpareReadersAndDefaults(t *testing.T) {
	cfg := withPasses(withCustomer(anonymous(daily(3)...)))
	cfg.Guards = []middleware.Guard{{Name: "pages", When: middleware.Condition{Tier: []identity.Tier{identity.TierAnonymous}}, Limits: daily(3)}}
	g := newRig(t, cfg, renderer)
	assert.Equal(t, 100, g.served(100, getting("/a.png")))
	assert.Equal(t, 100, g.served(100, getting("/a.png", "Cookie", g.mint(client)[0])))
	assert.Equal(t, 3, g.served(5, getting("/")))
	assert.Equal(t, 600, g.served(600, getting("/a.png", "X-Key", "ann")))
	assert.Equal(t, 600, g.served(600, getting("/", "X-Key", "ann")))
}

func TestALimitOnAPathCountsAssets(t *testing.T) {
	downloads := middleware.Config{Guards: []middleware.Guard{{Name: "downloads", When: *onPath("/downloads/**"), Limits: daily(3)}}}
	chart := middleware.Config{Routes: []middleware.Route{{Name: "chart", Match: []string{"/chart"}, Limits: daily(3)}}}
	assert.Equal(t, 3, newRig(t, downloads, renderer).served(100, getting("/downloads/a.zip", "Range", "bytes=0-")))
	assert.Equal(t, 3, newRig(t, downloads, renderer).served(100, getting("/downloads/a.mp4")))
	assert.Equal(t, 3, newRig(t, chart, renderer).served(100, getting("/chart.png")))
}

func TestARouteReachedByALabelDisplacesOnlyTheDefault(t *testing.T) {
	cfg := anonymous(daily(2)...)
	cfg.Routes = []middleware.Route{
		prefetchRoute(),
		{Name: "articles", Match: []string{"/articles/"}, Deny: []identity.Kind{identity.KindAICrawler}},
		{Name: "search", When: onPath("/search"), Limits: daily(5)},
		{Name: "free", Match: []string{"/free"}, Unmetered: []identity.Tier{identity.TierAnonymous}},
	}
	g := newRig(t, cfg, renderer)
	assert.Equal(t, 403, g.get("/articles/1", client, "User-Agent", gptBot, "Sec-Purpose", "prefetch").Code)
	assert.Equal(t, 5, g.served(20, getting("/search", "Sec-Purpose", "prefetch")))
	assert.Equal(t, 10, g.served(10, getting("/free", "Sec-Purpose", "prefetch")))
	assert.Equal(t, 35, g.served(60, getting("/", "Sec-Purpose", "prefetch")), "the rest of its own 50")
	assert.Equal(t, 2, g.served(5, getting("/")), "prefetching spent no click")
}

func TestALabelLiftsNothingElseOfARoute(t *testing.T) {
	cfg := middleware.Config{Routes: []middleware.Route{prefetchRoute(), {Name: "chat", Match: []string{"/chat"}, Limits: daily(30)}}}
	g := newRig(t, cfg, func(_ http.ResponseWriter, r *http.Request) { middleware.ReportCost(r.Context(), 10) })
	assert.Equal(t, 3, g.served(9, getting("/chat", "Sec-Purpose", "prefetch")), "the reported cost")

	g = newRig(t, cfg, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	assert.Equal(t, 11, g.served(25, getting("/chat", "Sec-Purpose", "prefetch")), "the retry budget")
}

func TestALimitByACallersValueAdds(t *testing.T) {
	byDevice := []middleware.Limit{{Name: "daily", Quota: 5, Window: 24 * time.Hour, By: []string{"header:X-Device"}}}
	varying := func(i int) *http.Request { return request(http.MethodGet, "/", client, "X-Device", fmt.Sprint(i)) }
	onRoute := anonymous(daily(20)...)
	onRoute.Routes = []middleware.Route{{Name: "all", Match: []string{"/"}, Limits: byDevice}}
	g := newRig(t, onRoute, nil)
	assert.Equal(t, 20, g.served(1000, varying))
	assert.Equal(t, `"daily";q=20;w=86400, "all/daily";q=5;w=86400`, g.get("/", client).Header().Get("RateLimit-Policy"))
	assert.Equal(t, 5, newRig(t, onRoute, nil).served(20, getting("/", "X-Device", "one")))

	byDevice[0].Name = "minute" // as a default's is
	byDefault := newRig(t, middleware.Config{}, nil).served(300, varying)
	assert.Equal(t, byDefault, newRig(t, anonymous(byDevice...), nil).served(300, varying))
	assert.Equal(t, 5, newRig(t, anonymous(byDevice...), nil).served(20, getting("/")))
}

func TestACostThatFitsOnlyItsOwnLimitStillLoads(t *testing.T) {
	cfg := anonymous(daily(3)...)
	tokens := []middleware.Limit{{Name: "tokens", Quota: 10_000, Window: time.Hour, By: []string{"header:X-Key"}}}
	cfg.Routes = []middleware.Route{{Name: "chat", Match: []string{"/"}, Cost: 1000, Limits: tokens}}
	assert.Equal(t, 3, newRig(t, cfg, nil).served(9, getting("/")))
}

func TestWhatIsWrittenForAnonymousCallersHoldsForVisitors(t *testing.T) {
	t2 := []identity.Tier{identity.TierAnonymous}
	visitors := &middleware.Condition{Tier: []identity.Tier{identity.TierVisitor}}
	deny := func(c middleware.Condition) middleware.Config {
		return middleware.Config{Guards: []middleware.Guard{{Name: "members", When: c, Deny: true}}}
	}
	route := func(r middleware.Route) middleware.Config {
		r.Name, r.Match = "all", []string{"/"}
		return middleware.Config{Routes: []middleware.Route{r}}
	}
	type ofTiers = map[identity.Tier]middleware.RouteTier
	blocking := []middleware.Limit{{Name: "tries", Quota: 5, Window: time.Hour, Block: time.Hour}}
	failing := []middleware.Limit{{Name: "tries", Quota: 5, Window: time.Hour, Unit: middleware.UnitFailures, Statuses: []int{200}}}
	for name, c := range map[string]struct {
		cfg  middleware.Config
		want int // of 50 requests with each of five passes
	}{
		"a denial":                     {deny(middleware.Condition{Tier: t2}), 0},
		"a denial that names visitors": {deny(middleware.Condition{Tier: t2, Not: visitors}), 250},
		"a denial of all others":       {deny(middleware.Condition{Not: &middleware.Condition{Tier: t2}}), 250},
		// Each pass has its budget, and the address has one more.
		"a tier":                      {anonymous(daily(30)...), 5*30 + 30},
		"a tier, with visitors named": {middleware.Config{Tiers: tiers{"T2": {Limits: daily(1)}, "visitor": {Limits: daily(40)}}}, 5*40 + 1},
		"a route's tier":              {route(middleware.Route{Tiers: ofTiers{"T2": {Limits: daily(2)}}}), 5*2 + 2},
		"a route's exemption":         {route(middleware.Route{Limits: daily(2), Unmetered: t2}), 250},
		"a block on a route":          {route(middleware.Route{Limits: blocking}), 5},
		"a block on the tier":         {anonymous(blocking...), 5},
		"failures on a guard":         {middleware.Config{Guards: []middleware.Guard{{Name: "logins", Limits: failing}}}, 5},
		"a block for visitors alone":  {middleware.Config{Tiers: tiers{"T2": {Limits: daily(1)}, "visitor": {Limits: blocking}}}, 5 + 1},
	} {
		g := newRig(t, withPasses(c.cfg), nil)
		passes := g.mint(client, client, client, client, client)
		assert.Equal(t, c.want, g.served(250, func(i int) *http.Request { return navigation("/", client, passes[i%5]) }), name)
	}
}

func TestNoCodingHidesAFailure(t *testing.T) {
	compressing := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.Contains(r.Header.Get("Accept-Encoding"), "br") {
			w.Header().Set("Content-Encoding", "br")
		}
		_, _ = io.WriteString(w, `{"error":"wrong"}`)
	}
	guesses := anonymous(middleware.Limit{Name: "tries", Quota: 3, Window: time.Hour, Unit: middleware.UnitFailures})
	asPage := getting("/", "Accept", "text/html,*/*", "Accept-Encoding", "br")
	assert.Equal(t, 3, newRig(t, guesses, compressing).served(30, asPage))

	asProgram := getting("/", "Accept", "application/json", "Accept-Encoding", "gzip, br")
	assert.Equal(t, 11, newRig(t, perMinute(100), compressing).served(30, asProgram))
}

func TestAValueHasOneBucketUnderAllItsNames(t *testing.T) {
	cfg := anonymous(middleware.Limit{Name: "tries", Quota: 5, Window: time.Hour, By: []string{"query:email|user[email]"}})
	g := newRig(t, cfg, nil)
	spellings := []string{"/?email=ann", "/?user[email]=ann", "/?email=ann&user[email]=ann"}
	assert.Equal(t, 5, g.served(15, func(i int) *http.Request { return request("GET", spellings[i%3], client) }))
	assert.Equal(t, 0, g.served(1, getting("/?email=decoy&user[email]=ann")))
	assert.Equal(t, 5, g.served(15, getting("/?user[email]=bob")))
}

func TestALabelledRouteOnTrialOrExemptLiftsNoWrittenLimit(t *testing.T) {
	beta := &middleware.Condition{Query: map[string][]string{"beta": {"*"}}}
	for name, r := range map[string]middleware.Route{
		"on trial": {Name: "beta", When: beta, Mode: middleware.Shadow, Limits: daily(100)},
		"exempt":   {Name: "beta", When: beta, Exempt: true},
	} {
		g := newRig(t, withCustomer(middleware.Config{Tiers: tiers{"account": {Limits: daily(3)}}, Routes: []middleware.Route{r}}), nil)
		assert.Equal(t, 3, g.served(30, getting("/?beta=1", "X-Key", "ann")), name)
	}

	onTrial := perMinute(3)
	onTrial.Routes = []middleware.Route{{Name: "beta", When: beta, Mode: middleware.Shadow, Limits: daily(100)}}
	g := newRig(t, onTrial, nil)
	assert.Equal(t, 30, g.served(30, getting("/a.png?beta=1")), "trying a route refuses no asset")
	assert.Equal(t, 3, g.served(30, getting("/?beta=1")))
}

func TestAGuardThatLeavesPathsOutCountsTheOtherAssets(t *testing.T) {
	notStatic := middleware.Condition{Not: onPath("/static/**")}
	g := newRig(t, middleware.Config{Guards: []middleware.Guard{{Name: "g", When: notStatic, Limits: daily(3)}}}, nil)
	assert.Equal(t, 3, g.served(20, getting("/downloads/a.mp4")))
	assert.Equal(t, 20, g.served(20, getting("/static/a.css")))
}

func TestATierWithOnlyAKeyedLimitHasAnAccountsDefaults(t *testing.T) {
	g := newRig(t, middleware.Config{
		Account: func(*http.Request) (middleware.Account, error) {
			return middleware.Account{ID: "ann", Tier: "pro"}, nil
		},
		Tiers: tiers{"pro": {Limits: []middleware.Limit{{Name: "user", Quota: 5, Window: time.Hour, By: []string{"header:X-User"}}}}},
	}, nil)
	assert.Equal(t, 600, g.served(700, func(i int) *http.Request { return request("GET", "/", client, "X-User", fmt.Sprint(i)) }))
}
