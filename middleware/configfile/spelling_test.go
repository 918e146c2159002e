package configfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// outline shows what parse makes of src, with every text in quotes.
func outline(t *testing.T, src string) string {
	t.Helper()
	r := &report{}
	root := parse([]byte(src), r)
	require.NoError(t, r.err(), src)
	return outlineOf(root)
}

func outlineOf(n *node) string {
	var parts []string
	for _, item := range n.items {
		parts = append(parts, outlineOf(item))
	}
	for _, e := range n.entries {
		parts = append(parts, e.key+"="+outlineOf(e.value))
	}
	if n.kind == scalar {
		return "'" + n.text + "'"
	}
	return fmt.Sprint(parts)
}

func TestLooseSpellings(t *testing.T) {
	for src, want := range map[string]string{
		`{a:1, b:"x, y", c:[d:e], f:{g:/h}}`:               "[a='1' b='x, y' c=['d:e'] f=[g='/h']]",
		"{url:https://a.example:1, n:1,000}":               "[url='https://a.example:1' n='1,000']",
		"a: [b]# c\nd: 'e'# f":                             "[a=['b'] d='e']",
		"a: [fe80::, ::, ::1, -, %20]":                     "[a=['fe80::' '::' '::1' '-' '%20']]",
		"a: %20* # b":                                      "[a='%20*']",
		`{"a":"\ud83d\ude00\/"}`:                           "[a='😀/']",
		"a: &größe 1\nb: *größe":                           "[a='1' b='1']",
		"a:\n  b:\n    - {c: 1,\nd: 2}\n    -\n    {e: 3}": "[a=[b=[[c='1' d='2'] [e='3']]]]",
		"%YAML 1.2\na: 1":                                  "[a='1']",
		"a:\n[b]\nc:\nd\ne:\n'f'":                          "[a=['b'] c='d' e='f']",
		"# \x1b[0m \u0085 \u2028 b\na: 1":                  "[a='1']",
	} {
		assert.Equal(t, want, outline(t, src), src)
	}
}

func TestTextThatLooksLikeSyntaxIsKept(t *testing.T) {
	for src, want := range map[string]string{
		`a: GET /{b:c}#d`:                 "[a='GET /{b:c}#d']",
		`a: ['{b:c}''#', "\"{d:e}#"]`:     `[a=['{b:c}'#' '"{d:e}#']]`,
		"- a: |\n    {b:c}#\n  d: {e:f}":  "[[a='{b:c}#' d=[e='f']]]",
		"a: b\n  {c:d} 'e\nf: {g:h}":      "[a='b {c:d} 'e' f=[g='h']]",
		"a: {b:c: d} # it's {e:f\ng: [h]": "[a=[b:c='d'] g=['h']]",
		"a:\n'b''c': d\ne:\nf: g":         "[a=[] b'c='d' e=[] f='g']",
		`a: '\ud83d\ude00'`:               `[a='\ud83d\ude00']`,
	} {
		assert.Equal(t, want, outline(t, src), src)
	}
}

func TestSyntaxFaultsNameTheLineToMend(t *testing.T) {
	for src, line := range map[string]int{
		"mode:shadow\n\nx_headers: true":                1,
		"mode:shadow # why\n# more\nx_headers: true":    1,
		"mode: shadow\nx_headers:true\norigins: []":     2,
		"mode shadow\nx_headers: true":                  1,
		"tiers\n  a: {}":                                1,
		"capacity:\n  in_flight:3\n  wait: 1s":          2,
		"mode: shadow\n x_headers: true":                2,
		"signup_url: \"a\nmode: shadow\norigins: []":    1,
		"mode: shadow\norigins: [\n  a,\n  b\n\n":       2,
		"origins: [\n  a # one\n  b # two\n]":           3,
		"tiers:\n  a:\n    unmetered: true\n   mode: x": 4,
	} {
		assertFaults(t, src, fmt.Sprintf("%d: the line is not valid YAML", line))
	}
	assertFaults(t, "mode: shadow\nx-a: &a [*a]", `2: the alias "*a" is undefined`)
	assertFaults(t, "mode: shadow\ntiers: {[a]: {}}", "2: the key is a list")
}

func FuzzStandardizeKeepsLines(f *testing.F) {
	f.Add("%YAML 1.2\n---\na: {b:'c', d: [e::]}# f\ng: |\n  h\n")
	f.Fuzz(func(t *testing.T, raw string) {
		if src, ok := cleanText([]byte(raw), &report{}); ok {
			require.Equal(t, strings.Count(src, "\n"), strings.Count(standardize(src), "\n"))
		}
	})
}
