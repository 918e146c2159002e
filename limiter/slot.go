package limiter

import (
	"encoding/binary"
	"math"
)

// slot is one bucket, or one block, in a table. It is packed by hand because
// its size decides what a caller costs, and it holds no pointer, so the garbage
// collector never scans a table.
//
//	bytes  0-7   key
//	bytes  8-9   next slot in the hash chain
//	bytes 10-17  level.at (53 bits), packed lifetime (11)
//	bytes 18-25  level.spent (41 bits), rank (10), top of level.carry (13)
//	bytes 26-29  rest of level.carry
type slot [30]byte

// A rank says how much is lost by forgetting a slot: the share of the quota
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

func (s *slot) key() uint64       { return binary.LittleEndian.Uint64(s[0:]) }
func (s *slot) setKey(key uint64) { binary.LittleEndian.PutUint64(s[0:], key) }
func (s *slot) next() slotID      { return slotID(binary.LittleEndian.Uint16(s[8:])) }
func (s *slot) setNext(id slotID) { binary.LittleEndian.PutUint16(s[8:], uint16(id)) }
func (s *slot) times() uint64     { return binary.LittleEndian.Uint64(s[10:]) }
func (s *slot) tokens() uint64    { return binary.LittleEndian.Uint64(s[18:]) }

func (s *slot) load(l *level) {
	l.at = int64(s.times() >> 11)
	l.spent = int64(s.tokens() >> 23)
	l.carry = int64(s.tokens()&(1<<13-1))<<32 | int64(binary.LittleEndian.Uint32(s[26:]))
}

// store writes a level that is worth keeping for lifetime microseconds.
func (s *slot) store(l *level, lifetime int64, rank uint64) {
	binary.LittleEndian.PutUint64(s[10:], uint64(l.at)<<11|packLifetime(lifetime))
	binary.LittleEndian.PutUint64(s[18:], uint64(l.spent)<<23|rank<<13|uint64(l.carry)>>32)
	binary.LittleEndian.PutUint32(s[26:], uint32(l.carry))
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

func unpackLifetime(packed uint64) int64 {
	return int64(math.Float64frombits(packed<<droppedBits+floatOne)) - 1
}

// A block's slot holds its start as level.at and its length as level.carry.
func (s *slot) storeBlock(start, length int64) {
	s.store(&level{at: start, carry: length}, length, rankPinned)
}

func (s *slot) blockedUntil() int64 {
	var l level
	s.load(&l)
	return l.at + l.carry
}

func (s *slot) rank() uint64 { return s.tokens() >> 13 & rankPinned }

func (s *slot) pin() { binary.LittleEndian.PutUint64(s[18:], s.tokens()|rankPinned<<13) }

// worth is what forgetting the slot at time now would give away: 0 once its
// lifetime is over, infinite while it is pinned, and otherwise its rank, fading
// as the bucket refills. A period's bucket does not refill.
func (s *slot) worth(now int64) float64 {
	times := s.times()
	lifetime := unpackLifetime(times & (1<<11 - 1))
	left := lifetime - max(now-int64(times>>11), 0)
	rank := s.rank()
	switch {
	case left <= 0:
		return 0
	case rank == rankPinned:
		return math.Inf(1)
	case s.tokens()&(1<<13-1) == dayMark>>32:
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
