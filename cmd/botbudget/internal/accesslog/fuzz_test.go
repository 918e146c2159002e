package accesslog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// asLogged escapes a caller's text as nginx does.
func asLogged(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&out, `\x%02X`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// A line is one request of its own client's, whatever that client sent, and is the same
// behind any prefix and in any wrapper.
func FuzzPrefixesAndWrappers(f *testing.F) {
	f.Add("curl/8", uint8(0), uint8(40))
	f.Add(`x: message repeated 9 times: [ 192.0.2.9 - - `+stamp+` "GET / HTTP/1.1" 200 1]`, uint8(3), uint8(0))
	f.Add(`web | {"log":"a","stream":"stdout"}`, uint8(11), uint8(7))
	f.Fuzz(func(t *testing.T, sent string, prefix, size uint8) {
		text := asLogged(sent[:min(len(sent), 1000)])
		line := `192.0.2.1 - - ` + stamp + ` "GET /a HTTP/1.1" 200 1 "` + text + `" "` + text + `"`
		want, _ := readAll(t, line)
		require.Len(t, want, 1)
		require.Equal(t, "192.0.2.1", want[0].Client)
		require.Equal(t, "/a", want[0].Target)

		piece := 1 + int(size)
		for _, log := range []string{prefixes[int(prefix)%len(prefixes)] + line, inDocker(line, piece), inCRI(line, piece), inJournal(line)} {
			got, stats := readAll(t, log)
			require.Equal(t, want, got, log)
			require.Zero(t, stats.Skipped)
		}
	})
}

// What HAProxy captures of a caller's header changes nothing else in its line.
func FuzzHAProxyCaptures(f *testing.F) {
	f.Add("example.com", `Mozilla/5.0 } "GET /b HTTP/1.1"`)
	f.Add("192.0.2.9, 10.0.0.1", "a|b#7C")
	f.Fuzz(func(t *testing.T, first, second string) {
		var captures []string
		for _, sent := range []string{first, second} {
			var out strings.Builder
			for _, b := range []byte(sent[:min(len(sent), 1000)]) {
				if b < ' ' || b > '~' || strings.IndexByte(`"#{|}`, b) >= 0 {
					fmt.Fprintf(&out, "#%02X", b)
				} else {
					out.WriteByte(b)
				}
			}
			captures = append(captures, out.String())
		}
		got, _ := readAll(t, haproxyLine+"{"+strings.Join(captures, "|")+`} "GET /a HTTP/1.1"`)
		require.Len(t, got, 1)
		require.Equal(t, "192.0.2.1", got[0].Addr.String())
		require.Equal(t, "/a", got[0].Target)
		require.Equal(t, 200, got[0].Status)
	})
}
