package signature

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestComponents(t *testing.T) {
	r := readRequest(t, "GET /a%2Fb|c?x=1;2+~*%zz&twice&twice= HTTP/1.1\r\nHost: API.example.com:443\r\n"+
		"Dict: a=1,  b=(x   y);p\r\nDict: c\r\nList: a,a\r\nEmpty:\r\nName: é\r\n\r\n")
	r.Trailer = http.Header{"Late": {"t"}}
	r.Header.Set("Big", strings.Repeat("a", maxBaseBytes))
	r.Header.Set("Broken", "a\nb")
	m := Message{Request: r, Scheme: "HTTPS"}
	for id, want := range map[string]string{
		`"@authority"`:            "api.example.com",
		`"@scheme"`:               "https",
		`"@path"`:                 "/a%2Fb|c",
		`"@query"`:                "?x=1;2+~*%zz&twice&twice=",
		`"@query-param";name="x"`: "1%3B2%20%7E*%25zz",
		`"dict"`:                  "a=1,  b=(x   y);p, c",
		`"dict";sf`:               "a=1, b=(x y);p, c",
		`"list";sf`:               "a, a",
		`"dict";key="c"`:          "?1",
		`"name";bs`:               ":w6k=:",
		`"empty"`:                 "",
		`"late";tr`:               "t",
	} {
		got, err := componentValue(m, id)
		assert.NoError(t, err, id)
		assert.Equal(t, want, got, id)
	}
	for _, id := range []string{
		`"@status"`, `"@path";req`, `"@nope"`, `"@signature-params"`, `"Dict"`, `dict`, `""`, `"dict";x`, `"dict";sf=?0`,
		`"dict";bs;sf`, `"dict";key="z"`, `"dict";name="x"`, `"@path";sf`, `"@query-param"`, `"@query-param";name="twice"`,
		`"@query-param";name="z"`, `"late"`, `"name"`, `"big"`, `"big";sf`, `"broken"`, `"dict" "dict"`,
		`"dict";sf;key="a" "dict";key="a";sf`,
	} {
		_, err := componentValue(m, id)
		assert.Error(t, err, id)
	}
}

func TestParseFaults(t *testing.T) {
	repeat := func(n int, format, separator string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, separator)
	}
	for _, tt := range [][3]string{
		{"a=(), b=()", "a=::", "not in Signature"},
		{"a=()", "a=::, b=::", "not in Signature-Input"},
		{"a=1", "a=::", "parentheses"},
		{"a=()", "a=1", "base64"},
		{"a=(", "a=::", "Dictionary"},
		{"a=(" + repeat(33, `"h%d"`, " ") + ")", "a=::", "32 components"},
		{repeat(33, "s%d=()", ","), repeat(33, "s%d=::", ","), "32 signatures"},
	} {
		_, err := Parse(http.Header{inputField: {tt[0]}, signatureField: {tt[1]}})
		assert.ErrorContains(t, err, tt[2])
	}
}
