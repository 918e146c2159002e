package directory

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	maxSettled   = 1024
	maxNewcomers = 512
	maxInFlight  = 64 // for each of the two
	inUseFor     = time.Hour

	// Anyone can invent queries and paths on someone else's host, so one host
	// gets only so many of the settled places.
	maxSettledPerHost = 16

	// Every directory has room for assuredKeys, so a full cache never stands in
	// the way of an ordinary rotation. Further keys come from its pool's spares.
	assuredKeys       = 8
	settledSpareKeys  = 4096
	newcomerSpareKeys = 2048

	allowanceBurst = 20
	allowanceEvery = 6 * time.Second

	logBurst = 10
	logEvery = 10 * time.Second
)

// A pool is a group of entries that compete for room, fetches and log lines
// with each other and with no one else.
type pool struct {
	members      map[*entry]struct{}
	maxMembers   int
	maxSpareKeys int
	inFlight     chan struct{} // a semaphore
	logPace      *rate.Limiter
}

func newPool(members, spareKeys, inFlight int) *pool {
	return &pool{
		members:      map[*entry]struct{}{},
		maxMembers:   members,
		maxSpareKeys: spareKeys,
		inFlight:     make(chan struct{}, inFlight),
		logPace:      rate.NewLimiter(rate.Every(logEvery), logBurst),
	}
}

// place puts e in the cache, in p.
func (c *Cache) place(e *entry, p *pool) {
	delete(e.pool.members, e)
	e.pool = p
	p.members[e] = struct{}{}
	c.entries[e.url] = e
}

// othersOnHost counts the members of p that share e's host and were used after
// cutoff.
func (p *pool) othersOnHost(e *entry, cutoff int64) int {
	n, host := 0, e.host()
	for other := range p.members {
		if other != e && other.used.Load() > cutoff && other.host() == host {
			n++
		}
	}
	return n
}

// makeRoom evicts members of p, least recently used first, until e fits, and
// reports whether it does. It spares those being fetched or used after cutoff.
// The scan is paid once per fetch, and saves each hit from reordering a list.
func (c *Cache) makeRoom(p *pool, e *entry, cutoff int64) bool {
	for {
		members, spareKeys := 1, e.spareKeys()
		var oldest *entry
		for other := range p.members {
			if other == e {
				continue
			}
			members++
			spareKeys += other.spareKeys()
			used := other.used.Load()
			if other.Fetching == nil && used <= cutoff && (oldest == nil || used < oldest.used.Load()) {
				oldest = other
			}
		}
		if members <= p.maxMembers && spareKeys <= p.maxSpareKeys {
			return true
		}
		if oldest == nil {
			return false
		}
		delete(p.members, oldest)
		delete(c.entries, oldest.url)
	}
}
