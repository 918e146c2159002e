package accesslog

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
)

const (
	clfEnding   = ` "" "" 51234 000 "web~" "app" "one" 0 0 1 249 250 ---- 3 3 0 0 0 0 0 "" "" `
	traefikJSON = `{"ClientAddr":"192.0.2.1:51234","ClientHost":"203.0.113.9","DownstreamStatus":200,"RequestMethod":"GET",` +
		`"RequestPath":"/","StartUTC":"2026-03-01T10:00:00Z",`
)

func TestSubrequestsAreSkippedAndAreNoFault(t *testing.T) {
	from := func(source string) string {
		return strings.Replace(cloudflare("1772359200").log, "{", `{"ClientRequestSource":"`+source+`",`, 1)
	}
	for callers, own := range map[string]string{
		from("eyeball"):                         from("earlyHintsCache"),
		from(""):                                from("edgeWorkerFetch"),
		traefikJSON + `"entryPointName":"web"}`: traefikJSON + `"entryPointName":"botbudget"}`,
		commonStart + ` "-" "-" 7 "botbudget@file" "http://127.0.0.1:8080" 2ms`: commonStart + ` "-" "-" 8 "botbudget@file" "http://127.0.0.1:8181" 1ms`,
	} {
		got, stats := readAll(t, callers+"\n"+own, own)
		assert.Len(t, got, 1, own)
		assert.EqualValues(t, 2, stats.Subrequests, own)
		assert.Zero(t, stats.FirstSkipped, own)
	}
}

func TestACallerThatLeftHasOneStatus(t *testing.T) {
	for line, want := range map[string]int{
		`h2 2026-03-01T10:00:00Z app/web/0a 192.0.2.1:443 - 0.000 -1 -1 460 - 0 0 "GET https://example.com:443/ HTTP/2.0" "-" - -`: 499,
		strings.NewReplacer("----", "CQ--", " 200 ", " 503 ").Replace(haproxyLine) + `"GET / HTTP/1.1"`:                            499,
		strings.NewReplacer("----", "sQ--", " 200 ", " 503 ").Replace(haproxyLine) + `"GET / HTTP/1.1"`:                            503,
		strings.NewReplacer("----", "CH--", " 200 ", " -1 ").Replace(commonStart + clfEnding):                                      499,
		strings.Replace(commonStart, " 200 ", " 460 ", 1):                                                                          460,
	} {
		got, _ := readAll(t, line)
		assert.Equal(t, want, got[0].Status, line)
	}
}

func TestRedactedHeadersAreNotLogged(t *testing.T) {
	got, _ := readAll(t, commonStart+` "REDACTED" "REDACTED" 7 "web@file" "http://10.0.0.5" 2ms`,
		traefikJSON+`"request_Referer":"REDACTED","request_User-Agent":"REDACTED","request_X-Forwarded-For":"REDACTED"}`)
	for _, e := range got {
		assert.True(t, e.NoUserAgent)
		assert.Empty(t, e.UserAgent+e.Referer)
	}
	assert.Equal(t, "203.0.113.9", got[1].Forwarded)
}

func TestHAProxyLinesThatWereCut(t *testing.T) {
	long := "/a?b=" + strings.Repeat("c", 1024)
	for _, line := range []string{
		haproxyLine + `{` + agent + `} "GET ` + long,
		haproxyLine + `"GET https://example.com` + long,
		haproxyLine + `"GET example.com` + long,
		`<134>Mar  1 10:00:00 haproxy[812]: 192.0.2.1 - - ` + stamp + ` "GET ` + long,
	} {
		got, _ := readAll(t, line[:1024])
		assert.Equal(t, "GET", got[0].Method)
		assert.Equal(t, long[:700], got[0].Target[:700])
	}
	got, _ := readAll(t, haproxyLine+`"GET /a HT`)
	assert.Equal(t, "/a", got[0].Target)

	_, err := drain(t, readerOf(haproxyLine+`{`+referer))
	assert.ErrorContains(t, err, "ends before the request")
}

func TestHAProxyEscapes(t *testing.T) {
	const escaped = `Bot/1.0 #22x#22 #2322 #7Ba#7Cb#7D #C3#A9\`
	got, _ := readAll(t, haproxyLine+`{`+escaped+`} "GET /?q=#22#C3#A9#22 HTTP/1.1"`,
		`192.0.2.1 - - `+stamp+` "GET /?q=#22#C3#A9#22 HTTP/1.1" 200 5`+clfEnding+`"`+escaped+`" "nginx/1.26"`)
	require.Len(t, got, 2)
	for _, e := range got {
		assert.Equal(t, `/?q="é"`, e.Target)
		assert.Equal(t, `Bot/1.0 "x" #22 {a|b} é\`, e.UserAgent)
	}
}

func TestEachFrontendHasItsOwnCaptures(t *testing.T) {
	web := commonStart + clfEnding
	api := strings.Replace(web, "web~", "api", 1)
	got, _ := readAll(t, strings.Join([]string{
		web + `"" "Werkzeug/3.0"`, web + `"` + agent + `" "Werkzeug/3.0"`, api + `"example.com" "curl/8"`,
		web + `"node" "Werkzeug/3.0"`, api + `"example.com" "node"`,
	}, "\n"))
	var agents []string
	for _, e := range got[1:] {
		agents = append(agents, e.UserAgent)
	}
	assert.Equal(t, []string{agent, "curl/8", "node", "node"}, agents)
}

func TestSamplesOfProxies(t *testing.T) {
	for name, want := range map[string]struct {
		entries, status int
		path            string
	}{
		"alb-460": {60, 499, "/poll"}, "cloudflare-subrequests": {60, 200, "/p/"}, "cri-caddy": {1, 200, "/"},
		"envoy-gateway": {1, 200, "/a"}, "haproxy-clf": {2, 200, "/a?x=1"}, "haproxy-cut-at-1024": {1, 200, "/a?x="},
		"haproxy-ingress": {3, 200, "/login"},
	} {
		log, err := os.ReadFile(testenv.Data(t, "logs/faults/"+name+".log"))
		require.NoError(t, err)
		got, stats := readAll(t, string(log))
		require.Len(t, got, want.entries, name)
		last := got[len(got)-1]
		assert.Equal(t, want.status, last.Status, name)
		assert.True(t, strings.HasPrefix(last.Target, want.path), name)
		assert.True(t, strings.Contains(last.UserAgent, "Chrome") || name == "haproxy-ingress", name)
		assert.Equal(t, stats.Subrequests, stats.Skipped, name)
	}
}
