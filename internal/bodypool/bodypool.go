// Package bodypool bounds the memory of the request bodies that are read ahead of a handler.
package bodypool

import (
	"context"
	"errors"
	"net/netip"
	"sync"

	"github.com/botbudget/botbudget/internal/clientaddr"
)

const (
	// Small is the most that a body may take without being counted. A server holds as
	// much for any request, and so nobody can keep a small call out.
	Small = 8 << 10
	// Total bounds all other bodies together.
	Total = 320 << 20
	// The last reserve of Total is for parties that hold at most modest.
	reserve = 64 << 20
	modest  = 128 << 10
	// forNamed more is kept from parties with no name, of which anyone can make many.
	forNamed = 64 << 20
	// Any other party may hold a third of what the others leave of the rest, so it always
	// leaves more than it takes.
	fraction = 3
	// MaxShare is what a party may hold if it is alone.
	MaxShare = (Total - reserve - forNamed) / fraction
)

var (
	// ErrShareSpent means that a party's other bodies are in the way.
	ErrShareSpent = errors.New("too many of the caller's bodies are held at once")
	// ErrFull means that other parties' are.
	ErrFull = errors.New("too many bodies are held at once")
	// ErrBarred means that the party has no share.
	ErrBarred = errors.New("the caller's bodies are not held")
)

// Lacks reports whether err says that there was no room for a body.
func Lacks(err error) bool {
	return err != nil && (errors.Is(err, ErrShareSpent) || errors.Is(err, ErrFull) || errors.Is(err, ErrBarred))
}

// A Pool counts bytes. The zero Pool is empty, and it is safe for concurrent use.
type Pool struct {
	mu      sync.Mutex
	held    int
	byParty map[string]int
}

// A Party is whoever has one share: the caller with the Name or, if that is empty, all at
// the address. An IPv6 /48 is one address, since one customer may have all of it.
type Party struct {
	Name string
	Addr netip.Addr
	// Barred says that it has no share.
	Barred bool
}

func (p Party) key() string {
	if p.Name != "" {
		return p.Name
	}
	if site, ok := clientaddr.Site(p.Addr); ok {
		return site.String()
	}
	return clientaddr.Metered(p.Addr).String()
}

// Leases holds those of one request. It serves one goroutine at a time.
type Leases struct {
	Pool *Pool
	// Party pays for the leases that are opened from now on.
	Party  Party
	opened []*Lease
}

// Open returns an empty lease, which lasts until Close at the latest.
func (ls *Leases) Open() *Lease {
	lease := &Lease{pool: ls.Pool, party: ls.Party.key(), named: ls.Party.Name != "", barred: ls.Party.Barred}
	ls.opened = append(ls.opened, lease)
	return lease
}

// Close releases every lease. It may be called again.
func (ls *Leases) Close() {
	for _, lease := range ls.opened {
		lease.Release()
	}
}

// A Lease is the room of one buffer. It is safe for concurrent use. A nil Lease bounds nothing.
type Lease struct {
	pool   *Pool
	party  string
	named  bool
	barred bool
	size   int // under pool.mu
}

// Grow makes the lease cover size bytes. If there is no room, it changes nothing.
func (l *Lease) Grow(size int) error {
	if l == nil || size <= Small {
		return nil
	}
	if l.barred {
		return ErrBarred
	}
	p := l.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.byParty[l.party]
	share := l.shareBeside(p.held - own)
	switch {
	case size <= l.size:
		return nil
	case size > share:
		return ErrFull
	case own-l.size+size > share:
		return ErrShareSpent
	}
	p.resize(l, size)
	return nil
}

// shareBeside returns what a party may hold while the others hold so many bytes.
func (l *Lease) shareBeside(others int) int {
	open := Total - reserve
	if !l.named {
		open -= forNamed
	}
	return max(min((open-others)/fraction, MaxShare), min(modest, Total-others))
}

// Release gives the room back. It may be called again.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.pool.resize(l, 0)
}

func (p *Pool) resize(l *Lease, size int) {
	if p.byParty == nil {
		p.byParty = map[string]int{}
	}
	p.held += size - l.size
	p.byParty[l.party] += size - l.size
	l.size = size
	if p.byParty[l.party] == 0 {
		delete(p.byParty, l.party)
	}
}

type leaseKey struct{}

// WithLease hands a lease to code that is reached through a public interface.
func WithLease(ctx context.Context, lease *Lease) context.Context {
	return context.WithValue(ctx, leaseKey{}, lease)
}

// LeaseFrom returns the lease of [WithLease], or nil.
func LeaseFrom(ctx context.Context) *Lease {
	lease, _ := ctx.Value(leaseKey{}).(*Lease)
	return lease
}
