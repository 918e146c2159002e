// Package pace gives each client address an allowance of some costly work.
package pace

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/botbudget/botbudget/internal/bounded"
)

// MaxClients is how many clients are remembered.
const MaxClients = 8192

// Clients holds an allowance for each IPv4 address and IPv6 prefix. It is safe
// for concurrent use.
type Clients struct {
	// A client may spend Burst at once, and regains one Every so often.
	Every time.Duration
	Burst int
	// IPv6Bits is the length of the prefix that counts as one client.
	IPv6Bits int

	mu      sync.Mutex
	clients map[netip.Prefix]*rate.Limiter
}

func (c *Clients) id(addr netip.Addr) netip.Prefix {
	addr = addr.Unmap()
	prefix, _ := addr.Prefix(min(addr.BitLen(), c.IPv6Bits)) // the length always fits
	return prefix
}

// Take spends one from addr's allowance, and reports whether there was one.
func (c *Clients) Take(addr netip.Addr, now time.Time) bool {
	id := c.id(addr)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients == nil {
		c.clients = map[netip.Prefix]*rate.Limiter{}
	}
	allowance := c.clients[id]
	if allowance == nil {
		allowance = rate.NewLimiter(rate.Every(c.Every), c.Burst)
		// Forgetting a client at random helps only someone with thousands
		// of addresses, who has that many allowances anyway.
		bounded.Put(c.clients, MaxClients, id, allowance)
	}
	return allowance.AllowN(now, 1)
}

// Return undoes a Take, for work that turned out to be welcome.
func (c *Clients) Return(addr netip.Addr, now time.Time) {
	id := c.id(addr)
	c.mu.Lock()
	defer c.mu.Unlock()
	if allowance := c.clients[id]; allowance != nil {
		allowance.AllowN(now, -1)
	}
}

// Spent reports whether addr has nothing left.
func (c *Clients) Spent(addr netip.Addr, now time.Time) bool {
	id := c.id(addr)
	c.mu.Lock()
	defer c.mu.Unlock()
	allowance := c.clients[id]
	return allowance != nil && allowance.TokensAt(now) < 1
}
