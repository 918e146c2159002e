package accesslog

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	agent   = "Mozilla/5.0 (compatible; ExampleBot/1.0; +https://bot.example/)"
	referer = "https://example.org/"
	hops    = "203.0.113.9, 198.51.100.7"

	commonStart = `192.0.2.1 - - ` + stamp + ` "GET /a?b=c HTTP/1.1" 200 512`
	haproxyLine = `192.0.2.1:51234 [01/Mar/2026:10:00:00.000] web~ app/one 0/0/1/249/250 200 512 - - ---- 3/3/0/0/0 0/0 `
	iisFields   = "#Software: Microsoft Internet Information Services 10.0\n#Version: 1.0\n" +
		"#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) sc-status sc-substatus sc-bytes time-taken\n"
)

// A sample is one request, the same in every format. has lists what the format
// adds: agent, referer, host, forwarded, duration and cache.
type sample struct{ format, has, log string }

func cloudflare(timestamp string) sample {
	return sample{"cloudflare", "arhc", `{"CacheCacheStatus":"hit","ClientIP":"192.0.2.1","ClientRequestHost":"example.com","ClientRequestMethod":"GET",` +
		`"ClientRequestPath":"/a","ClientRequestReferer":"` + referer + `","ClientRequestURI":"/a?b=c","ClientRequestUserAgent":"` + agent +
		`","EdgeResponseBytes":512,"EdgeResponseStatus":200,"EdgeStartTimestamp":` + timestamp + `,"OriginResponseStatus":0,"RequestHeaders":{}}`}
}

var samples = []sample{
	{"common", "", commonStart},
	{"combined", "arh", `example.com:443 ` + commonStart + ` "` + referer + `" "` + agent + `"`},
	{"nginx-main", "arf", commonStart + ` "` + referer + `" "` + agent + `" "` + hops + `"`},
	{"ingress-nginx", "ad", commonStart + ` "-" "` + agent + `" 80 0.250 [default-web-80] [] 10.0.0.5:80 512 0.249 200 0a1b`},
	{"traefik-clf", "ad", commonStart + ` "-" "` + agent + `" 7 "web@docker" "http://10.0.0.5:80" 250ms`},
	{"traefik-clf", "d", commonStart + ` "-" "-" 7 "web@docker" "http://10.0.0.5:80" 250ms`},
	{"json", "arhfd", `{"time_local":"01/Mar/2026:04:30:00 -0530","remote_addr":"192.0.2.1","request":"GET /a?b=c HTTP/1.1","status":"200","host":"example.com",` +
		`"body_bytes_sent":"512","request_time":"0.250","http_referrer":"` + referer + `","http_user_agent":"` + agent + `","http_x_forwarded_for":"` + hops + `"}`},
	{"json", "a", `{ "msec": "1772359200.000", "client_ip": "192.0.2.1", "method": "GET", "uri": "/a", "args": "b=c", "status": 200, "bytes": 512, "ua": "` + agent + `" }`},
	{"traefik-json", "hd", `{"ClientAddr":"192.0.2.1:51234","ClientHost":"192.0.2.1","DownstreamContentSize":512,"DownstreamStatus":200,"Duration":250000000,"OriginStatus":0,` +
		`"RequestHost":"example.com","RequestMethod":"GET","RequestPath":"/a?b=c","StartUTC":"2026-03-01T10:00:00Z","level":"info","msg":"","time":"2026-03-01T10:00:01Z"}`},
	{"traefik-json", "af", `{"ClientAddr":"192.0.2.1:51234","ClientHost":"` + hops + `","DownstreamContentSize":512,"DownstreamStatus":200,` +
		`"RequestMethod":"GET","RequestPath":"/a?b=c","StartLocal":"2026-03-01T11:00:00+01:00","request_User-Agent":"` + agent + `"}`},
	cloudflare(`"2026-03-01T10:00:00Z"`), cloudflare(`1772359200`), cloudflare(`1772359200000000000`),
	{"aws-alb", "ahd", `h2 2026-03-01T10:00:00.000000Z app/web/0a1b 192.0.2.1:51234 10.0.0.5:80 0.000 0.250 0.000 200 200 80 512 ` +
		`"GET https://example.com:443/a?b=c HTTP/2.0" "` + agent + `" TLS_AES_128_GCM_SHA256 TLSv1.3 arn:aws:x "Root=1-0a" "example.com" "-" 0`},
	{"aws-elb", "ah", `2026-03-01T10:00:00.000000Z web 192.0.2.1:51234 - -1 -1 -1 200 0 80 512 "GET http://example.com:80/a?b=c HTTP/1.1" "` + agent + `" - -`},
	{"haproxy", "d", haproxyLine + `"GET /a?b=c HTTP/1.1"`},
	{"haproxy", "d", haproxyLine + `{nginx/1.26} "GET /a?b=c HTTP/1.1"`},
	{"haproxy", "arhfd", `Mar  1 10:00:00 edge haproxy[812]: ` + haproxyLine + `{example.com|` + hops + `|` + agent + `|` + referer + `} {text/html} ` +
		`"GET https://example.com/a?b=c HTTP/2.0" 0/0/0/0/0 example.com/TLSv1.3/x`},
	{"haproxy", "hd", haproxyLine + `"GET example.com/a?b=c HTTP/1.1"`},
	{"haproxy-clf", "d", commonStart + clfEnding},
	{"haproxy-clf", "arfd", commonStart + clfEnding + `"example.com" "` + hops + `" "` + agent + `" "` + referer + `" "text/html"`},
	{"envoy-json", "ahfd", `{":authority":"example.com","bytes_sent":512,"downstream_remote_address":"192.0.2.1:51234","duration":250,"method":"GET",` +
		`"response_code":200,"response_flags":"-","route_name":null,"start_time":"2026-03-01T10:00:00.000Z","user-agent":"` + agent +
		`","x-envoy-origin-path":"/a?b=c","x-forwarded-for":"` + hops + `"}`},
	{"envoy-json", "ahd", `{"authority":"example.com","bytes_sent":"512","downstream_remote_address":"192.0.2.1:51234","duration":"250","method":"GET",` +
		`"path":"/a?b=c","response_code":"200","response_flags":"-","start_time":"2026-03-01T10:00:00.000Z","user_agent":"` + agent + `"}`},
	{"envoy", "ahfd", `[2026-03-01T10:00:00.000Z] "GET /a?b=c HTTP/2" 200 - 0 512 250 249 "` + hops + `,192.0.2.1" "` + agent + `" "0a-1b" "example.com" "10.0.0.5:80"`},
	{"istio", "ahfd", `[2026-03-01T10:00:00.000Z] "GET /a?b=c HTTP/2" 200 - via_upstream - "-" 0 512 250 249 "` + hops + `" "` + agent +
		`" "0a-1b" "example.com" "10.0.0.5:80" outbound|80||web 10.0.0.2:4000 10.0.0.2:8080 192.0.2.1:51234 - default`},
	{"w3c", "ard", iisFields + `2026-03-01 10:00:00 10.0.0.5 GET /a b=c 443 - 192.0.2.1 ` + strings.ReplaceAll(agent, " ", "+") + ` ` + referer + ` 200 0 512 250`},
	{"w3c", "", iisFields + "#Fields: c-ip sc-bytes date time cs-method cs-uri sc-status\n192.0.2.1 512 2026-03-01 10:00:00 GET /a?b=c 200"},
	{"cloudfront", "ahfdc", "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) " +
		"cs-uri-query x-edge-result-type x-host-header time-taken x-forwarded-for\n2026-03-01\t10:00:00\tFRA1\t512\t192.0.2.1\tGET\td1.cloudfront.net\t/a\t200\t-\t" +
		strings.ReplaceAll(agent+"\tb=c\tHit\texample.com\t0.250\t"+hops, " ", "%20")},
}

func (s sample) want() []Entry {
	e := Entry{
		Time: start, Addr: netip.MustParseAddr("192.0.2.1"), Method: "GET", Target: "/a?b=c", Status: 200, Bytes: 512, NoUserAgent: true,
	}
	for _, extra := range s.has {
		switch extra {
		case 'a':
			e.UserAgent, e.NoUserAgent = agent, false
		case 'r':
			e.Referer = referer
		case 'h':
			e.Host = "example.com"
		case 'f':
			e.Forwarded = hops
		case 'd':
			e.Duration = 250 * time.Millisecond
		case 'c':
			e.Cache = "hit"
		}
	}
	return []Entry{e}
}

// inDocker wraps each line in pieces of at most size bytes, with other output between them.
func inDocker(log string, size int) string {
	var out strings.Builder
	for line := range strings.Lines(log + "\n") {
		for ; line != ""; line = line[min(size, len(line)):] {
			piece, _ := json.Marshal(line[:min(size, len(line))])
			out.WriteString(`{"log":"\n","stream":"stderr","time":"2027-01-01T00:00:00Z"}` + "\n")
			out.WriteString(`{"log":` + string(piece) + `,"stream":"stdout","time":"2027-01-01T00:00:00Z"}` + "\n")
		}
	}
	return out.String()
}

func inZstd(t testing.TB, log string) string {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	require.NoError(t, err)
	return string(w.EncodeAll([]byte(log), nil))
}

func TestEveryFormatGivesTheSameRequest(t *testing.T) {
	for _, s := range samples {
		for _, log := range []string{s.log, inDocker(s.log, dockerPiece), inDocker(s.log, 40), inZstd(t, s.log)} {
			got, stats := readAll(t, log)
			require.Len(t, got, 1, s.log)
			got[0].Client = ""
			assert.Equal(t, s.want(), got, s.log)
			assert.Equal(t, map[string]int64{s.format: 1}, stats.Formats)
			assert.Zero(t, stats.Skipped, s.log)
		}
	}
}

func TestMisplacedUserAgentStopsTheRun(t *testing.T) {
	for _, tail := range []string{
		` 0.003 "-" "curl/8"`, ` "example.com" "-" "curl/8"`, ` "example.com" "` + referer + `" "Feedly"`, ` "-" "-" "` + agent + `"`,
		` "example.com" "203.0.113.9" "-" "curl/8"`, ` "-" 0.003 "curl/8"`, ` "` + agent + `" "-"`, ` "` + agent + `"`,
	} {
		fits := commonStart + ` "-" "-" "-"` + "\n"
		_, err := drain(t, readerOf(fits+strings.Repeat(commonStart+tail+"\n", 2)))
		assert.Regexp(t, `line 2: .*User-Agent.*--format`, err.Error(), tail)
	}
	for _, tail := range []string{` "-" "-" "example.com"`, ` "-" "Feedly" "HTTP/2.0"`, ` "example.org/2026" "-"`, ` "-" "curl/8" "junk"`} {
		_, stats := readAll(t, commonStart+tail)
		assert.Equal(t, map[string]int64{"combined": 1}, stats.Formats, tail)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for log, cause := range map[string]string{
		`[2026-03-01T10:00:00.000Z] "GET / HTTP/2" 200 - 0 5 2 2 "-" "a" "0a" "example.com" "-"`: "envoy, but the client's address is not logged",
		`{"who":"192.0.2.1","time":1772359200,"request":"GET / HTTP/1.1","status":200}`:          "no known key holds the client's address",
		`{"ip":"192.0.2.1","time":0.25,"request":"GET / HTTP/1.1","status":200}`:                 "the time is unreadable",
		`{"ip":"192.0.2.1","time":1772359200,"request":"GET / HTTP/1.1","status":200,"ua":"cu`:   "cut short",
		`[{"ip":"192.0.2.1"}]`:                                                  "JSON array",
		iisFields + "2026-03-01 10:00:00 GET /":                                 "as many fields",
		"#Fields: date time cs-method cs-uri\n2026-03-01 10:00:00 GET /":        "#Fields lacks the client's address",
		strings.Join(strings.Split(inDocker(combinedLine, 40), "\n")[:2], "\n"): "runtime split",
		zstdMagic + "\x00\xa0\x01\x00\x00":                                      "window size exceeded",
	} {
		_, err := drain(t, readerOf(log))
		assert.ErrorContains(t, err, cause)
	}
}

func TestRequestsThatWereNeverAnswered(t *testing.T) {
	got, _ := readAll(t, `2001:db8::1:443 [01/Mar/2026:10:00:00.000] web web/<NOSRV> -1/-1/-1/-1/+9 -1 +0 - - CR-- 1/1/0/0/0 0/0 "<BADREQ>"`,
		`http 2026-03-01T10:00:00Z app/web/0a 2001:db8::1:443 - -1 -1 -1 400 - 0 0 "- http://example.com:80- -" "-" - -`)
	require.Len(t, got, 2)
	for _, e := range got {
		assert.True(t, e.NotHTTP)
		assert.Equal(t, "2001:db8::1", e.Addr.String())
	}
}

func TestAbsentUserAgentIsTheCallersOnceTheLogHasShownOne(t *testing.T) {
	const line = `{"ip":"192.0.2.1","time":1772359200,"request":"GET / HTTP/1.1","status":200`
	got, _ := readAll(t, line+`,"ua":"a","http_x_real_ip":"203.0.113.9"}`+"\n"+line+"}")
	assert.False(t, got[1].NoUserAgent)
	assert.Equal(t, http.Header{"X-Real-Ip": {"203.0.113.9"}}, got[0].Header)
}

func TestTraefikLeavesQuotesUnescaped(t *testing.T) {
	got, _ := readAll(t, commonStart+` "-" "Bot/1.0 "q" x" 1 "web@file" "http://10.0.0.5" 3ms`)
	assert.Equal(t, `Bot/1.0 "q" x`, got[0].UserAgent)
}

func TestLongLineInDocker(t *testing.T) {
	long := strings.Repeat("a", 3*dockerPiece)
	got, _ := readAll(t, inDocker(commonStart+` "-" "`+long+`" `+strings.Repeat("x", 2*MaxLine)+"\n"+combinedLine, dockerPiece))
	require.Len(t, got, 2)
	assert.Equal(t, long, got[0].UserAgent)
}

func TestTruncatedZstd(t *testing.T) {
	z := inZstd(t, steady(0, 20000))
	got, stats := readAll(t, z[:len(z)/2])
	assert.Greater(t, len(got), 500)
	assert.Equal(t, []string{"log0"}, stats.Truncated)
}

func FuzzLayouts(f *testing.F) {
	for _, s := range samples {
		f.Add(s.log)
		f.Add(inDocker(s.log, 90))
		f.Add(inCRI(prefixes[len(s.log)%len(prefixes)]+s.log, 90))
	}
	f.Add(inZstd(f, combinedLine))
	f.Fuzz(func(t *testing.T, log string) {
		entries, _ := drain(t, readerOf(log))
		for _, e := range entries {
			require.True(t, e.Bytes >= 0 && e.Duration >= 0 && e.Status < 1000)
			require.False(t, e.NoUserAgent && e.UserAgent != "")
		}
	})
}
