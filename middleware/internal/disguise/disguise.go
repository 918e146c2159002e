// Package disguise remembers callers whose requests for assets turned out to be
// for pages. Only the answer can tell the two apart, and by then the work is done,
// so a caller that keeps doing it pays for a page up front.
package disguise

import (
	"hash/maphash"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/bounded"
	"github.com/botbudget/botbudget/retrybudget"
)

const (
	// streak is how many pages in a row make one endpoint suspect.
	streak = 3
	// MostUnpaid is the most pages that a caller gets before all of its assets
	// are suspect.
	MostUnpaid = 20

	// memory is the least time that a count is kept.
	memory = 10 * time.Minute
	// mostCounts bounds the memory. Past it, a new count displaces a random one.
	mostCounts = 1 << 16
)

// A Memory is safe for concurrent use. The zero Memory is empty.
type Memory struct {
	// quietAt is the Unix time when the last count is forgotten.
	quietAt atomic.Int64
	mu      sync.RWMutex
	seed    maphash.Seed
	counts  map[uint64]count
}

type count struct{ n, forgetAt int64 }

// Suspects reports whether the request must pay for a page. allowance returns how
// many pages the caller may get without that.
func (m *Memory) Suspects(caller string, r *http.Request, now time.Time, allowance func() int64) bool {
	if now.Unix() >= m.quietAt.Load() {
		return false
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	unpaid := m.count(m.key(caller, ""), now).n
	return unpaid > 0 && (unpaid >= allowance() || m.count(m.key(caller, retrybudget.Endpoint(r)), now).n >= streak)
}

// NotePage records a page that was admitted as an asset. span is how long the
// page's limits take to refill: forgetting sooner would give the caller more.
func (m *Memory) NotePage(caller string, r *http.Request, now time.Time, span time.Duration) {
	forgetAt := now.Add(max(span, memory)).Unix()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counts == nil {
		m.seed, m.counts = maphash.MakeSeed(), map[uint64]count{}
	}
	for _, key := range [...]uint64{m.key(caller, ""), m.key(caller, retrybudget.Endpoint(r))} {
		c := m.count(key, now)
		if c.n == 0 {
			c.forgetAt = forgetAt
		}
		c.n++
		bounded.Put(m.counts, mostCounts, key, c)
	}
	m.quietAt.Store(max(m.quietAt.Load(), forgetAt))
}

// NoteAsset records that a suspect request was for a real asset.
func (m *Memory) NoteAsset(caller string, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.counts, m.key(caller, retrybudget.Endpoint(r)))
}

func (m *Memory) key(caller, endpoint string) uint64 {
	return maphash.Comparable(m.seed, [2]string{caller, endpoint})
}

func (m *Memory) count(key uint64, now time.Time) count {
	if c := m.counts[key]; now.Unix() < c.forgetAt {
		return c
	}
	return count{}
}
