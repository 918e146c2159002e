package keyed

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
)

// Two requests share a bucket that is by request only if one caller asks for the same, and the
// handler still gets each body.
func FuzzByRequest(f *testing.F) {
	f.Add("ann", "a=1", "{}", "ann", "a=1", "{}")
	f.Add("ann", "a=1", "b", "ann", "a=1b", "")
	f.Add("ann", "a=A", "", "Ann", "a=a", "")
	k := compile(f, "request")
	ownersOf := func(t *testing.T, caller, query, content string) []string {
		r := request(query, "", content)
		r.ContentLength = int64(len(content))
		owners, err := k.Owners(r, nil, &identity.Identity{Caller: caller}, newLeases(), heir)
		require.NoError(t, err)
		require.Len(t, owners, 1)
		left, err := io.ReadAll(r.Body)
		require.NoError(t, err)
		require.Equal(t, content, string(left))
		return owners
	}
	f.Fuzz(func(t *testing.T, caller, query, content, otherCaller, otherQuery, otherContent string) {
		if len(content) > MaxBody {
			return
		}
		same := caller == otherCaller && query == otherQuery && content == otherContent
		require.Equal(t, same, ownersOf(t, caller, query, content)[0] == ownersOf(t, otherCaller, otherQuery, otherContent)[0])
	})
}
