package middleware_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// FuzzRequest sends any request that net/http would accept, and answers it with
// its own header and any body.
func FuzzRequest(f *testing.F) {
	for _, head := range []string{
		"GET /public/a HTTP/1.1\r\nX-Forwarded-For: 192.0.2.1, [::1]:80",
		"POST /v1/%2e%2e/a%2Fb?utm_x=1&%zz HTTP/1.1\r\nIdempotency-Key: k\r\nAmz-Sdk-Request: attempt=2",
		"OPTIONS * HTTP/1.1\r\nOrigin: a\r\nAccess-Control-Request-Method: GET",
		"CONNECT a.example:443 HTTP/1.1\r\nUser-Agent: Googlebot (\xff",
		"GET /a.js HTTP/1.1\r\nSignature-Input: s=(\"@path\");tag=\"web-bot-auth\"\r\nSignature: s=:AA==:",
		"GET / HTTP/1.1\r\nCache-Status: a;hit\r\nCache-Control: max-age=\"1\r\nX-Api-Key: key-\xff\r\nForwarded: for=\"a\\\"",
	} {
		f.Add(head, `{"a":[1],"error":{}}`)
	}
	f.Fuzz(func(t *testing.T, head, body string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head + "\r\n\r\n")))
		if err != nil {
			return
		}
		r.RemoteAddr = proxy
		g := newRig(t, middleware.Config{
			Account: apiKeys, MaxCallers: 100,
			Signatures: middleware.Signatures{PinnedOnly: true}, Crawlers: middleware.Crawlers{Disabled: true},
			Tiers: tiers{"T2": {Limits: minuteLimit(1), Cache: middleware.CachePolicy{IgnoreNoCache: true, DropQueryParams: []string{"utm_*"}}}},
			Routes: []middleware.Route{
				{Name: "public", Match: []string{"/public/"}, Exempt: true},
				{Name: "api", Match: []string{"/v1/{id}/", "POST /x"}, Deny: []identity.Kind{identity.KindSEOBot}},
			},
		}, func(w http.ResponseWriter, r *http.Request) {
			for name, values := range r.Header {
				w.Header()[name] = values
			}
			_, _ = w.Write([]byte(body))
		})
		for range 2 {
			got := g.do(r)
			require.Regexp(t, `^[ -~]{1,300}$`, got.Identity.Caller)
			if got.Outcome == middleware.OutcomeRefused {
				require.True(t, json.Valid(got.Body.Bytes()))
			} else {
				require.Equal(t, body, got.Body.String())
			}
			if got.Route == "public" {
				require.True(t, strings.HasPrefix(path.Clean(r.URL.Path)+"/", "/public/"))
			}
		}
	})
}
