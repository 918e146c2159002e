package body

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/bodypool"
)

func newLeases() *bodypool.Leases { return &bodypool.Leases{Pool: new(bodypool.Pool)} }

type source struct {
	io.Reader
	closed bool
}

func (s *source) Close() error { s.closed = true; return nil }

func TestHandlerReadsTheSameAfterAnyPeeks(t *testing.T) {
	const text = "0123456789"
	for _, end := range []error{io.EOF, io.ErrUnexpectedEOF} {
		for _, limits := range [][]int{{0}, {9}, {10}, {3, 10}, {20, 3, 20}, {9, 10}} {
			src := &source{Reader: iotest.DataErrReader(io.MultiReader(strings.NewReader(text), iotest.ErrReader(end)))}
			r := &http.Request{Body: src, ContentLength: -1}
			want := end
			if end == io.EOF { //nolint:errorlint // the table's own value
				want = nil
			}
			for _, most := range limits {
				got, err := Peek(r, most, newLeases())
				if most < len(text) {
					require.ErrorIs(t, err, ErrTooLarge)
					continue
				}
				require.Equal(t, want, err)
				require.Equal(t, text, string(got))
			}
			got, err := io.ReadAll(r.Body)
			require.Equal(t, want, err)
			require.Equal(t, text, string(got))
			require.NoError(t, r.Body.Close())
			require.True(t, src.closed)
		}
	}
}

func TestDeclaredLengthCostsNothing(t *testing.T) {
	text := strings.NewReader("abc")
	r := &http.Request{Body: io.NopCloser(text), ContentLength: 1 << 30}
	_, err := Peek(r, 100, newLeases())
	require.ErrorIs(t, err, ErrTooLarge)
	require.Equal(t, 3, text.Len())

	got, err := Peek(r, 1<<30, newLeases())
	require.NoError(t, err)
	require.Less(t, cap(got), 4096)
}
