package limiter

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultMaxCallers = 1_000_000
	largestMaxCallers = 100_000_000
)

// isShared reports whether owner stands for many callers.
func isShared(owner string) bool { return owner != "" && owner[0] == '*' }

// reservedOwners begin the shared owners that a policy names and callers cannot
// multiply. Each kind has a table to itself.
var reservedOwners = [...]string{"*all:", "*network:"}

// reservedIndex returns the place of owner's kind among reservedOwners, or -1.
func reservedIndex(owner string) int {
	if !isShared(owner) {
		return -1
	}
	return slices.IndexFunc(reservedOwners[:], func(prefix string) bool { return strings.HasPrefix(owner, prefix) })
}

// MemoryConfig configures [NewMemory].
type MemoryConfig struct {
	_ [0]func()

	// MaxCallers caps the store at this many rows of under 100 bytes. A row holds up
	// to three of one owner's buckets and blocks. Zero or less means 1,000,000. It is
	// held between 32 and 100,000,000.
	MaxCallers int
}

// Memory is a [Store] for one process. It starts no goroutine and needs no
// closing. It grows on demand up to its cap, reuses the room of buckets that
// have refilled, and never shrinks. It keeps seeded hashes of owners and
// names, so long keys cost nothing and a caller cannot aim at another's bucket.
//
// At the cap, a new row replaces the one that has spent the smallest share
// of its quotas among a few, and that one starts again from full. A block is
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
// "*all:" have 32,768 rows outside the cap, which no other owner can
// take, and so do those that begin with "*network:". [Memory.Pressure] tells when
// buckets are being forgotten.
//
// A bucket with a [Statement] is outside the cap, and is never replaced. It keeps its
// name and payer, and takes about 250 bytes.
//
// The cap is divided evenly among shards of up to 32,768 rows, and an owner's
// buckets share a shard. Put whatever is unbounded, such as a nonce, in Owner.
type Memory struct {
	ownerSeed, nameSeed maphash.Seed
	tables              []table // a power of two of them, then one for each of reservedOwners
	born                time.Time
	secrets             sync.Map
	bornNanos           int64 // since 1970
	blocks              memoryBlocks
	saves               atomic.Bool // see Unsaved
}

// NewMemory returns an empty store.
func NewMemory(cfg MemoryConfig) *Memory {
	callers := cfg.MaxCallers
	if callers <= 0 {
		callers = defaultMaxCallers
	}
	rows := min(max(callers, MaxBuckets), largestMaxCallers)
	// More tables contend less, but small ones fill unevenly.
	ordinary := 1
	for rows > ordinary*maxTableRows || ordinary < 64 && rows >= ordinary*4096 {
		ordinary *= 2
	}
	tables := make([]table, ordinary+len(reservedOwners))
	for i := range tables {
		tables[i].number = i
		tables[i].capacity = rows / ordinary
		if i >= ordinary {
			tables[i].capacity = maxTableRows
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
	if i := reservedIndex(owner); i >= 0 {
		return &m.tables[ordinary+i], hash
	}
	return &m.tables[int(hash>>40)&(ordinary-1)], hash
}

func (m *Memory) nameOf(name string) uint64 {
	return nameOf(maphash.Comparable(m.nameSeed, name), bucketKind)
}
