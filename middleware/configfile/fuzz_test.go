package configfile

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
)

// The rewriting of loose spellings changes no text that is in quotes, in any place that it may stand.
func FuzzQuotedTextIsKept(f *testing.F) {
	for _, text := range []string{`{a:b}#c`, `it's "x", [y]: &z *z`, `\ud83d\ude00 😀`, "%YAML 1.2", "- |", ": "} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
			return
		}
		doubleQuoted, err := json.Marshal(text)
		require.NoError(t, err)
		singleQuoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
		for _, quoted := range []string{string(doubleQuoted), singleQuoted} {
			src := strings.ReplaceAll("a: TEXT# note\nb: {c:TEXT, d:[TEXT]}\ne:\n- TEXT\nf: {g:1}", "TEXT", quoted)
			want := strings.ReplaceAll("[a='TEXT' b=[c='TEXT' d=['TEXT']] e=['TEXT'] f=[g='1']]", "TEXT", text)
			require.Equal(t, want, outline(t, src), src)
		}
	})
}
