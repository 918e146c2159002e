package accesslog

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const criTime = "2027-01-01T00:00:00.123456789Z"

var prefixes = []string{
	criTime + " stdout F ",
	"2027-01-01T01:00:00.123456789+01:00 stderr F:tag ",
	criTime + " ",
	"Jan  1 00:00:00 web1 caddy[812]: ",
	"Jan  1 00:00:00 10.0.0.9 nginx: ",
	"2027-01-01T00:00:00+0000 web1 caddy[812]: ",
	"[ 1234.567890] web1 caddy[812]: ",
	"<134>Jan  1 00:00:00 haproxy[812]: ",
	"<134>1 2027-01-01T00:00:00.000001+00:00 - haproxy 812 - - ",
	`<134>1 2027-01-01T00:00:00Z web1 nginx - - [a@1 b="c d"][e@1 f="g"] `,
	"<6>",
	"web-1  | ",
	"\x1b[36mweb-1  |\x1b[0m " + criTime + " ",
	"[pod/web-5d8/caddy] ",
	criTime + " stdout F <134>Jan  1 00:00:00 haproxy[812]: ",
}

func eachLine(log string, wrap func(line string) string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(log, "\n") {
		out.WriteString(wrap(line) + "\n")
	}
	return out.String()
}

// inCRI splits a line into pieces of size bytes, with other output between them.
func inCRI(line string, size int) (out string) {
	for ; len(line) > size; line = line[size:] {
		out += criTime + " stdout P " + line[:size] + "\n" + criTime + " stderr F \n"
	}
	return out + criTime + " stdout F " + line
}

func inJournal(line string) string {
	message, _ := json.Marshal(line)
	return `{"__CURSOR":"s=0a","MESSAGE":` + string(message) + `,"_HOSTNAME":"web1"}`
}

func TestAPrefixChangesNoFormat(t *testing.T) {
	logs := []string{
		caddyLine, `unix: - - ` + stamp + ` "GET / HTTP/1.1" 200 1`, `pc.example - - ` + stamp + ` "GET / HTTP/1.1" 200 1`,
		`{"msg":"botbudget decision","v":1,"at":"2026-03-01T10:00:00Z","trust_tier":"T2","outcome":"allowed","method":"GET","path":"/"}`,
	}
	for _, s := range samples {
		logs = append(logs, s.log)
	}
	wraps := []func(string) string{
		inJournal,
		func(line string) string { return inCRI(line, 1) },
		func(line string) string { return inCRI(line, 40) },
	}
	for _, prefix := range prefixes {
		wraps = append(wraps, func(line string) string { return prefix + line })
	}
	for _, log := range logs {
		want, _ := readAll(t, log)
		require.Len(t, want, 1)
		for _, wrap := range wraps {
			wrapped := eachLine(log, wrap)
			got, stats := readAll(t, wrapped)
			assert.Equal(t, want, got, wrapped)
			assert.Zero(t, stats.Skipped, wrapped)
		}
	}
}

func TestAFormatMayDescribeThePrefixOrNot(t *testing.T) {
	const layout, line = `$time_iso8601 | $remote_addr | "$request"`, `2026-03-01T10:00:00Z | 192.0.2.1 | "GET /a HTTP/1.1"`
	for text, log := range map[string]string{
		layout:                          "web-1 | " + line + "\n" + inCRI(line, 9),
		`$collected stdout F ` + layout: inCRI(line, 99) + "\n" + inCRI(line, 9),
	} {
		format, err := ParseFormat(text)
		require.NoError(t, err)
		got, err := drain(t, NewReader([]Source{{Name: "log", Reader: strings.NewReader(log), Format: format}}, 0))
		require.Len(t, got, 2, err)
		assert.Equal(t, got[0], got[1])
		assert.Equal(t, start, got[0].Time)
	}
}

func TestALinesOwnStartIsNoPrefix(t *testing.T) {
	const request = " " + stamp + ` "GET / HTTP/1.1" 200 1`
	for line, client := range map[string]string{
		`192.0.2.1 - a | 203.0.113.9 - -` + request: "192.0.2.1",
		`example.com 2001:db8:: - -` + request:      "2001:db8::",
		`example.com unix: - -` + request:           "unix:",
	} {
		got, _ := readAll(t, line)
		assert.Equal(t, client, got[0].Client)
	}
}

func TestRepeatsThatSyslogFoldedAreCounted(t *testing.T) {
	const header = "Jan  1 00:00:00 web1 nginx: "
	got, stats := readAll(t, header+combinedLine+"\n"+header+"message repeated 9 times: [ "+combinedLine+"]")
	require.Len(t, got, 10)
	assert.Equal(t, got[0], got[9])
	assert.EqualValues(t, 10, stats.Lines)
}
