package answer_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/cachestatus"
	"github.com/botbudget/botbudget/middleware/internal/answer"
)

func TestHasError(t *testing.T) {
	for body, want := range map[string]bool{
		`{"error":"no"}`:          true,
		` {"id":1, "error": {"co`: true,
		`{"error":null}`:          false,
		`{"error": [ ]}`:          false,
		`{"error":`:               false,
		`{"data":{"error":"no"}}`: false,
		`{"level":"error"}`:       false,
		`[{"error":"no"}]`:        false,
	} {
		require.Equal(t, want, answer.HasError([]byte(body)), body)
	}
	require.True(t, answer.HasError([]byte(`{"pad":"`+strings.Repeat("x", 4096)+`","error":"no"}`)), "at any offset")
}

type stamps []int

func (s *stamps) Hijacked()   {}
func (s *stamps) Writing()    {}
func (s *stamps) Wrote(int64) {}

func (s *stamps) Stamp(_ http.Header, status int, _ []byte) { *s = append(*s, status) }

func TestWriterReadsTheAnswerAndPassesItOn(t *testing.T) {
	const failure = `{"error":"no"}`
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(z, failure)
	require.NoError(t, z.Close())

	for name, c := range map[string]struct {
		field, value string
		status       int
		writes       []string
		want         answer.Reading
	}{
		"silent":          {want: answer.Reading{Status: 200}},
		"interim":         {status: 103, want: answer.Reading{Status: 200}},
		"failing status":  {status: 502, writes: []string{failure}, want: answer.Reading{Status: 502}},
		"error in pieces": {writes: []string{`{"err`, `or":"no"}`}, want: answer.Reading{Status: 200, ErrorBody: true}},
		"gzipped error":   {"Content-Encoding", "gzip", 0, []string{zipped.String()}, answer.Reading{Status: 200, ErrorBody: true}},
		"not JSON":        {"Content-Type", "text/plain", 0, []string{failure}, answer.Reading{Status: 200}},
		"cache hit":       {"Cache-Status", "edge; hit", 0, nil, answer.Reading{Status: 200, Cache: cachestatus.Hit}},
	} {
		var stamped stamps
		sent := httptest.NewRecorder()
		w := answer.Writer{ResponseWriter: sent, Stamper: &stamped}
		if c.field != "" {
			w.Header().Set(c.field, c.value)
		}
		if c.status != 0 {
			w.WriteHeader(c.status)
		}
		for _, part := range c.writes {
			_, _ = w.Write([]byte(part))
		}
		w.Returned(http.StatusOK)
		require.Equal(t, c.want, w.End(), name)
		require.Equal(t, stamps{c.want.Status}, stamped, name)
		require.Equal(t, strings.Join(c.writes, ""), sent.Body.String(), name)
	}
}
