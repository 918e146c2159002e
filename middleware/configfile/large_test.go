package configfile

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
)

// manyAccounts puts account i, whose key is "key-i", on line 6+3i.
func manyAccounts(n int) string {
	var b strings.Builder
	b.WriteString("mode: shadow\nx-paid: &paid {tier: paid}\ntiers: {paid: {unmetered: true}}\naccounts:\n  keys:\n")
	for i := range n {
		fmt.Fprintf(&b, "  - id: c%d # note\n    <<: *paid\n    secret: {sha256: %x}\n", i, sha256.Sum256(fmt.Append(nil, "key-", i)))
	}
	return b.String() + "x_headers: true\n"
}

func TestAHundredThousandAccounts(t *testing.T) {
	cfg, faults := load(t, manyAccounts(100_000))
	require.Empty(t, faults)
	assert.True(t, cfg.XHeaders)
	for i := range 100_000 {
		got, err := cfg.Account(&http.Request{Header: http.Header{"Authorization": {fmt.Sprint("Bearer key-", i)}}})
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint("c", i), got.ID)
		require.Equal(t, identity.Tier("paid"), got.Tier)
	}
}

func TestFaultsInALongListKeepTheirLines(t *testing.T) {
	src := manyAccounts(2001)
	for _, i := range []int{0, 1000, 2000} {
		id := fmt.Sprintf("id: c%d ", i)
		assertFaults(t, strings.Replace(src, id, `id: "" `, 1), fmt.Sprintf("%d: accounts.keys[%d].id is empty", 6+3*i, i))
		assertFaults(t, strings.Replace(src, id, "id: `a ", 1), fmt.Sprintf("%d: the line is not valid YAML", 6+3*i))
	}
	assertFaults(t, strings.Replace(src, "sha256: ", "sha256: 0", 1), "8: accounts.keys[0].secret is not a SHA-256 digest")

	_, faults := load(t, strings.ReplaceAll(src, "<<:", "colour:"))
	require.Len(t, faults, maxListed+1)
	assert.Contains(t, faults[maxListed], "and 1901 more")
}
