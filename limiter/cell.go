package limiter

import (
	"encoding/binary"
	"math"
)

// cellsPerRow is a caller's usual number of limits. An owner with more has more rows.
const cellsPerRow = 3

// A row holds an owner's buckets, so that one look-up finds them all. Its size decides
// what a caller costs, so it is packed by hand. It holds no pointer, and the garbage
// collector never scans a table.
type row struct {
	owner [8]byte
	next  rowID // in the hash chain
	cells [cellsPerRow]cell
}

func (r *row) ownerHash() uint64 { return binary.LittleEndian.Uint64(r.owner[:]) }

// worth is that of the cell which is worth most.
func (r *row) worth(now int64) (most float64) {
	for i := range r.cells {
		most = max(most, r.cells[i].worth(now))
	}
	return most
}

// A cell is one bucket, or one block. The zero cell is free.
//
//	bytes  0-5   the hash of its name, which is never zero
//	byte   6     1 if it has changed since it was saved
//	bytes  7-14  level.at (53 bits), packed lifetime (11)
//	bytes 15-22  level.spent (41 bits), rank (10), top of level.carry (13)
//	bytes 23-26  rest of level.carry
type cell [27]byte

const (
	nameBits = 1<<48 - 1
	// The two lowest bits of a name say what the cell is.
	kindBits   = 3
	bucketKind = 1
	blockKind  = 2
	senderKind = 3
)

// nameOf makes a cell's name of a hash.
func nameOf(hash, kind uint64) uint64 { return hash&nameBits&^kindBits | kind }

// A rank says how much is lost by forgetting a cell: the share of the quota
// that was spent when it was written, up to rankSpent, or else rankPinned.
const (
	rankSpent  = 1022
	rankPinned = 1023
	// A used nonce is wholly spent, but ranking it so would let a flood of
	// nonces push out callers that are close to their limits.
	rankNonce = rankSpent / 4
	// A shared bucket has spent little of a large quota, yet it is all that holds
	// back a flood. It ranks at least this high from its second charge: one that
	// is charged only once was as cheap to make as any caller's.
	rankShared = rankSpent * 3 / 4
)

func (c *cell) name() uint64   { return binary.LittleEndian.Uint64(c[0:]) & nameBits }
func (c *cell) unsaved() bool  { return c[6] == 1 }
func (c *cell) markUnsaved()   { c[6] = 1 }
func (c *cell) markSaved()     { c[6] = 0 }
func (c *cell) times() uint64  { return binary.LittleEndian.Uint64(c[7:]) }
func (c *cell) tokens() uint64 { return binary.LittleEndian.Uint64(c[15:]) }

// claim names a free cell.
func (c *cell) claim(name uint64) { binary.LittleEndian.PutUint64(c[0:], name) }

func (c *cell) load(l *level) {
	l.at = int64(c.times() >> 11)
	l.spent = int64(c.tokens() >> 23)
	l.carry = int64(c.tokens()&(1<<13-1))<<32 | int64(binary.LittleEndian.Uint32(c[23:]))
}

// store writes a level that is worth keeping for lifetime microseconds.
func (c *cell) store(l *level, lifetime int64, rank uint64) {
	binary.LittleEndian.PutUint64(c[7:], uint64(l.at)<<11|packLifetime(lifetime))
	binary.LittleEndian.PutUint64(c[15:], uint64(l.spent)<<23|rank<<13|uint64(l.carry)>>32)
	binary.LittleEndian.PutUint32(c[23:], uint32(l.carry))
}

// A lifetime is packed as the top of a float64: its exponent and five significant
// bits, rounded up. It is counted from 1, so that the exponent is never negative.
const (
	floatOne    = 1023 << 52 // math.Float64bits(1)
	droppedBits = 48
)

func packLifetime(lifetime int64) uint64 {
	return (math.Float64bits(float64(lifetime+1)) - floatOne + (1<<droppedBits - 1)) >> droppedBits
}

func (c *cell) lifetime() int64 {
	packed := c.times() & (1<<11 - 1)
	return int64(math.Float64frombits(packed<<droppedBits+floatOne)) - 1
}

// A block's cell holds its start as level.at and its length as level.carry.
func (c *cell) storeBlock(start, length int64) {
	c.store(&level{at: start, carry: length}, length, rankPinned)
}

func (c *cell) blockedUntil() int64 {
	var l level
	c.load(&l)
	return l.at + l.carry
}

func (c *cell) rank() uint64 { return c.tokens() >> 13 & rankPinned }

func (c *cell) pin() { binary.LittleEndian.PutUint64(c[15:], c.tokens()|rankPinned<<13) }

// worth is what forgetting the cell at time now would give away: 0 once its
// lifetime is over, infinite while it is pinned, and otherwise its rank, fading
// as the bucket refills. A period's bucket does not refill.
func (c *cell) worth(now int64) float64 {
	lifetime := c.lifetime()
	left := lifetime - max(now-int64(c.times()>>11), 0)
	rank := c.rank()
	switch {
	case left <= 0:
		return 0
	case rank == rankPinned:
		return math.Inf(1)
	case c.tokens()&(1<<13-1) == dayMark>>32:
		return float64(rank + 1)
	}
	return float64(rank+1) * float64(left) / float64(lifetime)
}

// rankOf ranks a bucket that has just been charged cost. It is pinned when it
// could not pay the same again.
func rankOf(spent, cost, quota int64) uint64 {
	switch {
	case quota == 1 && spent == 1:
		return rankNonce
	case quota-spent < max(cost, 1):
		return rankPinned
	}
	return uint64(float64(spent) * rankSpent / float64(quota))
}
