package pace

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAllowanceIsPerPrefixAndRefills(t *testing.T) {
	c, now := Clients{Every: time.Second, Burst: 1, IPv6Bits: 64}, time.Now()
	first, neighbour := netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("2001:db8::2")
	assert.True(t, c.Take(first, now))
	assert.True(t, c.Spent(neighbour, now))
	assert.False(t, c.Take(neighbour, now))
	assert.False(t, c.Spent(netip.MustParseAddr("2001:db8:0:1::1"), now))
	assert.False(t, c.Spent(first, now.Add(time.Second)))
}

func TestClientsAreBounded(t *testing.T) {
	c := Clients{Every: time.Second, Burst: 1, IPv6Bits: 64}
	for i := range 10 * MaxClients {
		c.Take(netip.AddrFrom4([4]byte{198, 18 + byte(i>>16), byte(i >> 8), byte(i)}), time.Now())
	}
	assert.Len(t, c.clients, MaxClients)
}

func TestWhatIsReturnedCanBeTakenAgain(t *testing.T) {
	c, addr, now := &Clients{Every: time.Hour, Burst: 1}, netip.MustParseAddr("192.0.2.1"), time.Now()
	assert.True(t, c.Take(addr, now))
	c.Return(addr, now)
	c.Return(addr, now)
	assert.True(t, c.Take(addr, now))
	assert.False(t, c.Take(addr, now), "no more than the burst")
}
