package answer_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/botbudget/botbudget/middleware/internal/answer"
)

type discard http.Header

func (d discard) Header() http.Header          { return http.Header(d) }
func (discard) WriteHeader(int)                {}
func (discard) Write(p []byte) (int, error)    { return len(p), nil }
func (discard) Stamp(http.Header, int, []byte) {}

func BenchmarkReading(b *testing.B) {
	for name, members := range map[string]string{
		"long string":  `"text":"` + strings.Repeat("some words ", 6000) + `",`,
		"escapes":      `"text":"` + strings.Repeat(`{\"a\":\"b\\n\"}`, 4000) + `",`,
		"dense":        `"content":[` + strings.Repeat(`{"a":[1,true],"b":"c"},`, 3000) + `0],`,
		"many members": strings.Repeat(`"ab":1,`, 9000),
		"small":        `"content":[{"type":"text","text":"no such city"}],`,
	} {
		doc := []byte(`{"jsonrpc":"2.0","id":1,"result":{` + members + `"isError":true}}`)
		run := func(how string, failed func() bool) {
			b.Run(name+"/"+how, func(b *testing.B) {
				b.SetBytes(int64(len(doc)))
				b.ReportAllocs()
				for b.Loop() {
					if !failed() {
						b.Fatal("misread")
					}
				}
			})
		}
		reading := func(contentType string, body []byte) func() bool {
			to := discard{"Content-Type": {contentType}}
			return func() bool {
				w := answer.Writer{ResponseWriter: to, Stamper: to, MCP: true}
				_, _ = w.Write(body)
				return w.End().ErrorBody
			}
		}
		run("json.Valid", func() bool { return json.Valid(doc) })
		run("body", reading(jsonType, doc))
		run("event", reading(streamType, []byte("data: "+string(doc)+"\n\n")))
	}
}

func (discard) Hijacked()   {}
func (discard) Writing()    {}
func (discard) Wrote(int64) {}
