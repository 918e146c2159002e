package middleware_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func TestAnAccountIsOfferedOnlyWhereItWouldHelp(t *testing.T) {
	const crosser, banned = "203.0.113.8", "203.0.113.9"
	cfg := perMinute(1)
	cfg.SignupURL = "https://example.com/signup"
	cfg.Guards = []middleware.Guard{
		{Name: "closed", When: middleware.Condition{Path: []string{"/closed"}}, Deny: true},
		{Name: "members", When: middleware.Condition{Path: []string{"/members"}, Tier: []identity.Tier{"T2"}}, Deny: true},
	}
	cfg.Routes = []middleware.Route{{
		Name: "login", Match: []string{"/login"},
		Limits: []middleware.Limit{{Name: "tries", Quota: 1, Window: time.Minute, Block: time.Hour}},
	}}
	g := newRig(t, cfg, nil)
	g.get("/", client)
	g.get("/login", crosser)
	g.get("/login", crosser)
	id, err := g.m.Caller(banned)
	require.NoError(t, err)
	require.NoError(t, g.m.Block(t.Context(), id, time.Hour))

	for _, c := range []struct {
		path, addr, title string
		offered           bool
	}{
		{"/", client, "Too many requests", true},
		{"/members", client, "This page is not available to you", true},
		{"/closed", client, "This page is not available to you", false},
		{"/login", crosser, "Blocked for a time", false},
		{"/", banned, "You are blocked", false},
	} {
		page := g.get(c.path, c.addr, "User-Agent", personsBrowser, "Accept", "text/html").Body.String()
		assert.Contains(t, page, "<h1>"+c.title+"</h1>")
		for _, body := range []string{page, g.get(c.path, c.addr).Body.String()} {
			assert.Equal(t, c.offered, strings.Contains(body, cfg.SignupURL), body)
		}
	}
}

func TestPushbackIsWithinAMinuteAndTheDeadline(t *testing.T) {
	for _, c := range []struct {
		window        time.Duration
		timeout, want string
	}{
		{time.Minute, "", "60000"}, {61 * time.Second, "", "-1"}, {24 * time.Hour, "99H", "-1"},
		{time.Minute, "2M", "60000"}, {time.Minute, "59999m", "-1"}, {time.Minute, "x", "60000"},
	} {
		g := newRig(t, anonymous(middleware.Limit{Name: "one", Quota: 1, Window: c.window}), nil)
		g.get("/", client)
		h := g.do(request("POST", "/a.B/C", client, "Content-Type", "application/grpc", "Grpc-Timeout", c.timeout)).Header()
		assert.Equal(t, c.want, h.Get("Grpc-Retry-Pushback-Ms"), c)
		assert.NotEmpty(t, h.Get("Grpc-Status-Details-Bin"))
	}
}

const appOrigin = "https://app.example"

// allowsApp lets one origin send it cookies, and PUT.
func allowsApp(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Origin") == appOrigin {
		w.Header().Set("Access-Control-Allow-Origin", appOrigin)
		w.Header().Set("Access-Control-Allow-Credentials", "true")
		w.Header().Set("Access-Control-Allow-Methods", "PUT")
	}
}

// readers returns the origin that an answer allows, and whether with credentials.
func readers(r reply) [2]string {
	return [2]string{r.Header().Get("Access-Control-Allow-Origin"), r.Header().Get("Access-Control-Allow-Credentials")}
}

func TestWithCookiesOnlyAnAllowedOriginReadsARefusal(t *testing.T) {
	cfg := anonymous(middleware.Limit{Name: "week", Quota: 1, Window: 7 * 24 * time.Hour})
	cfg.CORS.Origins = []string{"https://Listed.example:443/"}
	g := newRig(t, cfg, allowsApp)
	anyone := [2]string{"*", ""}
	g.get("/", client, "Origin", "https://other.example")
	assert.Equal(t, [2]string{}, readers(g.get("/", client)))

	got := g.get("/", client, "Origin", appOrigin)
	assert.Equal(t, anyone, readers(got))
	assert.Equal(t, "Retry-After, X-Should-Retry, Accept-Signature, RateLimit, RateLimit-Policy", got.Header().Get("Access-Control-Expose-Headers"))

	require.Equal(t, 200, g.get("/", "203.0.113.8", "Origin", appOrigin).Code)
	for _, allowed := range []string{appOrigin, origin, "https://listed.example"} {
		assert.Equal(t, [2]string{allowed, "true"}, readers(g.get("/", client, "Origin", allowed)))
	}
	for _, other := range []string{"https://other.example", "null", appOrigin + ".test"} {
		assert.Equal(t, anyone, readers(g.get("/", client, "Origin", other)))
	}
	elsewhere := request("GET", "/", client, "Origin", appOrigin)
	elsewhere.Host = "admin.example.com"
	assert.Equal(t, anyone, readers(g.do(elsewhere)))
	g.clock.Step(24 * time.Hour)
	assert.Equal(t, anyone, readers(g.get("/", client, "Origin", appOrigin)))

	cfg.CORS = middleware.CORS{Disabled: true}
	g = newRig(t, cfg, allowsApp)
	g.get("/", client, "Origin", appOrigin)
	assert.Equal(t, [2]string{}, readers(g.get("/", client, "Origin", appOrigin)))
	cfg.CORS = middleware.CORS{Origins: []string{"*"}}
	assert.ErrorContains(t, cfg.Validate(), "CORS.Origins[0]")
}

func TestAnOuterHandlersJudgementOfAnOriginStands(t *testing.T) {
	g := newRig(t, perMinute(1), nil)
	g.get("/", client)
	refuse := func(outer http.Header) http.Header {
		w := httptest.NewRecorder()
		maps.Copy(w.Header(), outer)
		g.handler.ServeHTTP(w, request("GET", "/", client, "Origin", origin))
		return w.Header()
	}
	assert.NotContains(t, refuse(http.Header{"Vary": {"Accept, origin"}}), "Access-Control-Allow-Origin")

	h := refuse(http.Header{"Access-Control-Allow-Origin": {appOrigin}, "Access-Control-Expose-Headers": {"Etag"}})
	assert.Equal(t, []string{appOrigin}, h["Access-Control-Allow-Origin"])
	assert.NotContains(t, h, "Access-Control-Allow-Credentials")
	assert.Regexp(t, `^\[Etag Retry-After`, h["Access-Control-Expose-Headers"])
}

func TestARefusedPreflightGetsOnlyConsentThatWasGiven(t *testing.T) {
	reached := 0
	cfg := middleware.Config{CORS: middleware.CORS{Origins: []string{"https://listed.example"}}}
	g := newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		reached++
		allowsApp(w, r)
	})
	ask := func(path, from, method string) reply {
		return g.do(request("OPTIONS", path, client, "Origin", from, "Access-Control-Request-Method", method))
	}
	require.Equal(t, 200, ask("/a", appOrigin, "PUT").Code)
	require.NoError(t, g.m.Block(t.Context(), g.last().Identity, 24*time.Hour))

	for from, method := range map[string]string{appOrigin: "PUT", "https://listed.example": "DELETE"} {
		got := ask("/a", from, method)
		assert.Equal(t, 204, got.Code)
		assert.Equal(t, 204, got.Status)
		assert.Equal(t, [2]string{from, "true"}, readers(got))
		assert.Equal(t, method, got.Header().Get("Access-Control-Allow-Methods"))
	}
	assert.Equal(t, 429, ask("/b", appOrigin, "PUT").Code)
	assert.Equal(t, 429, ask("/a", appOrigin, "DELETE").Code)
	assert.Equal(t, 429, ask("/a", "https://other.example", "PUT").Code)
	g.clock.Step(time.Hour)
	assert.Equal(t, 429, ask("/a", appOrigin, "PUT").Code)
	assert.Equal(t, 1, reached)
}
