package coding

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever a caller offers, the handler is offered only codings that can be read.
func FuzzNarrow(f *testing.F) {
	f.Add("br, GZIP;q=0.5", "*;q=0.001")
	f.Add("x-gzip, zstd;q=0", "identity;q=NaN,,")
	const field = "Accept-Encoding"
	f.Fuzz(func(t *testing.T, first, second string) {
		sent := http.Header{field: {first, second}}
		r := &http.Request{Header: sent}
		Narrow(r, field)
		require.Equal(t, []string{first, second}, sent[field], "the caller's own header changed")
		for item := range strings.SplitSeq(strings.Join(r.Header[field], ","), ",") {
			name, _, _ := strings.Cut(item, ";")
			require.Contains(t, []string{"", "gzip", "x-gzip", "deflate", "identity"}, strings.ToLower(strings.TrimSpace(name)))
		}
	})
}
