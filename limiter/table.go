package limiter

import (
	"math"
	"sync"
)

const (
	// maxTableSlots bounds the work of one rehash, and must fit a slotID.
	maxTableSlots = 1 << 15
	// chunkSlots fills the allocator's 1 KiB size class.
	chunkSlots = 1024 / len(slot{})
	// A full table evicts the least valuable of the next evictionSample slots.
	// If those are all pinned it keeps looking, as far as evictionReach.
	evictionSample = 16
	evictionReach  = 128
)

// slotID numbers a table's slots from 1. Zero means none.
type slotID uint16

// table is one shard of a Memory: a chained hash table of bounded size. Slots
// live in chunks that never move, so growing copies nothing but chain heads.
type table struct {
	number   int // its place among the store's tables
	capacity int // the most slots that it may have

	mu     sync.Mutex
	heads  []slotID // a power of two of them, each chaining one or two slots
	chunks []*[chunkSlots]slot
	used   slotID
	hand   slotID // the slot most recently considered for reuse

	forgotten uint64 // keys that lost their slot early, or got none
	forgotAt  int64
}

func (t *table) slot(id slotID) *slot {
	i := uint(id - 1)
	return &t.chunks[i/uint(chunkSlots)][i%uint(chunkSlots)]
}

func (t *table) head(key uint64) *slotID { return &t.heads[key&uint64(len(t.heads)-1)] }

// find returns the slot with this key, or nil.
func (t *table) find(key uint64) *slot {
	if t.used == 0 {
		return nil
	}
	for id := *t.head(key); id != 0; {
		s := t.slot(id)
		if s.key() == key {
			return s
		}
		id = s.next()
	}
	return nil
}

// insert returns a slot for a key that is not in the table, for the caller to
// fill. It may reuse another key's slot. It returns nil if the table is
// full and every slot that it looked at is pinned.
func (t *table) insert(key uint64, now int64) *slot {
	var id slotID
	if int(t.used) >= t.capacity {
		id = t.victim(now)
		if id == 0 || t.slot(id).worth(now) > 0 {
			t.forgotten++
			t.forgotAt = now
		}
		if id == 0 {
			return nil
		}
	} else {
		id = t.expired(now)
	}
	if id == 0 {
		id = t.grow()
	} else {
		t.unlink(id)
	}
	s := t.slot(id)
	s.setKey(key)
	t.link(id)
	return s
}

// expired looks briefly for a slot that is worth nothing, so that the table's
// size follows the callers that are active rather than all there have been.
func (t *table) expired(now int64) slotID {
	if int(t.used) < chunkSlots {
		return 0
	}
	for range 2 {
		if id := t.turnHand(); t.slot(id).worth(now) == 0 {
			return id
		}
	}
	return 0
}

func (t *table) victim(now int64) slotID {
	victim, least := slotID(0), math.Inf(1)
	for seen := 0; seen < evictionReach && least > 0 && (victim == 0 || seen < evictionSample); seen++ {
		id := t.turnHand()
		if worth := t.slot(id).worth(now); worth < least {
			victim, least = id, worth
		}
	}
	return victim
}

func (t *table) turnHand() slotID {
	if t.hand == t.used {
		t.hand = 0
	}
	t.hand++
	return t.hand
}

// grow adds one slot, not yet linked.
func (t *table) grow() slotID {
	if int(t.used) == len(t.chunks)*chunkSlots {
		if n := len(t.chunks); n == cap(t.chunks) {
			// Doubling, as append does, would cost up to a byte a caller.
			t.chunks = append(make([]*[chunkSlots]slot, 0, n+n/8+4), t.chunks...)
		}
		t.chunks = append(t.chunks, new([chunkSlots]slot))
	}
	if int(t.used) == 2*len(t.heads) {
		t.heads = make([]slotID, max(2*len(t.heads), 32))
		for i := range t.used {
			t.link(i + 1)
		}
	}
	t.used++
	return t.used
}

func (t *table) link(id slotID) {
	s := t.slot(id)
	head := t.head(s.key())
	s.setNext(*head)
	*head = id
}

func (t *table) unlink(id slotID) {
	s := t.slot(id)
	head := t.head(s.key())
	if *head == id {
		*head = s.next()
		return
	}
	previous := t.slot(*head)
	for previous.next() != id {
		previous = t.slot(previous.next())
	}
	previous.setNext(s.next())
}
