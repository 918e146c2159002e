package limiter

import (
	"context"
	"crypto/rand"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/limiter/internal/saved"
)

// memoryBlocks is a Memory's block list. It changes under mu, and is read without.
type memoryBlocks struct {
	ends   sync.Map     // from BlockID to int64
	latest atomic.Int64 // no block ends later; 0 if there is none

	mu       sync.Mutex
	owners   map[BlockID]string
	earliest int64 // no block ends sooner
	version  string
	unsaved  []saved.Record
}

func (b *memoryBlocks) all(yield func(BlockID, int64) bool) {
	for key, value := range b.ends.Range {
		id, _ := key.(BlockID)
		end, _ := value.(int64)
		if !yield(id, end) {
			return
		}
	}
}

func (b *memoryBlocks) remove(id BlockID) {
	if _, found := b.ends.LoadAndDelete(id); found {
		delete(b.owners, id)
		if len(b.owners) == 0 {
			b.latest.Store(0)
		}
	}
}

func (b *memoryBlocks) sweep(now int64) {
	if now < b.earliest {
		return
	}
	b.earliest = math.MaxInt64
	for id, end := range b.all {
		if end <= now {
			b.remove(id)
		} else {
			b.earliest = min(b.earliest, end)
		}
	}
}

// SetBlock implements [BlockList]. These blocks are outside the cap on callers.
func (m *Memory) SetBlock(_ context.Context, now time.Time, owner string, d time.Duration) error {
	if err := ValidateBlock(now, d); err != nil {
		return err
	}
	b := &m.blocks
	at := m.micros(now)
	end := at + d.Microseconds()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweep(at)
	if end == at {
		b.remove(BlockIDOf(owner))
	} else if !b.add(owner, end) {
		return ErrTooManyBlocks
	}
	b.version = ""
	if m.saves.Load() {
		b.unsaved = append(b.unsaved, saved.Record{Class: saved.Operators, Owner: owner, At: at, Ends: end})
	}
	return nil
}

// add reports false if there is no room.
func (b *memoryBlocks) add(owner string, end int64) bool {
	id := BlockIDOf(owner)
	if _, replaces := b.owners[id]; !replaces && len(b.owners) == MaxBlocks {
		return false
	}
	if b.owners == nil {
		b.owners = map[BlockID]string{}
	}
	b.owners[id] = owner
	b.ends.Store(id, end)
	b.earliest = min(b.earliest, end)
	b.latest.Store(max(b.latest.Load(), end))
	return true
}

// Blocks implements [BlockList].
func (m *Memory) Blocks(_ context.Context, now time.Time, known string) (Blocks, error) {
	b := &m.blocks
	at := m.micros(now)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweep(at)
	if b.version == "" {
		b.version = rand.Text()
	}
	list := Blocks{Version: b.version}
	if known != b.version {
		list.Left = make(map[BlockID]time.Duration, len(b.owners))
		for id, end := range b.all {
			list.Left[id] = time.Duration(end-at) * time.Microsecond
		}
	}
	return list, nil
}

// BlockNames implements [BlockNamer].
func (m *Memory) BlockNames(_ context.Context, ids []BlockID) (map[BlockID]string, error) {
	m.blocks.mu.Lock()
	defer m.blocks.mu.Unlock()
	names := map[BlockID]string{}
	for _, id := range ids {
		if owner, found := m.blocks.owners[id]; found {
			names[id] = owner
		}
	}
	return names, nil
}

// HasBlocks is false only if [Memory.BlockedFor] is 0 for every owner. It takes no lock.
func (m *Memory) HasBlocks() bool { return m.blocks.latest.Load() != 0 }

// BlockedFor returns the time left of the block that [Memory.SetBlock] put on
// owner, or 0. It takes no lock.
func (m *Memory) BlockedFor(owner string, now time.Time) time.Duration {
	if !m.HasBlocks() {
		return 0
	}
	return m.blocks.left(owner, m.micros(now))
}

func (b *memoryBlocks) left(owner string, now int64) time.Duration {
	if now >= b.latest.Load() {
		return 0
	}
	value, _ := b.ends.Load(BlockIDOf(owner))
	end, _ := value.(int64)
	return time.Duration(max(end-now, 0)) * time.Microsecond
}
