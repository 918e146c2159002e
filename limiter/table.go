package limiter

import (
	"encoding/binary"
	"math"
	"sync"
)

const (
	// maxTableRows bounds the work of one rehash, and must fit a rowID.
	maxTableRows = 1 << 15
	// chunkRows fills the allocator's 1 KiB size class.
	chunkRows = 11
	// A full table evicts the least valuable of the next evictionSample rows.
	// If those are all pinned it keeps looking, as far as evictionReach.
	evictionSample = 16
	evictionReach  = 128
)

// rowID numbers a table's rows from 1. Zero means none.
type rowID uint16

// table is one shard of a Memory: a chained hash table of bounded size. Rows
// live in chunks that never move, so growing copies nothing but chain heads.
type table struct {
	number   int // its place among the store's tables
	capacity int // the most rows that it may have

	mu     sync.Mutex
	heads  []rowID // a power of two of them, each chaining one or two rows
	chunks []*[chunkRows]row
	used   rowID
	hand   rowID // the row most recently considered for reuse

	books   map[uint64]*book // each owner's first
	holds   holds
	changes []change

	forgotten uint64 // rows that were given away early, or not given
	forgotAt  int64
}

func (t *table) row(id rowID) *row {
	i := uint(id - 1)
	return &t.chunks[i/chunkRows][i%chunkRows]
}

func (t *table) head(owner uint64) *rowID { return &t.heads[owner&uint64(len(t.heads)-1)] }

// firstRow returns nil if the owner has none.
func (t *table) firstRow(owner uint64) *row {
	if t.used == 0 {
		return nil
	}
	return t.rowFrom(*t.head(owner), owner)
}

// rowFrom follows a chain to the owner's next row.
func (t *table) rowFrom(id rowID, owner uint64) *row {
	for id != 0 {
		r := t.row(id)
		if r.ownerHash() == owner {
			return r
		}
		id = r.next
	}
	return nil
}

// cellFrom returns the cell with this name, in r or its owner's later rows, or nil.
func (t *table) cellFrom(r *row, name uint64) *cell {
	for ; r != nil; r = t.rowFrom(r.next, r.ownerHash()) {
		for i := range r.cells {
			if c := &r.cells[i]; c.name() == name {
				return c
			}
		}
	}
	return nil
}

func (t *table) find(id bucketID) *cell { return t.cellFrom(t.firstRow(id.owner), id.name) }

// findOrAdd returns a cell for the caller to fill. It may give away another owner's
// row. It returns nil if the table is full and every row that it looked at is pinned.
func (t *table) findOrAdd(id bucketID, now int64) *cell {
	first := t.firstRow(id.owner)
	if c := t.cellFrom(first, id.name); c != nil {
		return c
	}
	free := t.cellFrom(first, 0)
	if free == nil {
		r := t.addRow(id.owner, now)
		if r == nil {
			return nil
		}
		free = &r.cells[0]
	}
	free.claim(id.name)
	return free
}

func (t *table) addRow(owner uint64, now int64) *row {
	var id rowID
	if int(t.used) >= t.capacity {
		id = t.victim(now)
		if id == 0 || t.row(id).worth(now) > 0 {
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
	r := t.row(id)
	*r = row{}
	binary.LittleEndian.PutUint64(r.owner[:], owner)
	t.link(id)
	return r
}

// expired looks briefly for a row that is worth nothing, so that the table's
// size follows the callers that are active rather than all there have been.
func (t *table) expired(now int64) rowID {
	if t.used < chunkRows {
		return 0
	}
	for range 2 {
		if id := t.turnHand(); t.row(id).worth(now) == 0 {
			return id
		}
	}
	return 0
}

func (t *table) victim(now int64) rowID {
	victim, least := rowID(0), math.Inf(1)
	for seen := 0; seen < evictionReach && least > 0 && (victim == 0 || seen < evictionSample); seen++ {
		id := t.turnHand()
		if worth := t.row(id).worth(now); worth < least {
			victim, least = id, worth
		}
	}
	return victim
}

func (t *table) turnHand() rowID {
	if t.hand == t.used {
		t.hand = 0
	}
	t.hand++
	return t.hand
}

// grow adds one row, not yet linked.
func (t *table) grow() rowID {
	if int(t.used) == len(t.chunks)*chunkRows {
		if n := len(t.chunks); n == cap(t.chunks) {
			// Doubling, as append does, would cost up to a byte a caller.
			t.chunks = append(make([]*[chunkRows]row, 0, n+n/8+4), t.chunks...)
		}
		t.chunks = append(t.chunks, new([chunkRows]row))
	}
	if int(t.used) == 2*len(t.heads) {
		t.heads = make([]rowID, max(2*len(t.heads), 32))
		for i := range t.used {
			t.link(i + 1)
		}
	}
	t.used++
	return t.used
}

func (t *table) link(id rowID) {
	r := t.row(id)
	head := t.head(r.ownerHash())
	r.next = *head
	*head = id
}

func (t *table) unlink(id rowID) {
	r := t.row(id)
	link := t.head(r.ownerHash())
	for *link != id {
		link = &t.row(*link).next
	}
	*link = r.next
}
