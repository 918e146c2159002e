package answer_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/internal/answer"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream; charset=utf-8"
)

var (
	fine     = answer.Reading{Status: 200}
	failed   = answer.Reading{Status: 200, ErrorBody: true}
	expected = answer.Reading{Status: 200, Expected: true}
)

func costing(n int64) answer.Reading { return answer.Reading{Status: 200, Cost: n, HasCost: true} }

func compress(encoding, text string) string {
	var out bytes.Buffer
	var z io.WriteCloser
	switch encoding {
	case "gzip":
		z = gzip.NewWriter(&out)
	case "deflate":
		z = zlib.NewWriter(&out)
	default:
		z, _ = flate.NewWriter(&out, flate.DefaultCompression)
	}
	_, _ = io.WriteString(z, text)
	_ = z.Close()
	return out.String()
}

func newWriter(to http.ResponseWriter, mcp bool, fields ...string) *answer.Writer {
	w := &answer.Writer{ResponseWriter: to, Stamper: new(stamps), MCP: mcp}
	for i := 0; i < len(fields); i += 2 {
		w.Header().Set(fields[i], fields[i+1])
	}
	return w
}

// check reads body split at every byte, and in each encoding.
func check(t *testing.T, want answer.Reading, mcp bool, body string, fields ...string) {
	t.Helper()
	read := func(encoding, sent string, at int) {
		got := httptest.NewRecorder()
		w := newWriter(got, mcp, append(fields, "Content-Encoding", encoding)...)
		_, _ = io.WriteString(w, sent[:at])
		_, _ = io.WriteString(w, sent[at:])
		require.Equal(t, want, w.End(), "%q in %q, split at %d", body, encoding, at)
		require.Equal(t, sent, got.Body.String())
	}
	for at := range len(body) {
		read("", body, at)
	}
	read("gzip", compress("gzip", body), 1)
	read("deflate", compress("deflate", body), 1)
	read("deflate", compress("raw", body), 0)
}

func TestMCPResponses(t *testing.T) {
	const cost = `{"result":{"_meta":{"botbudget/cost":`
	for body, want := range map[string]answer.Reading{
		`{"id":1,"error":{}}`:                                       failed,
		`{"id":1,"result":{"content":[],"isError":true}}`:           failed,
		`{"id":1,"error":null,"result":{"isError":false}}`:          fine,
		`{"result":{"isError":"true"},"type":"error"}`:              fine,
		`{"result":{"structuredContent":{"isError":true}}}`:         fine,
		`{"result":{"error":"x","text":"\",\"isError\":true"}}`:     fine,
		`{"method":"notifications/message","error":"x"}`:            fine,
		`{"result":{"isError":true,"_meta":{"botbudget\/cost":3}}}`: {Status: 200, ErrorBody: true, Cost: 3, HasCost: true},

		cost + `12.0}}}`: costing(12), cost + `1e2}}}`: costing(100), cost + `0.1}}}`: costing(1), cost + `0}}}`: costing(0),
		cost + `1e99999999999999999999}}}`: costing(math.MaxInt64), cost + `-1}}}`: fine, cost + `"3"}}}`: fine,
	} {
		check(t, want, true, body, "Content-Type", jsonType)
		stream := ": hello\nid: 1\ndata:\n\nevent: error\ndata: {\"method\":\"notifications/message\",\"params\":{\"level\":\"error\"}}\n\n" +
			"event: message\ndata: {\n: between\ndata:" + body[1:]
		for _, ending := range []string{"\n", "\r", "\r\n"} {
			check(t, want, true, strings.ReplaceAll(stream+"\n\n", "\n", ending), "Content-Type", streamType)
		}
		check(t, want, true, stream, "Content-Type", streamType)
	}
}

func TestJSONAndGraphQL(t *testing.T) {
	for body, want := range map[string]answer.Reading{
		"\ufeff" + `{"error":"no"}`:                         failed,
		`{"error":"slow_down"}`:                             expected,
		`{"errors":[{"message":"no"}]}`:                     failed,
		`{"errors":[{}],"data":null,"extensions":{}}`:       failed,
		`{"errors":[{}],"data":{"a":null}}`:                 fine,
		`{"errors":[{}],`:                                   fine,
		`{"errors":[]}`:                                     fine,
		`{"errors":true}`:                                   fine,
		`{"items":[1],"errors":[2]}`:                        fine,
		`{"type":"error","errors":[2]}`:                     fine,
		`{"errors":[{"message":"PersistedQueryNotFound"}]}`: expected,

		`{"errors":[{"extensions":{"code":"PERSISTED_QUERY_NOT_FOUND"}}]}`: expected,
		`{"result":{"isError":true,"_meta":{"botbudget/cost":3}}}`:         fine,
	} {
		check(t, want, false, body, "Content-Type", jsonType)
	}
}

func TestEventStreams(t *testing.T) {
	for body, want := range map[string]answer.Reading{
		"data: a\n\nevent: error\ndata: no\n\ndata: b\n\n": failed,
		"\ufeffevent:error":                       failed,
		`data: {"error":{"code":1}}`:              failed,
		`data: {"type":"error"}`:                  failed,
		`data: {"type":"response.failed"}`:        failed,
		`data: {"error":null,"type":"errors"}`:    fine,
		`data: {"delta":{"type":"error"}}`:        fine,
		"event: error_count\ndata: [DONE]\n\n":    fine,
		": event: error\ndata: event: error\n\n":  fine,
		"data: {\"a\":\n\ndata: 1,\"error\":1}\n": fine,
	} {
		check(t, want, false, body, "Content-Type", streamType)
	}
}

func frame(flags byte, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(payload)))) + payload
}

func TestLastFrames(t *testing.T) {
	messages := frame(0, "") + frame(0, frame(0x82, "grpc-status: 5\r\n"))
	text := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for trailers, status := range map[string]int{
		"grpc-status: 0\r\n": 200, "grpc-message: grpc-status: 1\r\nGrpc-Status:14": 503, "grpc-status: 1\r\n": 499, "grpc-status: 99\r\n": 500, "": 200,
	} {
		want := answer.Reading{Status: status}
		check(t, want, false, messages+frame(0x80, trailers), "Content-Type", "application/grpc-web+proto")
		check(t, want, false, messages+frame(0x81, compress("gzip", trailers)), "Content-Type", "application/grpc-web", "Grpc-Encoding", "gzip")
		check(t, want, false, text(messages)+text(frame(0, "ab"))+text(frame(0x80, trailers)), "Content-Type", "application/grpc-web-text")
	}
	for end, status := range map[string]int{
		`{}`: 200, `{"error":null}`: 200, `{"error":{"code":"not_found"}}`: 404, `{"error":{"code":"new"}}`: 500,
	} {
		want := answer.Reading{Status: status}
		check(t, want, false, messages+frame(2, end), "Content-Type", "application/connect+json")
		check(t, want, false, messages+frame(3, compress("gzip", end)), "Content-Type", "application/connect+proto", "Connect-Content-Encoding", "gzip")
	}
}

func TestGRPCStatus(t *testing.T) {
	for _, name := range []string{"Grpc-Status", http.TrailerPrefix + "Grpc-Status", http.TrailerPrefix + "grpc-status"} {
		for contentType, status := range map[string]int{"application/grpc": 429, "application/grpc-web+proto": 429, "text/html": 200} {
			w := newWriter(httptest.NewRecorder(), false, "Content-Type", contentType)
			_, _ = io.WriteString(w, frame(0, "hello"))
			w.Header().Set(name, "8")
			require.Equal(t, answer.Reading{Status: status}, w.End(), "%s in %s", name, contentType)
		}
	}
}

// A fileSink counts the bytes that could have gone by sendfile.
type fileSink struct {
	*httptest.ResponseRecorder
	direct int64
}

func (s *fileSink) ReadFrom(r io.Reader) (n int64, err error) {
	s.direct, err = s.Body.ReadFrom(r)
	return s.direct, err
}

func TestLongBodies(t *testing.T) {
	late := `{"pad":"` + strings.Repeat("x", 10<<20) + `","error":{"code":1}}`
	zipped := compress("gzip", late)
	for name, c := range map[string]struct {
		mcp                         bool
		contentType, encoding, body string
		want                        answer.Reading
		direct                      bool
	}{
		"JSON":                  {false, jsonType, "", late, failed, false},
		"compressed MCP":        {true, jsonType, "gzip", zipped, failed, false},
		"past the bound":        {false, jsonType, "gzip", zipped, fine, true},
		"compressed further on": {false, jsonType, "br", late, failed, false},
		"a list":                {false, jsonType, "", "[" + late + "]", fine, true},
		"a download":            {false, "application/zip", "", late, fine, true},
	} {
		sent := &fileSink{ResponseRecorder: httptest.NewRecorder()}
		w := newWriter(sent, c.mcp, "Content-Type", c.contentType, "Content-Encoding", c.encoding)
		n, err := w.ReadFrom(struct{ io.Reader }{strings.NewReader(c.body)})
		require.NoError(t, err)
		require.Equal(t, c.want, w.End(), name)
		require.True(t, c.body == sent.Body.String(), name)
		require.Equal(t, c.direct, sent.direct > 0, name)
		start, size := w.Content().Start, w.Content().Size
		require.Contains(t, string(start), `{"pad":"xxx`, name)
		require.Equal(t, []int{len(c.body), len(c.body)}, []int{int(n), int(size)}, name)
	}
}

// synctest fails a test that leaves a goroutine blocked. Inflaters' channels
// belong to one bubble, so the pool is emptied around it.
func TestACutCompressedBodyLeavesNoGoroutine(t *testing.T) {
	emptyPools := func() { runtime.GC(); runtime.GC() }
	emptyPools()
	defer emptyPools()
	zipped := compress("gzip", `{"error":"no","more":"to come"}`)
	synctest.Test(t, func(*testing.T) {
		for cut := range len(zipped) {
			w := newWriter(httptest.NewRecorder(), true, "Content-Encoding", "gzip")
			_, _ = io.WriteString(w, zipped[:cut])
			w.End()
			_, _ = io.WriteString(w, zipped[cut:])
		}
	})
}

func FuzzSplitsDoNotChangeAReading(f *testing.F) {
	types := []string{jsonType, streamType, "application/grpc-web", "application/connect+json"}
	f.Add(uint8(1), true, "event: error\r\ndata: {\"error\":\rdata: 1}\n\n")
	f.Add(uint8(2), false, frame(0, "a")+frame(0x80, "grpc-status: 3\r\n"))
	f.Add(uint8(3), false, frame(2, `{"error":{"code":"aborted"}}`))
	f.Fuzz(func(t *testing.T, kind uint8, mcp bool, body string) {
		read := func(at int) answer.Reading {
			w := newWriter(httptest.NewRecorder(), mcp, "Content-Type", types[int(kind)%len(types)])
			_, _ = io.WriteString(w, body[:at])
			_, _ = io.WriteString(w, body[at:])
			return w.End()
		}
		for at := range min(len(body), 256) {
			require.Equal(t, read(0), read(at), "split at %d", at)
		}
	})
}
