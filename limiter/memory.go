package limiter

import (
	"context"
	"hash/maphash"
	"time"
)

const (
	defaultMaxCallers = 1_000_000
	largestMaxCallers = 100_000_000
	slotsPerCaller    = 3
)

// MemoryConfig configures [NewMemory].
type MemoryConfig struct {
	_ [0]func()

	// MaxCallers caps the store at three buckets for each of this many callers,
	// which is at most 100 bytes a caller. A block counts as a bucket. Zero or
	// less means 1,000,000. It is held between 32 and 100,000,000.
	MaxCallers int
}

// Memory is a [Store] for one process. It starts no goroutine and needs no
// closing. It grows on demand up to its cap, reuses the room of buckets that
// have refilled, and never shrinks. It keeps seeded 64-bit hashes of owners and
// names, so long keys cost nothing and a caller cannot aim at another's bucket.
//
// At the cap, a new bucket replaces the one that has spent the smallest share
// of its quota among a few, and that one starts again from full. A block is
// never replaced before it ends. Nor, before it is full again, is a bucket that
// is in debt, has refused a request, or could not pay its last cost again. The
// exception is a bucket of quota 1 that has refused nothing: it is taken for a
// nonce, and counts as a quarter spent. If the store finds nothing that it may
// replace, the request is decided as usual but the new bucket or block is not
// remembered: a flood never turns into refusals of other callers.
//
// The cap is divided evenly among shards of up to 32,768 buckets, and an owner's
// buckets share a shard. Put whatever is unbounded, such as a nonce, in Owner.
type Memory struct {
	ownerSeed, nameSeed maphash.Seed
	tables              []table // a power of two of them
	tableSlots          int
}

// NewMemory returns an empty store.
func NewMemory(cfg MemoryConfig) *Memory {
	callers := cfg.MaxCallers
	if callers <= 0 {
		callers = defaultMaxCallers
	}
	slots := slotsPerCaller * min(max(callers, MaxBuckets), largestMaxCallers)
	// More tables contend less, but small ones fill unevenly.
	tables := 1
	for slots > tables*maxTableSlots || tables < 64 && slots >= tables*8192 {
		tables *= 2
	}
	return &Memory{
		ownerSeed:  maphash.MakeSeed(),
		nameSeed:   maphash.MakeSeed(),
		tables:     make([]table, tables),
		tableSlots: slots / tables,
	}
}

// entry is one bucket of a request in progress.
type entry struct {
	key          uint64 // the bucket's block is kept under ^key
	table        int
	slot         *slot // nil if the bucket is not stored
	limit        limit
	level        level
	startedBlock bool
}

// typicalBuckets is how many buckets a call has room for on the stack. Clearing
// room for MaxBuckets would be much of a typical call.
const typicalBuckets = 4

// Take implements [Store]. It fails only for a request that is not valid, and
// never waits long enough to need ctx.
func (m *Memory) Take(_ context.Context, req Request) (res Result, err error) {
	// This much is inlined, so a caller that keeps no Result allocates nothing.
	if len(req.Buckets) <= typicalBuckets {
		res.Buckets = make([]State, typicalBuckets)
	}
	err = m.take(&req, &res)
	return
}

func (m *Memory) take(req *Request, res *Result) error {
	if err := req.validate(); err != nil {
		res.Buckets = nil
		return err
	}
	if n := len(req.Buckets); n <= typicalBuckets {
		var entries [typicalBuckets]entry
		res.Buckets = res.Buckets[:n]
		res.Allowed = m.apply(req, entries[:n], res.Buckets)
	} else {
		var entries [MaxBuckets]entry
		res.Buckets = make([]State, n)
		res.Allowed = m.apply(req, entries[:n], res.Buckets)
	}
	return nil
}

// apply decides a valid request, and fills in a state for each of its buckets.
func (m *Memory) apply(req *Request, entries []entry, states []State) (allowed bool) {
	var owner uint64
	owners := 0
	for i := range entries {
		b, e := &req.Buckets[i], &entries[i]
		if i == 0 || b.Owner != req.Buckets[i-1].Owner {
			owner = maphash.String(m.ownerSeed, b.Owner)
			owners++
		}
		e.key = owner ^ maphash.String(m.nameSeed, b.Name)
		e.table = int(owner>>40) & (len(m.tables) - 1)
		e.limit = limitOf(b)
	}
	if owners == 1 {
		t := &m.tables[entries[0].table]
		t.mu.Lock()
		allowed = m.applyLocked(req, entries, states)
		t.mu.Unlock()
		return allowed
	}
	// Locking in ascending order keeps requests with several owners from
	// deadlocking.
	for t := nextTable(entries, -1); t >= 0; t = nextTable(entries, t) {
		m.tables[t].mu.Lock()
	}
	allowed = m.applyLocked(req, entries, states)
	for t := nextTable(entries, -1); t >= 0; t = nextTable(entries, t) {
		m.tables[t].mu.Unlock()
	}
	return allowed
}

func (m *Memory) applyLocked(req *Request, entries []entry, states []State) (allowed bool) {
	// Finding all of the slots first lets their cache misses overlap.
	for i := range entries {
		e := &entries[i]
		e.slot = m.tables[e.table].find(e.key)
	}
	now, allowed := req.Now.UnixMicro(), true
	for i := range entries {
		e, cost := &entries[i], req.Buckets[i].Cost
		if e.slot != nil {
			e.slot.load(&e.level)
		}
		if e.limit.block > 0 {
			if s := m.tables[e.table].find(^e.key); s != nil {
				e.level.blockedUntil = s.blockedUntil()
			}
		}
		e.level.advance(e.limit, now)
		if !req.Adjust && !e.level.fits(e.limit, cost) {
			states[i].Wait, e.startedBlock = e.level.admit(e.limit, cost)
			allowed = allowed && states[i].Wait == 0
		}
	}
	if allowed {
		m.charge(req, entries, states, now)
	} else {
		m.refuse(entries, states, now)
	}
	return allowed
}

// nextTable returns the lowest of the entries' tables above after, or -1.
func nextTable(entries []entry, after int) int {
	next := -1
	for i := range entries {
		if t := entries[i].table; t > after && (next < 0 || t < next) {
			next = t
		}
	}
	return next
}

// charge takes the costs. Like refuse, it finishes with the slots it has found
// before it inserts any, because inserting may give one of them away.
func (m *Memory) charge(req *Request, entries []entry, states []State, now int64) {
	for i := range entries {
		b, e := &req.Buckets[i], &entries[i]
		if req.Adjust {
			e.level.adjust(e.limit, b.Cost, b.Debt)
		} else {
			e.level.spent += b.Cost
		}
		e.level.describe(e.limit, &states[i])
		if e.slot != nil {
			e.save(states[i].Reset, b.Cost)
		}
	}
	for i := range entries {
		if e := &entries[i]; e.slot == nil && e.level.spent > 0 {
			if e.slot = m.tables[e.table].insert(e.key, now, m.tableSlots); e.slot != nil {
				e.save(states[i].Reset, req.Buckets[i].Cost)
			}
		}
	}
}

// refuse pins the buckets that refused and records the blocks that began.
func (m *Memory) refuse(entries []entry, states []State, now int64) {
	for i := range entries {
		e, wait := &entries[i], states[i].Wait
		e.level.describe(e.limit, &states[i])
		if e.slot == nil || wait == 0 || wait == Never {
			continue
		}
		if e.startedBlock {
			e.save(states[i].Reset, 0)
		}
		e.slot.pin()
	}
	for i := range entries {
		e := &entries[i]
		if !e.startedBlock {
			continue
		}
		t := &m.tables[e.table]
		s := t.find(^e.key)
		if s == nil {
			s = t.insert(^e.key, now, m.tableSlots)
		}
		if s != nil {
			s.storeBlock(e.level.at, e.limit.block)
		}
	}
}

func (e *entry) save(reset time.Duration, cost int64) {
	e.slot.store(&e.level, reset.Microseconds(), rankOf(e.level.spent, cost, e.limit.quota))
}
