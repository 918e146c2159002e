package urlquery

import (
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPairsHasBothReadingsOfASemicolon(t *testing.T) {
	assert.Equal(t, []Pair{
		{"a", "1=%32", 1, false},
		{"", "", 2, false},
		{"b", "2;c", 3, true},
		{"b", "2", 3, true},
		{"c", "", 3, true},
	}, slices.Collect(Pairs("a=1=%32&&b=2;c&")))
}

func TestUnescapeKeepsABadEscape(t *testing.T) {
	for escaped, want := range map[string]string{"%": "%", "%41%4": "A%4", "%zz+%2B": "%zz +", "%%41": "%A"} {
		got, wellFormed := Unescape(escaped)
		assert.Equal(t, want, got)
		assert.False(t, wellFormed, escaped)
	}
}

func FuzzUnescapeAgreesWithNetURL(f *testing.F) {
	for _, seed := range []string{"", "plain", "a+b%2B%ff", "%4"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, escaped string) {
		want, err := url.QueryUnescape(escaped)
		got, wellFormed := Unescape(escaped)
		assert.Equal(t, err == nil, wellFormed)
		if wellFormed {
			assert.Equal(t, want, got)
		}
	})
}
