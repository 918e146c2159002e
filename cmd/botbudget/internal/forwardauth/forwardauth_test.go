package forwardauth

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/internal/profiles"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
	"github.com/botbudget/botbudget/retrybudget"
)

const onePerHour = "tiers: {T2: {limits: [{name: hour, quota: 1, window: 1h}]}}\n"

type rig struct {
	*Server
	clock   testenv.Clock
	log     testenv.Log
	decided atomic.Int64
}

func policy(t *testing.T, text string) middleware.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(path, []byte("mode: enforce\n"+text), 0o600))
	cfg, err := configfile.Load(path)
	require.NoError(t, err)
	cfg.Crawlers.Disabled = true
	return cfg
}

func newRig(t *testing.T, cfg middleware.Config) *rig {
	t.Helper()
	g := new(rig)
	cfg.Now, cfg.Logger = g.clock.Now, g.log.Logger()
	cfg.Observe = func(*http.Request, middleware.Decision) { g.decided.Add(1) }
	var err error
	g.Server, err = New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// question is a proxy's on loopback. fields has names and values in turn.
func question(method, uri string, fields ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = "127.0.0.1:5000"
	r.Header = http.Header{methodField: {method}, hostField: {"example.com"}, uriField: {uri}, forField: {"192.0.2.1"}}
	for i := 0; i < len(fields); i += 2 {
		r.Header.Set(fields[i], fields[i+1])
	}
	return r
}

func (g *rig) ask(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	g.ServeHTTP(w, r)
	return w
}

func TestAdmitsThenRefuses(t *testing.T) {
	g := newRig(t, policy(t, onePerHour+"client_ip_header: CF-Connecting-IP\n"))
	w := g.ask(question("GET", "/", "Cf-Connecting-Ip", "192.0.2.9"))
	assert.Equal(t, 200, w.Code)
	assert.Equal(t, "T2", w.Header().Get("Botbudget-Tier"))
	assert.Equal(t, "ip:192.0.2.1", w.Header().Get("Botbudget-Caller"))
	assert.Contains(t, w.Header().Get("Ratelimit"), `"hour";r=0`)

	for _, contentType := range []string{"", "application/grpc", "application/grpc-web+proto", "application/connect+json"} {
		w = g.ask(question("POST", "/pkg.Service/Method", "Content-Type", contentType))
		assert.Equal(t, 429, w.Code, contentType)
		assert.NotEmpty(t, w.Header().Get("Retry-After"))
		assert.NotContains(t, w.Header(), "Botbudget-Tier")
	}
}

func TestOnlyTrustedProxiesMayAsk(t *testing.T) {
	g := newRig(t, policy(t, ""))
	assert.Equal(t, 1, g.log.Count("trusted_proxies is empty"))
	remote := question("GET", "/")
	remote.RemoteAddr = "10.0.0.1:5000"
	w := g.ask(remote)
	assert.Equal(t, 403, w.Code)
	assert.Contains(t, w.Body.String(), "trusted_proxies")
	assert.Zero(t, g.decided.Load())

	assert.Zero(t, g.log.Count("lacks 127.0.0.1"))
	require.NoError(t, g.Reload(policy(t, "trusted_proxies: [10.0.0.0/8]\n")))
	assert.Equal(t, 1, g.log.Count("lacks 127.0.0.1"))
	assert.Equal(t, 200, g.ask(remote).Code)
	assert.Equal(t, 403, g.ask(question("GET", "/")).Code)
}

func TestABadDescriptionIsNamed(t *testing.T) {
	g := newRig(t, policy(t, ""))
	for name, cases := range map[string][][]string{
		methodField: {nil, {"GET", "POST"}, {"GET, POST"}},
		hostField:   {nil, {"a", "b"}, {"a,b"}, {"a/b"}},
		uriField:    {nil, {"/", "/a"}, {"a"}, {"/%zz"}, {"http://example.com/"}},
		protoField:  {{"ftp"}, {"http", "https"}},
		forField:    {nil, {"unix:"}, {"192.0.2.1,"}, {"192.0.2.1", "unknown"}},
	} {
		for _, values := range cases {
			r := question("GET", "/")
			r.Header[name] = values
			w := g.ask(r)
			assert.Equal(t, 400, w.Code, "%s %q", name, values)
			assert.Contains(t, w.Body.String(), name)
			assert.NotContains(t, w.Header(), "Botbudget-Tier")
		}
	}
	assert.Zero(t, g.decided.Load())
}

func TestWhatNeedsBodiesOrAnswersRefusesNobody(t *testing.T) {
	cfg := policy(t, `
mcp_paths: [/mcp]
capacity: {in_flight: 1}
tiers:
  T2: {in_flight: 1, retry_ratio: 0, cache: {ignore_no_cache: true}, limits: [{name: hour, quota: 200, window: 1h}]}
  own: {limits: [{name: bad, quota: 1, window: 1h, unit: failures}]}
routes:
  - {name: tool, when: {operation: ["tools/call:*"]}, cost: 5}
  - {name: reset, match: [POST /reset], hit_cost: 0, cache: {s_maxage: 1m}, limits: [{name: mails, quota: 1, window: 1h, by: "json:email"}]}
guards:
  - {name: logins, when: {path: [/login]}, limits: [{name: tries, quota: 1, window: 1h, unit: failures, statuses: [200]}]}
  - {name: tools-only, when: {path: [/mcp], not: {route: [tool]}}, deny: true}
  - {name: pings, when: {path: [/mcp], not: {operation: [ping]}}, deny: true}
  - {name: closed, when: {path: [/closed], route: [tool, default]}, deny: true}
`)
	g := newRig(t, cfg)
	require.NoError(t, g.Reload(cfg))
	for _, setting := range []string{
		"mcp_paths", "capacity", "tiers.T2.in_flight", "tiers.T2.retry_ratio", "tiers.T2.cache", "tiers.own.limits[bad]", "routes[tool]",
		"routes[reset].hit_cost", "routes[reset].cache", "routes[reset].limits[mails]", "guards[logins].limits[tries]", "guards[tools-only]", "guards[pings]",
	} {
		assert.Equal(t, 2, g.log.Count(setting+" is ignored"), setting)
	}
	assert.Equal(t, 2, g.log.Count("guards[logins] has no limits left, and protects nothing"))
	for _, path := range []string{"/mcp", "/reset", "/login"} {
		for range 40 {
			require.Equal(t, 200, g.ask(question("POST", path, "X-Stainless-Retry-Count", "1")).Code, path)
		}
	}
	assert.Equal(t, 403, g.ask(question("GET", "/closed")).Code)
}

func TestRangesAndPreflightsAreNotPages(t *testing.T) {
	g := newRig(t, policy(t, onePerHour))
	for i := range 30 {
		require.Equal(t, 200, g.ask(question("GET", "/manual.pdf", "Range", "bytes="+strconv.Itoa(i)+"-99")).Code)
		require.Equal(t, 200, g.ask(question("OPTIONS", "/api", "Origin", "https://a.example", "Access-Control-Request-Method", "PUT")).Code)
	}
	assert.Equal(t, 200, g.ask(question("GET", "/")).Code)
}

func TestAPostHasAnUnknownBody(t *testing.T) {
	r, err := described(question("POST", "/", "Content-Length", "0"))
	require.NoError(t, err)
	_, repeatable := retrybudget.IdempotencyKey(r)
	assert.False(t, repeatable)
}

func TestAParcelIsBoundedAndNeverAdmits(t *testing.T) {
	for _, parcel := range []string{"", "!", (&refusal{Status: 200}).pack()} {
		assert.Equal(t, 400, unpack(parcel).Status)
	}
	w := httptest.NewRecorder()
	(&refusal{429, http.Header{"Retry-After": {"7"}}, []byte(strings.Repeat("x", maxParcel))}).sendPacked(w)
	assert.Less(t, len(w.Header().Get(parcelField)), maxParcel)
	short := unpack(w.Header().Get(parcelField))
	assert.Equal(t, 429, short.Status)
	assert.Equal(t, "7", short.Fields.Get("Retry-After"))
}

func TestEveryDecisionHasARequestID(t *testing.T) {
	var ids []string
	cfg := policy(t, onePerHour)
	cfg.Logger = new(testenv.Log).Logger()
	cfg.Observe = func(r *http.Request, _ middleware.Decision) { ids = append(ids, decisionlog.RequestID(r)) }
	s, err := New(cfg)
	require.NoError(t, err)
	defer s.Close()
	for _, r := range []*http.Request{question("GET", "/"), question("GET", "/"), question("GET", "/", "X-Request-Id", "from-the-proxy")} {
		s.ServeHTTP(httptest.NewRecorder(), r)
	}
	require.Len(t, ids, 3)
	assert.NotContains(t, ids, "")
	assert.NotEqual(t, ids[0], ids[1])
	assert.Equal(t, "from-the-proxy", ids[2])
}

func TestProfilesStillLimitLoginForms(t *testing.T) {
	for profile, paths := range map[string][]string{
		"website": {"/login", "/wp-login.php", "//xmlrpc.php"}, "api": {"/api/login"}, "forge": {"/user/login", "/users/sign_in"},
	} {
		text, err := profiles.Policy(profile)
		require.NoError(t, err)
		g := newRig(t, policy(t, strings.Replace(text, "\nmode: shadow\n", "\n", 1)))
		for _, path := range paths {
			served := 0
			for range 150 {
				if g.ask(question("POST", path)).Code == http.StatusOK {
					served++
				}
			}
			assert.Contains(t, []int{30, 100}, served, "%s: %s", profile, path)
		}
	}
}
