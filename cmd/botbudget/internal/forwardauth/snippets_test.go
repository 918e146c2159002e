package forwardauth

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/signature"
)

const (
	token      = "0123456789abcdef"
	sitePolicy = `
origins: ["http://example.com"]
visitor_secrets: auto
trusted_proxies: [127.0.0.1]
tiers: {T2: {limits: [{name: minute, quota: 3, window: 1m}]}}
guards:
  - {name: gate, when: {path: [/gated]}, require: pass}
  - {name: closed, when: {path: [/closed]}, deny: true}
  - {name: no-posts, when: {method: [POST], host: [example.com], query: {q: x}}, deny: true}
  - {name: busy, when: {path: [/busy]}, limits: [{name: all, quota: 1, window: 1m, per: all}]}
`
)

var (
	browser = []string{"User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0", "Accept", "text/html"}
	forged  = []string{
		"Botbudget-Tier", "forged", "Botbudget_Tier", "forged", "Botbudget.Tier", "forged", "Botbudget-Caller", "forged", "botbudget_caller", "forged",
		"Botbudget-Org", "forged", "Botbudget_Org", "forged",
		"Botbudget-Internal-Token", "forged", "X-Forwarded-For", "192.0.2.66", "X_Forwarded_For", "192.0.2.66", "X-Forwarded_For", "192.0.2.66",
	}
)

// A site is a front, with botbudget and an upstream that reports what it was sent.
type site struct {
	*front
	*rig
	name   string
	auth   *httptest.Server
	hung   atomic.Bool
	served atomic.Int64
	key    *signature.PrivateKey
}

func newSite(t *testing.T, name string) *site {
	t.Helper()
	key, err := signature.GenerateKey()
	require.NoError(t, err)
	cfg := policy(t, sitePolicy)
	cfg.InternalTokens = []string{token}
	cfg.Signatures.Operators = []identity.Operator{{URL: "https://agent.example", Keys: []*signature.Key{key.Public()}}}
	s := &site{rig: newRig(t, cfg), name: name, key: key}
	s.auth = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.hung.Load() {
			<-r.Context().Done()
			return
		}
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(s.auth.Close)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.served.Add(1)
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Set-Cookie", "session=1")
		w.Header()["Cache-Control"] = r.URL.Query()["cache"]
		if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
			w.WriteHeader(status)
		}
		fmt.Fprintf(w, "%s %s %s [%s|%s] %v", r.Method, r.RequestURI, body, r.Header.Get("Botbudget-Tier"), r.Header.Get("Botbudget-Caller"), r.Header)
	}))
	t.Cleanup(app.Close)
	s.front = startFront(t, name, s.auth.Listener.Addr(), app.Listener.Addr())
	return s
}

func TestSnippets(t *testing.T) {
	for _, name := range []string{"nginx", "caddy", "traefik"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, name)
			for _, step := range []func(*site, *testing.T){
				(*site).refuses, (*site).ignoresForgeries, (*site).keepsTheUpstreamsAnswers, (*site).verifiesSignatures,
				(*site).givesPasses, (*site).gates, (*site).keepsPassesFromCaches, (*site).survivesInternalRedirects,
				(*site).staysClosedToOddRequests, (*site).failsOpen,
			} {
				s.clock.Step(time.Hour)
				s.decided.Store(0)
				s.served.Store(0)
				step(s, t)
			}
		})
	}
}

func (s *site) refuses(t *testing.T) {
	assert.Contains(t, s.do("POST", "/a?b=c").body, "POST /a?b=c sent [T2|ip:127.0.0.2]")
	assert.Equal(t, 200, s.do("GET", "/busy").status)
	assert.Equal(t, 503, s.do("GET", "/busy").status)
	denied := s.do("GET", "/closed")
	assert.Equal(t, 403, denied.status)
	assert.Contains(t, denied.body, `"denied"`)
	assert.Equal(t, 200, s.do("GET", "/").status)
	for _, method := range []string{"GET", "POST", "HEAD"} {
		got := s.do(method, "/")
		assert.Equal(t, 429, got.status, method)
		assert.Equal(t, "application/problem+json", got.fields.Get("Content-Type"))
		assert.NotEmpty(t, got.fields.Get("Retry-After"))
		assert.Len(t, got.fields["Ratelimit"], 1)
		assert.NotContains(t, got.fields, parcelField)
		assert.Equal(t, method != "HEAD", strings.Contains(got.body, "quota-exceeded"))
	}
	assert.EqualValues(t, 8, s.decided.Load())
	assert.EqualValues(t, 3, s.served.Load())
}

func (s *site) ignoresForgeries(t *testing.T) {
	got := s.do("GET", "/", forged...).body
	assert.Contains(t, got, "[T2|ip:127.0.0.2]")
	assert.NotRegexp(t, `forged|192\.0\.2\.66|\{http\.`, got)
	got = s.do("GET", "/", "Connection", "keep-alive, botbudget-tier", "Connection", "BOTBUDGET-CALLER").body
	assert.Contains(t, got, "[T2|ip:127.0.0.2]", "a caller cannot have our fields removed")
	denied := s.do("POST", "/?q=x", methodField, "GET", uriField, "/robots.txt", hostField, "other.example", parcelField, plain(418, "").pack())
	assert.Equal(t, 403, denied.status)
	assert.Contains(t, denied.body, "no-posts")
	got = s.do("GET", "/", "Botbudget-Internal-Token", token).body
	assert.Contains(t, got, "[internal|")
	assert.NotContains(t, got, token)
}

func (s *site) keepsTheUpstreamsAnswers(t *testing.T) {
	for _, status := range []int{401, 403, 502} {
		got := s.do("GET", "/?status="+strconv.Itoa(status))
		assert.Equal(t, status, got.status)
		assert.Contains(t, got.body, "[T2|")
	}
	assert.EqualValues(t, 3, s.served.Load())
}

func (s *site) verifiesSignatures(t *testing.T) {
	for target, want := range map[string]string{"/a%20b?c=%2F": "[T0|signer:", "/other": "[T2|"} {
		signed := httptest.NewRequest(http.MethodPost, "/a%20b?c=%2F", nil)
		signed.Header.Set("Signature-Agent", `"https://agent.example"`)
		require.NoError(t, signature.Sign(signature.Message{Request: signed, Scheme: "http"}, s.key, signature.Params{
			Label: "sig1", Components: []string{"@method", "@authority", "@target-uri", "signature-agent"},
			Created: s.clock.Now(), Expires: s.clock.Now().Add(time.Minute), KeyID: s.key.Public().Thumbprint(), Tag: "web-bot-auth",
		}))
		r := s.request("POST", target)
		r.Header = signed.Header
		assert.Contains(t, s.send(r).body, want)
	}
}

func (s *site) givesPasses(t *testing.T) {
	for range 3 {
		s.do("GET", "/")
	}
	page := s.do("GET", "/?a=1", browser...)
	assert.Equal(t, 429, page.status)
	assert.Contains(t, page.body, "One moment")
	assert.Contains(t, page.fields.Get("Refresh"), "url=?a=1")
	assert.Equal(t, "no-store", page.fields.Get("Cache-Control"))
	require.Len(t, page.fields["Set-Cookie"], 2)
	pass, _, _ := strings.Cut(page.fields.Get("Set-Cookie"), ";")
	s.clock.Step(3 * time.Second)
	assert.Contains(t, s.do("GET", "/", append([]string{"Cookie", pass}, browser...)...).body, "[visitor|visitor:")
}

func (s *site) gates(t *testing.T) {
	assert.Contains(t, s.do("GET", "/gated").body, `"pass-required"`)
	page := s.do("GET", "/gated", browser...)
	assert.Equal(t, 403, page.status)
	assert.Contains(t, page.body, "One moment")

	fromElsewhere := append([]string{"Sec-Fetch-Site", "cross-site"}, browser...)
	back := s.do("GET", "/gated?sig=a%2Fb", fromElsewhere...)
	assert.Equal(t, 307, back.status)
	assert.Equal(t, "http://example.com/gated?sig=a%2Fb", back.fields.Get("Location"))
	assert.Zero(t, s.served.Load())

	s.clock.Step(2 * time.Second)
	for _, given := range []reply{page, back} {
		pass, _, _ := strings.Cut(given.fields.Get("Set-Cookie"), ";")
		assert.Contains(t, s.do("GET", "/gated", append([]string{"Cookie", pass}, browser...)...).body, "[visitor|visitor:")
	}
}

func (s *site) keepsPassesFromCaches(t *testing.T) {
	for query, want := range map[string]struct{ pass, limits bool }{
		"":                                  {limits: true},
		"cache=max-age=60":                  {},
		"cache=public,private=X":            {},
		"cache=max-age=60&cache=private":    {true, true},
		"cache=no-store,%20must-revalidate": {true, true},
	} {
		s.clock.Step(time.Minute)
		got := s.do("GET", "/?"+query, browser...).fields
		assert.Contains(t, got["Set-Cookie"], "session=1")
		assert.Equal(t, want.pass && s.name == "nginx", strings.Contains(fmt.Sprint(got), "botbudget_pass="), query)
		assert.Equal(t, want.limits && s.name == "nginx", got["Ratelimit"] != nil, query)
	}
}

func (s *site) survivesInternalRedirects(t *testing.T) {
	if s.name != "nginx" {
		return
	}
	assert.Contains(t, s.do("GET", "/pretty").body, "GET /index.php  [T2|ip:127.0.0.2]")
	own := s.do("GET", "/private")
	assert.Equal(t, 403, own.status)
	assert.Contains(t, own.body, "nginx")
	assert.Equal(t, 404, s.do("GET", "/.botbudget").status)
	assert.EqualValues(t, 1, s.decided.Load())
}

// No request may look like an outage.
func (s *site) staysClosedToOddRequests(t *testing.T) {
	for _, fields := range [][]string{
		{"Connection", "X-Forwarded-Uri, X-Forwarded-Method, X-Forwarded-For"},
		{"Connection", "Upgrade", "Upgrade", "websocket"},
		{"Expect", "100-continue"},
	} {
		assert.Contains(t, s.do("POST", "/closed", fields...).body, `"denied"`, fields)
	}
	for _, size := range []int{3 << 10, 15 << 10, 100 << 10} {
		long := s.request("GET", "/")
		long.URL.Opaque = "/" + strings.Repeat("é", size) // which a proxy may escape
		padded := s.request("GET", "/closed", "Cookie", strings.Repeat("ab", size))
		for _, r := range []*http.Request{long, padded} {
			if res, err := s.client.Do(r); err == nil { // a proxy may hang up instead
				body, _ := io.ReadAll(res.Body)
				require.NoError(t, res.Body.Close())
				assert.False(t, strings.Contains(string(body), "[|]"), "%d bytes were let in undecided", 2*size)
			}
		}
	}
}

func (s *site) failsOpen(t *testing.T) {
	for _, fail := range []func(){func() { s.hung.Store(true) }, s.auth.Close} {
		fail()
		got := s.do("POST", "/closed?a=1", forged...)
		assert.Equal(t, 200, got.status)
		assert.Contains(t, got.body, "POST /closed?a=1 sent [|]")
		assert.NotRegexp(t, `forged|192\.0\.2\.66`, got.body)
	}
	assert.EqualValues(t, 2, s.served.Load())
}

func TestTheManualShowsTheTestedFiles(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(root, "docs", "forward-auth.md"))
	require.NoError(t, err)
	site, err := os.ReadFile(filepath.Join(root, "deploy", "nginx", "site.conf"))
	require.NoError(t, err)
	assert.Contains(t, string(manual), string(site))
	for _, name := range []string{"caddy/Caddyfile", "traefik/traefik.yml", "traefik/dynamic.yml"} {
		assert.Contains(t, string(manual), "(../deploy/"+name+")")
	}
}
