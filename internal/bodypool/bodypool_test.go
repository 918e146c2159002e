package bodypool

import (
	"net/netip"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGreedyPartiesLeaveRoomForOthers(t *testing.T) {
	var pool Pool
	var all []*Leases
	named := &Lease{named: true}
	take := func(size int) error {
		leases := &Leases{Pool: &pool, Party: Party{Name: strconv.Itoa(len(all))}}
		all = append(all, leases)
		return leases.Open().Grow(size)
	}
	require.ErrorIs(t, take(MaxShare+1), ErrFull)
	for range 6 {
		require.NoError(t, take(named.shareBeside(pool.held)))
	}
	require.NoError(t, take(4<<20+1), "the largest MCP call")
	for range 500 {
		require.NoError(t, take(named.shareBeside(pool.held)))
	}
	require.ErrorIs(t, take(modest+1), ErrFull)
	for named.shareBeside(pool.held) > Small {
		require.NoError(t, take(named.shareBeside(pool.held)))
	}
	require.ErrorIs(t, take(Small+1), ErrFull)
	require.NoError(t, take(Small))
	require.LessOrEqual(t, pool.held, Total)

	for _, leases := range all {
		leases.Close()
		leases.Close()
	}
	require.Zero(t, pool.held)
	require.Empty(t, pool.byParty)
}

func TestOneSiteHasOneShare(t *testing.T) {
	var pool Pool
	at := func(addr string) *Lease {
		return (&Leases{Pool: &pool, Party: Party{Addr: netip.MustParseAddr(addr)}}).Open()
	}
	first := at("2001:db8:1:1::1")
	require.NoError(t, first.Grow(MaxShare/2))
	require.NoError(t, first.Grow(MaxShare))
	require.ErrorIs(t, at("2001:db8:1:2::1").Grow(Small+1), ErrShareSpent)
	require.NoError(t, at("2001:db8:2::1").Grow(MaxShare/2))
	first.Release()
	require.NoError(t, at("2001:db8:1:2::1").Grow(MaxShare/2))
}

func TestAddressesLeaveRoomForAccounts(t *testing.T) {
	var pool Pool
	for host := range byte(200) {
		lease := (&Leases{Pool: &pool, Party: Party{Addr: netip.AddrFrom4([4]byte{192, 0, 2, host})}}).Open()
		require.NoError(t, lease.Grow(lease.shareBeside(pool.held)))
	}
	require.NoError(t, (&Leases{Pool: &pool, Party: Party{Name: "account:ann"}}).Open().Grow(8<<20))
}
