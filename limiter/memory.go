package limiter

import (
	"context"
	"hash/maphash"
	"strings"
	"time"
)

const (
	defaultMaxCallers = 1_000_000
	largestMaxCallers = 100_000_000
	slotsPerCaller    = 3
)

// sharedMark begins an owner that stands for many callers.
const sharedMark = "*"

// reservedOwners begin the shared owners that a policy names and callers cannot
// multiply. Each kind has a table to itself.
var reservedOwners = [...]string{"*all:", "*network:"}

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
// An owner that begins with "*" is shared by many callers. From its second charge
// its bucket counts as at least three quarters spent, as does any daily or
// monthly bucket. Owners that begin with
// "*all:" have room for 32,768 buckets outside the cap, which no other owner can
// take, and so do those that begin with "*network:". [Memory.Pressure] tells when
// buckets are being forgotten.
//
// The cap is divided evenly among shards of up to 32,768 buckets, and an owner's
// buckets share a shard. Put whatever is unbounded, such as a nonce, in Owner.
type Memory struct {
	ownerSeed, nameSeed maphash.Seed
	tables              []table // a power of two of them, then one for each of reservedOwners
	born                time.Time
	tableSlots          int
	blocks              memoryBlocks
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
		tables:     make([]table, tables+len(reservedOwners)),
		born:       time.Now(),
		tableSlots: slots / tables,
	}
}

// micros follows t's monotonic reading if it has one, so that setting the wall
// clock changes no budget.
func (m *Memory) micros(t time.Time) int64 {
	if !isMonotonic(t) {
		return t.UnixMicro()
	}
	return max(m.born.UnixNano()+int64(t.Sub(m.born)), 0) / int64(time.Microsecond)
}

func isMonotonic(t time.Time) bool { return t != t.Round(0) }

func (m *Memory) keyOf(ownerHash uint64, name string) uint64 {
	return ownerHash ^ maphash.String(m.nameSeed, name)
}

// tableOf returns the table for an owner with this hash.
func (m *Memory) tableOf(owner string, hash uint64) int {
	ordinary := len(m.tables) - len(reservedOwners)
	if strings.HasPrefix(owner, sharedMark) {
		for i, prefix := range reservedOwners {
			if strings.HasPrefix(owner, prefix) {
				return ordinary + i
			}
		}
	}
	return int(hash>>40) & (ordinary - 1)
}

func (m *Memory) insert(table int, key uint64, now int64) *slot {
	capacity := m.tableSlots
	if table >= len(m.tables)-len(reservedOwners) {
		capacity = maxTableSlots
	}
	return m.tables[table].insert(key, now, capacity)
}

// entry is one bucket of a request in progress.
type entry struct {
	key          uint64 // the bucket's block is kept under ^key
	table        int
	slot         *slot // nil if the bucket is not stored
	limit        limit
	level        level
	startedBlock bool
	leastRank    uint64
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
		e.key = m.keyOf(owner, b.Name)
		e.table = m.tableOf(b.Owner, owner)
		e.limit.set(b)
		if b.Period != Rolling {
			e.limit.wallAhead = req.Now.UnixMicro() - m.micros(req.Now)
		}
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
	now := m.micros(req.Now)
	allowed = true
	for i := range entries {
		e := &entries[i]
		cost := req.Buckets[i].Cost
		if e.slot != nil {
			e.slot.load(&e.level)
			if req.Adjust && cost == 0 {
				e.leastRank = e.slot.rank() // reading a bucket makes it no easier to forget
			} else if e.limit.period != Rolling || strings.HasPrefix(req.Buckets[i].Owner, sharedMark) {
				e.leastRank = rankShared
			}
		}
		if e.limit.block > 0 {
			if s := m.tables[e.table].find(^e.key); s != nil {
				e.level.blockedUntil = s.blockedUntil()
			}
		}
		e.level.advance(&e.limit, now)
		if !req.Adjust && !e.level.fits(&e.limit, cost) {
			states[i].Wait, e.startedBlock = e.level.admit(&e.limit, cost)
			allowed = allowed && states[i].Wait == 0
		}
	}
	if allowed {
		m.charge(req, entries, states, now)
	} else {
		m.refuse(req, entries, states, now)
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
			e.level.adjust(&e.limit, b.Cost, b.Debt)
		} else {
			e.level.spent += b.Cost
		}
		e.level.describe(&e.limit, &states[i])
		if e.slot != nil {
			e.save(states[i].Reset, b.Cost)
		}
	}
	for i := range entries {
		e := &entries[i]
		if e.slot == nil && e.level.spent > 0 {
			e.slot = m.insert(e.table, e.key, now)
			if e.slot != nil {
				e.save(states[i].Reset, req.Buckets[i].Cost)
			}
		}
	}
}

// refuse pins the buckets that refused and records the blocks that began. It
// makes the wait true of a bucket whose last change is after now.
func (m *Memory) refuse(req *Request, entries []entry, states []State, now int64) {
	for i := range entries {
		e, s := &entries[i], &states[i]
		e.level.describe(&e.limit, s)
		if e.slot == nil || s.Wait == 0 || s.Wait == Never {
			continue
		}
		lag := e.level.at - now
		setBack := lag > maxLag && !isMonotonic(req.Now)
		if setBack {
			lag = 0
			e.level.catchUp(now)
			// A period now ends at another distance.
			s.Wait, _ = e.level.admit(&e.limit, req.Buckets[i].Cost)
			e.level.describe(&e.limit, s)
			if block := m.tables[e.table].find(^e.key); block != nil && e.level.blockedUntil >= now {
				block.storeBlock(now, e.level.blockLeft())
			}
		}
		if e.startedBlock || setBack {
			e.save(s.Reset, 0)
		}
		s.Wait += time.Duration(lag) * time.Microsecond
		s.Reset += time.Duration(lag) * time.Microsecond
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
			s = m.insert(e.table, ^e.key, now)
		}
		if s != nil {
			s.storeBlock(e.level.at, e.limit.block)
		}
	}
}

func (e *entry) save(reset time.Duration, cost int64) {
	e.slot.store(&e.level, reset.Microseconds(), max(rankOf(e.level.spent, cost, e.limit.quota), e.leastRank))
}
