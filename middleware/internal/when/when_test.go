package when

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/route"
)

var (
	names  = Names{Tiers: []identity.Tier{"T0", "T2"}, Routes: []string{"a", "b"}, HasNetworks: true, HasOperations: true}
	caller = identity.Identity{Tier: "T2", Kind: identity.KindBrowser, Caller: "account:trial-1", Addr: netip.MustParseAddr("::ffff:192.0.2.1")}
)

func list(s ...string) []string { return s }
func path(s ...string) Spec     { return Spec{Path: s} }
func query(name string, s ...string) Spec {
	return Spec{Query: map[string][]string{name: s}}
}

func header(name string, s ...string) Spec {
	return Spec{Header: map[string][]string{name: s}}
}

func addr(prefixes ...string) (s Spec) {
	for _, p := range prefixes {
		s.Addr = append(s.Addr, netip.MustParsePrefix(p))
	}
	return s
}

func compiled(t testing.TB, s Spec) *Condition {
	t.Helper()
	var faults fault.List
	c := Compile(&faults, nil, s, names)
	require.NoError(t, faults.Err())
	return c
}

// request takes "METHOD TARGET" and then headers, one to a line.
func request(text string) *Request {
	lines := strings.Split(text, "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	r := &Request{HTTP: httptest.NewRequest(method, target, nil), Target: new(route.Target), Identity: &caller, Route: "a"}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		r.HTTP.Header.Add(name, value)
	}
	*r.Target = route.TargetOf(r.HTTP)
	return r
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		spec           Spec
		yes, maybe, no []string
	}{
		{path("/login"), list("GET /login", "GET /login/", "GET /%6cogin"), list("GET /LOGIN", "GET //login", "GET /login.json", "GET /login;a%2Fb"), list("GET /logins", "GET /login/a")},
		{path("/a.php"), list("GET /a.php", "GET /a.php/"), list("GET /a.php/x", "GET /A.PHP/x/y.php/z", "GET /a.php%2Fx", "GET /b/../a.php/x"), list("GET /a.phpx/y", "GET /b.php/a.php")},
		{path("/a.git"), list("GET /a.git"), list("GET /A.git"), list("GET /a.git/info/refs")},
		{path("/a/**"), list("GET /a", "GET /a/", "GET /a/b/c;d"), list("GET /a/../b", "GET /a/%252e%252e/b"), list("GET /ab", "GET /a.json")},
		{path("/v1/*/run"), list("GET /v1/a/run"), list("GET /v1/a%2Fb/run", "GET /v1/a%2fb/run;x", "GET /v1/a%5Cb/run.json"), list("GET /v1/a/b/run")},
		{Spec{Method: list("get")}, list("GET /", "HEAD /"), list("get /"), list("POST /")},
		{Spec{Host: list("*.Example.com")}, list("GET http://A.example.com.:80/"), nil, list("GET http://a.b.example.com/", "GET http://example.com/")},
		{query("f", "*"), list("GET /?f", "GET /?a=1&%66="), list("GET /?F=1", "GET /?a;f=1", "GET /?f=%zz", "GET /?f[]=1", "GET /?"+strings.Repeat("a&", 20000)+"f"), list("GET /", "GET /?ff=1")},
		{query("f", "a b"), list("GET /?f=a+b&f=a%20b"), list("GET /?f=a+b&f=c", "GET /?f=A+b", "GET /?f=a+b&F=c"), list("GET /?f=a")},
		{header("x-key", "a"), list("GET /\nX-Key: a"), list("GET /\nX-Key: A", "GET /\nX-Key: b, a", "GET /\nX_Key: a", "GET /\nX-Key: a\nX_key: b", "GET /\nX-Key: a\nX-Key: b"), list("GET /", "GET /\nX-Key: b")},
		{header("host", "a.example"), list("GET http://a.example/"), list("GET http://a.example:80/"), list("GET /")},
		{Spec{Not: new(path("/a"))}, list("GET /b"), list("GET /A"), list("GET /a")},
		{addr("::ffff:192.0.2.0/120"), list("GET /"), nil, nil},
		{addr("0.0.0.0/0"), list("GET /"), nil, nil},
		{addr("192.0.3.0/24"), nil, nil, list("GET /")},
		{Spec{Caller: list("account:trial-*"), Tier: []identity.Tier{"T2"}}, list("GET /"), nil, nil},
		{Spec{Caller: list("account:TRIAL-*")}, nil, nil, list("GET /")},
		{Spec{Operation: list("*")}, nil, nil, list("GET /")},
		{Spec{Network: list("*")}, nil, nil, list("GET /")},
		{Spec{Path: list("/a"), Func: func(r *http.Request, _ identity.Identity) bool {
			assert.Equal(t, "/a", r.URL.Path, "Func is asked last")
			return r.Method == http.MethodPut
		}}, list("PUT /a"), nil, list("GET /a", "PUT /b")},
	} {
		cond := compiled(t, c.spec)
		for want, requests := range map[Verdict][]string{Yes: c.yes, Maybe: c.maybe, No: c.no} {
			for _, text := range requests {
				assert.Equal(t, want, cond.Judge(request(text)), "%s on %.60q", cond, text)
			}
		}
	}
}

func TestJudgeWhatTheCallerSupplies(t *testing.T) {
	r := request("GET /search.js")
	r.IgnoreStem, r.Operation, r.Network, r.AlsoRoutes = true, "tools/call:search", "AWS", list("b")
	for want, specs := range map[Verdict][]Spec{
		No:    {path("/search"), {Operation: list("tools/list")}},
		Maybe: {{Route: list("a")}, {Route: list("b")}, {Operation: list("*:Search")}},
		Yes:   {{}, {Route: list("a", "b")}, {Operation: list("tools*")}, {Network: list("aws")}},
	} {
		for _, s := range specs {
			c := compiled(t, s)
			assert.Equal(t, want, c.Judge(r), c.String())
		}
	}
}

// misses returns twenty conditions and a request that none of them matches.
func misses(t testing.TB) (conditions []*Condition, _ *http.Request) {
	for _, s := range []Spec{
		path("/admin/**"), path("/*/*/blame/**", "/*/*/commit/**"), path("/export"), path("/api/v1/reports/*"), path("**.php"), path("/search"),
		{Method: list("POST"), Path: list("/login")}, {Method: list("POST"), Path: list("/signup")}, {Method: list("PUT", "DELETE")},
		{Kind: []identity.Kind{identity.KindAICrawler}, Not: &Spec{Tier: []identity.Tier{"T0"}}}, {Kind: []identity.Kind{identity.KindSEOBot}},
		{Tier: []identity.Tier{"T0"}}, addr("198.51.100.0/24"), addr("203.0.113.0/24", "2001:db8::/32"),
		{Host: list("admin.example.com")}, {Caller: list("signer:*")},
		header("X-Debug", "*"), header("User-Agent", "BadBot/*"), query("filter", "*"), query("format", "csv"),
	} {
		conditions = append(conditions, compiled(t, s))
	}
	return conditions, request("GET /api/v1/Items/42?page=2\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\nAccept: */*\nAccept-Encoding: gzip\nAccept-Language: en").HTTP
}

func TestJudgeLeavesTheRequestOnTheStack(t *testing.T) {
	conditions, h := misses(t)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		target := route.TargetOf(h)
		id := caller
		r := Request{HTTP: h, Target: &target, Identity: &id}
		for _, c := range conditions {
			if c.Judge(&r) != No {
				t.Error(c)
			}
		}
	}))
}

func BenchmarkTwentyMisses(b *testing.B) {
	conditions, h := misses(b)
	target := route.TargetOf(h)
	b.ReportAllocs()
	for b.Loop() {
		r := Request{HTTP: h, Target: &target, Identity: &caller}
		for _, c := range conditions {
			c.Judge(&r)
		}
	}
}
