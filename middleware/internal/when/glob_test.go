package when

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/internal/route"
)

var globToken = regexp.MustCompile(`(?s)\\[*\\?\[{|$:]|\*\*|.`)

// oracle matches a glob by way of a regular expression.
func oracle(source, text string, separator byte) bool {
	if separator == '/' && source != "/" {
		source = strings.TrimSuffix(source, "/")
	}
	pattern, tokens := "", globToken.FindAllString(source, -1)
	for i := 0; i < len(tokens); i++ {
		switch token := tokens[i]; {
		case token == "**" && separator == '/' && i > 0 && tokens[i-1] == "/" && i+1 < len(tokens) && tokens[i+1] == "/":
			pattern += "(?:.*/)?"
			i++
		case token == "**", token == "*" && separator == 0:
			pattern += ".*"
		case token == "*":
			pattern += "[^" + string(separator) + "]*"
		case len(token) == 2 && token[0] == '\\':
			pattern += regexp.QuoteMeta(token[1:])
		default:
			pattern += regexp.QuoteMeta(token)
		}
	}
	re := regexp.MustCompile("(?s)^" + pattern + "$")
	if separator != '/' {
		return re.MatchString(text)
	}
	text = strings.TrimSuffix(text, "/")
	return re.MatchString(text) || re.MatchString(text+"/")
}

func FuzzGlob(f *testing.F) {
	long := strings.Repeat("a", 61)
	for _, seed := range [][2]string{
		{"/a/**", "/a"}, {"/**/x", "/x"}, {"/**/x", "/ax"}, {"/a/**/**/b", "/a/b/"}, {"/*/b", "/a/c/b"}, {"*.b", "a.c.b"},
		{`a\*`, "a*"}, {`a\*`, "ab"}, {`a\b`, `a\b`}, {"/É*k", "/é\u212a"}, {"", ""}, {"/", "/"},
		{"/" + long + "/**/x", "/" + long + "/x"}, {"/" + long + "a/**/x", "/" + long + "a/b/x"},
		{strings.Repeat("*a", 100) + "b", strings.Repeat("a", 5000)},
		{"*.Ask", "x.a\u017f\u212a"}, {"ask*", "A\u017f\u212a!"}, {`*a\*b`, "xA*b"}, {"a*b*c", "abxc"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		if valueSyntax.check(source) != "" || strings.ContainsRune(source, '\uFFFD') {
			t.Skip() // the oracle takes U+FFFD for any invalid byte
		}
		for _, separator := range []byte{0, '/', '.'} {
			want := No
			if oracle(source, text, separator) {
				want = Yes
			} else if oracle(route.Fold(source), route.Fold(text), separator) {
				want = Maybe
			}
			gs := globs{newGlob(source, separator)}
			require.Equal(t, want, gs.judge(text), "%q on %q, separator %q", source, text, separator)
			require.True(t, want == No || gs.mayMatch(sketchOf(text)), "the sketch of %q hides %q", text, source)
		}
	})
}
