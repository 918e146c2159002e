package pass

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The application gets each of its own cookies as it was sent, and none of ours.
func FuzzWithout(f *testing.F) {
	f.Add(`a="b c"; botbudget_from=x;botbudget_pass=y; botbudget_other=1`, "\tbotbudget_pass=;d=e")
	cookiesIn := func(lines []string) (cookies []string) {
		for _, c := range (&http.Request{Header: http.Header{"Cookie": lines}}).Cookies() {
			cookies = append(cookies, c.Name+"="+c.Value)
		}
		return cookies
	}
	isOurs := func(cookie string) bool {
		return strings.HasPrefix(cookie, passName) || strings.HasPrefix(cookie, noteName)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		sent := []string{first, second}
		kept, note, found := Without(sent)
		require.Subset(t, cookiesIn(kept), slices.DeleteFunc(cookiesIn(sent), isOurs))
		require.True(t, found || note == "")
		require.NotContains(t, note, ";")

		_, _, foundAgain := Without(kept)
		require.False(t, foundAgain)
	})
}
