package limiter

import (
	"hash/maphash"
	"strings"
	"time"
)

const (
	defaultMaxCallers = 1_000_000
	largestMaxCallers = 100_000_000
	slotsPerCaller    = 3
)

// isShared reports whether owner stands for many callers.
func isShared(owner string) bool { return owner != "" && owner[0] == '*' }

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
	bornNanos           int64 // since 1970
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
	ordinary := 1
	for slots > ordinary*maxTableSlots || ordinary < 64 && slots >= ordinary*8192 {
		ordinary *= 2
	}
	tables := make([]table, ordinary+len(reservedOwners))
	for i := range tables {
		tables[i].number = i
		tables[i].capacity = slots / ordinary
		if i >= ordinary {
			tables[i].capacity = maxTableSlots
		}
	}
	born := time.Now()
	return &Memory{
		ownerSeed: maphash.MakeSeed(),
		nameSeed:  maphash.MakeSeed(),
		tables:    tables,
		born:      born,
		bornNanos: born.UnixNano(),
	}
}

// micros follows t's monotonic reading if it has one, so that setting the wall
// clock changes no budget. Otherwise it is t.UnixMicro.
func (m *Memory) micros(t time.Time) int64 {
	return max(m.bornNanos+int64(t.Sub(m.born)), 0) / int64(time.Microsecond)
}

// home returns the table that holds an owner's buckets, and the owner's hash.
func (m *Memory) home(owner string) (*table, uint64) {
	hash := maphash.Comparable(m.ownerSeed, owner) // cheaper than maphash.String
	ordinary := len(m.tables) - len(reservedOwners)
	if isShared(owner) {
		for i, prefix := range reservedOwners {
			if strings.HasPrefix(owner, prefix) {
				return &m.tables[ordinary+i], hash
			}
		}
	}
	return &m.tables[int(hash>>40)&(ordinary-1)], hash
}

func (m *Memory) keyOf(ownerHash uint64, name string) uint64 {
	return ownerHash ^ maphash.Comparable(m.nameSeed, name)
}
