package caddybudget_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneLineBeforeFileServer(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(3))
	page := strings.Repeat("a long page ", 1e4)
	s.write("www/index.html", page)
	s.write("www/whole.html", `whole and {{httpInclude "/part.html"}}`)
	s.write("www/part.html", "part")
	s.start("http://$A {\nroot $DIR/www\nfile_server\nencode gzip\ntemplates /whole.html\ntry_files {path} /index.html\nbotbudget $DIR/policy.yaml\n}")

	first := get(t, s.a+"/")
	assert.Equal(t, page, first.text)
	assert.True(t, first.Uncompressed)
	assert.Contains(t, first.Header.Get("RateLimit"), `"calls";r=2`)
	assert.Equal(t, page, get(t, s.a+"/missing", "Accept-Encoding", "identity").text)
	assert.Equal(t, "whole and part", get(t, s.a+"/whole.html").text, "an include is not charged")

	refused := get(t, s.a+"/")
	assert.Equal(t, http.StatusTooManyRequests, refused.StatusCode)
	assert.Equal(t, "application/problem+json", refused.Header.Get("Content-Type"))
	assert.NotEmpty(t, refused.Header.Get("Retry-After"))
	assert.Contains(t, s.log.String(), `"logger":"botbudget","msg":"botbudget: the policy was loaded"`)
}

func TestItStandsBeforeWhatAnswersOrRewrites(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(100)+`routes:
  - {name: old, match: ["/old"], cost: 2}
  - {name: api, match: ["/api/"], cost: 3}
`)
	s.start(`http://$A {
		redir /away /elsewhere
		rewrite /old /new
		basic_auth /private {
			ann $2a$14$Zkx19XLiW6VYouLHR5NmfOFU0z2GTNmpkT/5qqR7hx4IjWJPDhjvG
		}
		handle /twice {
			botbudget policy.yaml
		}
		respond "{path}"
		` + logged + `}
	http://$B {
		handle_path /api/* {
			botbudget policy.yaml
			respond "{path}"
		}
		@chosen path /chosen
		botbudget @chosen policy.yaml
	}`)

	assert.Empty(t, get(t, s.b+"/other").Header.Get("RateLimit"))
	for i, tc := range []struct {
		addr, path, text, route string
		status                  int
	}{
		{s.a, "/twice", "/twice", "default", 200},
		{s.a, "/away", "", "default", 302},
		{s.a, "/old", "/new", "old", 200},
		{s.a, "/private", "", "default", 401},
		{s.b, "/api/items", "/items", "api", 200},
		{s.b, "/chosen", "", "default", 200},
	} {
		assert.Equal(t, tc.text, get(t, tc.addr+tc.path).text)
		assert.Subset(t, s.line("decisions", i+1), map[string]any{"path": tc.path, "route": tc.route, "status": float64(tc.status)})
	}
}

func TestOrderCanGiveRefusalsTheSitesHeaders(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(1))
	s.options = "order botbudget after header"
	s.start("http://$A {\nbotbudget policy.yaml\nheader X-Site yes\n}")
	assert.Equal(t, []int{200, 429}, statuses(t, 2, s.a+"/"))
	assert.Equal(t, "yes", get(t, s.a+"/").Header.Get("X-Site"))
}

func TestTheUpstreamIsToldWhoCalls(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(100)+"accounts:\n  keys: [{id: ann, org: acme inc, secret: {env: KEY}}]\nmcp_paths: [/mcp]\n")
	const key = "0123456789abcdef0123456789abcdef"
	s.env = append(s.env, "KEY="+key)
	s.options = "servers {\nexpected_underscore_headers Botbudget_Org\n}"
	s.start("http://$A {\n" + logged + origin(t, echoes) + "}")

	h := get(t, s.a+"/", "Botbudget-Tier", "T0", "Botbudget_Org", "x", "Botbudget-Org", "x", "Botbudget-Cost", "0",
		"Connection", "botbudget-caller, X-Request-Id, X-Hop", "X-Hop", "1").echo(t).Header
	assert.Equal(t, []string{"T2"}, h["Botbudget-Tier"])
	assert.Equal(t, []string{"ip:127.0.0.1"}, h["Botbudget-Caller"])
	for _, gone := range []string{"Botbudget-Org", "Botbudget_org", "Botbudget-Cost", "X-Hop"} {
		assert.NotContains(t, h, gone)
	}
	require.NotEmpty(t, h.Get("X-Request-Id"))
	assert.Equal(t, h.Get("X-Request-Id"), s.line("decisions", 1)["request_id"])

	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search"}}`
	got := send(t, http.MethodPost, s.a+"/mcp", call, "Authorization", "Bearer "+key, "Content-Type", "application/json").echo(t)
	assert.Equal(t, "account:ann", got.Header.Get("Botbudget-Caller"))
	assert.Equal(t, "acme%20inc", got.Header.Get("Botbudget-Org"))
	assert.Equal(t, call, got.Body, "a body that was read is passed on whole")
	assert.Equal(t, "tools/call:search", s.line("decisions", 2)["operation"])
}

func TestWhatThePolicyTakesOffARequestStaysOff(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", "mode: enforce\ntiers:\n  T2: {cache: {drop_query_params: [utm], ignore_no_cache: true}}\n")
	s.start("http://$A {\nbotbudget policy.yaml\nrewrite /v2{uri}\n" + origin(t, echoes) + "}")
	got := get(t, s.a+"/page?utm=1&q=2", "Pragma", "no-cache").echo(t)
	assert.Equal(t, "/v2/page?q=2", got.Target)
	assert.NotContains(t, got.Header, "Pragma")
}

func TestTheUpstreamStatesTheCost(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(1000))
	s.start("http://$A {\n" + logged + origin(t, func(w http.ResponseWriter, r *http.Request) {
		h, prefix := w.Header(), ""
		switch r.URL.Path {
		case "/announced":
			h.Set("Trailer", "Botbudget-Cost, Botbudget-Tokens, Checksum")
			_ = http.NewResponseController(w).Flush()
		case "/unannounced":
			prefix = http.TrailerPrefix
			_ = http.NewResponseController(w).Flush()
		}
		h.Set(prefix+"Botbudget-Cost", "7")
		h.Set(prefix+"Botbudget-Tokens", "40")
		h.Set(prefix+"Checksum", "kept")
	}) + "}")

	for i, path := range []string{"/header", "/announced", "/unannounced"} {
		res := get(t, s.a+path)
		assert.Equal(t, "kept", res.Header.Get("Checksum")+res.Trailer.Get("Checksum"), path)
		for _, field := range []string{"Botbudget-Cost", "Botbudget-Tokens"} {
			assert.NotContains(t, res.Header, field, path)
			assert.NotContains(t, res.Trailer, field, path)
		}
		assert.Subset(t, s.line("decisions", i+1), map[string]any{"cost": 7.0, "tokens": 40.0}, path)
	}
}

func TestAnErrorCountsAsItsStatusAndIsHandled(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(1000)+"capacity: {in_flight: 4}\n"+`routes: [{name: dear, match: ["/"], cost: 50}]`)
	s.start(`http://$A {
		root $DIR/nothing
		error /teapot 418
		reverse_proxy /down $B
		handle /broken {
			` + origin(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }) + `}
		file_server
		handle_errors {
			rewrite /sorry/{err.status_code}/{botbudget.tier}
			` + origin(t, echoes) + `}
		` + logged + `}`)

	for i, tc := range []struct {
		path, handled string
		want          map[string]any
	}{
		{"/teapot", "/sorry/418/T2", map[string]any{"status": 418.0}},
		{"/missing", "/sorry/404/T2", map[string]any{"status": 404.0}},
		{"/down", "/sorry/502/T2", map[string]any{"status": 502.0, "failed": true, "cost": 1.0}},
		{"/broken", "/sorry/502/T2", map[string]any{"status": 502.0, "failed": true, "cost": 50.0}},
	} {
		assert.Equal(t, tc.handled, get(t, s.a+tc.path).echo(t).Target)
		assert.Subset(t, s.line("decisions", i+1), tc.want, tc.path)
	}
}

func TestTheClientIsTheOneThatCaddyResolved(t *testing.T) {
	const trust = "servers {\ntrusted_proxies static 127.0.0.1/32 10.0.0.0/8\n"
	const chain = "198.51.100.1, 203.0.113.7, 10.1.1.1"
	long := "203.0.113.7" + strings.Repeat(", 10.1.1.1", 32)
	for name, tc := range map[string]struct{ options, field, value, caller, passedOn string }{
		"no proxy":     {"", "X-Forwarded-For", chain, "127.0.0.1", "127.0.0.1"},
		"strict":       {trust + "trusted_proxies_strict\n}", "X-Forwarded-For", chain, "203.0.113.7", chain + ", 127.0.0.1"},
		"not strict":   {trust + "}", "X-Forwarded-For", chain, "203.0.113.7", chain + ", 127.0.0.1"},
		"unreadable":   {trust + "}", "X-Forwarded-For", "198.51.100.1, x", "127.0.0.1", "198.51.100.1, x, 127.0.0.1"},
		"too long":     {trust + "}", "X-Forwarded-For", long, "127.0.0.1", long + ", 127.0.0.1"},
		"other header": {trust + "client_ip_headers X-Client\n}", "X-Client", "203.0.113.7", "203.0.113.7", "127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.options = tc.options
			s.write("policy.yaml", quota(9)+"trusted_proxies: [127.0.0.1]\n")
			s.start("http://$A {\nlog {\noutput file $DIR/access\n}\nbotbudget policy.yaml\n" + origin(t, echoes) + "}")

			h := get(t, s.a+"/", tc.field, tc.value).echo(t).Header
			assert.Equal(t, "ip:"+tc.caller, h.Get("Botbudget-Caller"))
			assert.Equal(t, tc.passedOn, h.Get("X-Forwarded-For"))
			assert.Subset(t, s.line("access", 1)["request"], map[string]any{"remote_ip": "127.0.0.1"})
			assert.Contains(t, s.log.String(), "do nothing in Caddy")
			assert.Equal(t, tc.options == "", s.log.Count("ignoring a client address header") > 0)
		})
	}
}

// As when a CDN stands before a load balancer, and only the balancer is trusted.
func TestAnUntrustedHopBeyondATrustedOneIsNamed(t *testing.T) {
	for name, option := range map[string]string{"strict": "trusted_proxies_strict", "not strict": ""} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.options = "servers {\ntrusted_proxies static 127.0.0.1/32 10.0.0.0/8\n" + option + "\n}"
			s.write("policy.yaml", quota(9))
			s.start("http://$A {\n" + logged + "respond {botbudget.caller}\n}")

			for _, reader := range []string{"198.51.100.1", "198.51.100.2", "198.51.100.3"} {
				assert.Equal(t, "ip:203.0.113.7", get(t, s.a+"/", "X-Forwarded-For", reader+", 203.0.113.7, 10.1.1.1").text)
			}
			assert.Contains(t, get(t, s.admin+"/healthz").text, `"trusted_proxies_lacks":"203.0.113.7"`)
			assert.Equal(t, "ip:0.0.0.0", get(t, s.a+"/", "X-Forwarded-For", "198.51.100.1, 0.0.0.0").text,
				"a proxy that does not know its client leaves the caller no choice")
		})
	}
}

func TestPlaceholdersAndMetrics(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(1))
	s.start(`http://$A {
		log {
			output file $DIR/access
		}
		log_append caller {botbudget.caller}
		header X-Tier {botbudget.tier}
		header >Cache-Control "public, max-age=60"
		@anonymous expression {botbudget.tier} == "T2"
		respond @anonymous "anonymous"
		` + logged + `}
	http://$B {
		metrics
	}`)

	served, refused := get(t, s.a+"/"), get(t, s.a+"/")
	assert.Equal(t, "anonymous", served.text)
	assert.Equal(t, "T2", served.Header.Get("X-Tier"))
	assert.Empty(t, served.Header.Get("RateLimit"), "one caller's figures are not for a shared cache")
	assert.NotContains(t, refused.Header.Get("Cache-Control"), "public")
	assert.Subset(t, s.line("access", 2), map[string]any{"caller": "ip:127.0.0.1", "status": 429.0})

	s.succeeds("reload", "--force")
	metrics := get(t, s.b+"/").text
	assert.Contains(t, metrics, `botbudget_decisions_total{outcome="refused",policy="`+s.dir+`/policy.yaml",route="default",tier="T2"} 1`)
	assert.NotContains(t, metrics, "ip:127.0.0.1")
	assert.Contains(t, get(t, s.admin+"/metrics").text, `botbudget_decisions_total{outcome="refused",route="default",tier="T2"} 1`)
	assert.Contains(t, get(t, s.admin+"/").text, "127.0.0.1", "the status page keeps what it has seen")
	assert.Equal(t, http.StatusUnauthorized, get(t, s.admin+"/caller/list").StatusCode)
	assert.Equal(t, http.StatusOK, get(t, s.admin+"/caller/list", "Authorization", "Bearer token").StatusCode)
}
