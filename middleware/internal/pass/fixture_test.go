package pass

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/internal/fault"
)

// Each line of the fixture has an address, the ID and issuer of a pass that was issued
// to it, and the cookie as a browser sends it.
func TestPassesInBrowsersStillCount(t *testing.T) {
	issued := time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
	o := NewOffice(new(fault.List), fault.At("secrets"), []string{"throwaway-visitor-secret-0123456789"}, nil)
	stored, err := os.ReadFile("testdata/passes-r2.txt")
	require.NoError(t, err)
	require.NotEmpty(t, stored)
	for line := range strings.Lines(string(stored)) {
		var addr, id, issuer, cookie string
		_, err := fmt.Sscan(line, &addr, &id, &issuer, &cookie)
		require.NoError(t, err)
		take := func(age time.Duration) Pass {
			return o.Read([]string{cookie}, issued.Add(age))
		}
		p := take(7*24*time.Hour - time.Second)
		require.Equal(t, id, p.ID)
		assert.Equal(t, issuer, p.Issuer)
		assert.Equal(t, issued, p.Issued.UTC())
		assert.Zero(t, take(7*24*time.Hour))

		// What is issued today is read by that release, and shares its ceiling.
		assert.Equal(t, cookie, "botbudget_pass="+o.Renew(&p, issued))
		assert.Equal(t, issuer, o.Check(o.Issue(netip.MustParseAddr(addr), issued), issued).Issuer)
	}
}
