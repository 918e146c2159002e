package limiter

import (
	"time"

	"github.com/botbudget/botbudget/limiter/internal/saved"
)

const (
	// longWindow is the shortest window of a payer's that a restart must not refill.
	longWindow = time.Hour
	// maxStrangersChanges bounds how many of those wait in one table to be saved.
	maxStrangersChanges = 4096
)

// A change names a bucket, or its block, that is to be saved.
type change struct {
	id          bucketID
	owner, name string
	class       saved.Class
}

// classOf says why a bucket at this level must outlast a restart, or returns zero.
func classOf(b *Bucket, l *level) saved.Class {
	isLong := b.Period != Rolling || b.Window >= longWindow
	inDebt := l.spent > b.Quota
	switch {
	case !isLong && !inDebt:
		return 0
	case isVouched(b):
		return saved.Vouched
	case inDebt:
		return saved.Penalty
	case b.Period != Rolling:
		return saved.Stranger
	}
	return 0
}

// isVouched reports whether callers are unable to make more buckets like b.
func isVouched(b *Bucket) bool {
	return b.Payer != "" || b.Period != Rolling && reservedIndex(b.Owner) >= 0
}

// noteChanges lists what a request has changed that is to be saved.
func noteChanges(buckets []Bucket, entries []entry, states []State, allowed bool) {
	for i := range buckets {
		switch b, e := &buckets[i], &entries[i]; {
		case e.startedBlock:
			e.noteBlock(b)
		case b.Cost > 0 && b.Period == Rolling && states[i].Reset < time.Second:
			// It will be full again before it could be saved.
		case allowed && b.Cost != 0:
			e.noteCharge(b)
		}
	}
}

// noteCharge lists a bucket that was charged, if it is to be saved.
func (e *entry) noteCharge(b *Bucket) {
	if e.book != nil {
		e.table.noteBook(e.book, b.Owner)
		return
	}
	if class := classOf(b, &e.level); class != 0 {
		e.table.noteCell(change{id: e.id, owner: b.Owner, name: b.Name, class: class})
	}
}

// noteBlock lists a block that has begun or been ended.
func (e *entry) noteBlock(b *Bucket) {
	class := saved.Penalty
	if isVouched(b) {
		class = saved.Vouched
	}
	e.table.noteCell(change{id: e.blockID(), owner: b.Owner, name: b.Name, class: class})
}

func (t *table) noteBook(b *book, owner string) {
	if !b.unsaved {
		b.unsaved = true
		t.changes = append(t.changes, change{id: b.id, owner: owner, name: b.name, class: saved.Vouched})
	}
}

func (t *table) noteCell(ch change) {
	c := t.find(ch.id)
	hasRoom := ch.class == saved.Vouched || len(t.changes) < maxStrangersChanges
	if c != nil && !c.unsaved() && hasRoom {
		c.markUnsaved()
		t.changes = append(t.changes, ch)
	}
}

// Unsaved is for package filestore. It returns what has changed since it was last called.
// The store notes changes only after the first call.
func (m *Memory) Unsaved() []saved.Record {
	m.saves.Store(true)
	// Records are on the wall clock, which may have been set since the store was made.
	now := time.Now()
	wallAhead := (time.Duration(now.UnixMicro()-m.micros(now)) * time.Microsecond).Round(time.Second).Microseconds()
	records := m.blocks.takeUnsaved(wallAhead)
	for i := range m.tables {
		records = m.tables[i].appendUnsaved(records, wallAhead)
	}
	return records
}

func (b *memoryBlocks) takeUnsaved(wallAhead int64) []saved.Record {
	b.mu.Lock()
	defer b.mu.Unlock()
	records := b.unsaved
	b.unsaved = nil
	for i := range records {
		records[i].At += wallAhead
		records[i].Ends += wallAhead
	}
	return records
}

func (b *memoryBlocks) restore(r *saved.Record) {
	if len(b.owners) == MaxBlocks {
		b.sweep(r.At)
	}
	b.add(r.Owner, r.Ends)
}

func (t *table) appendUnsaved(records []saved.Record, wallAhead int64) []saved.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, ch := range t.changes {
		r := saved.Record{Owner: ch.owner, Name: ch.name, Class: ch.class, IsBlock: ch.id.name&kindBits == blockKind}
		var l level
		if b := t.books[ch.id.owner].find(ch.id.name); b != nil {
			b.unsaved = false
			l, r.Ends = b.level, b.ends()
			r.Payer, r.Quota, r.Monthly, r.Previous = b.payer, b.quota, b.period == Monthly, b.previous
		} else if c := t.find(ch.id); c != nil {
			c.markSaved()
			c.load(&l)
			r.Ends = l.at + wallAhead + c.lifetime()
		} else {
			continue // it was forgotten for lack of room
		}
		r.At, r.Spent, r.Carry = l.at+wallAhead, l.spent, l.carry
		records = append(records, r)
	}
	t.changes = nil
	return records
}

// Restore is for package filestore. It puts back a record that Unsaved gave, before the
// store is in use.
func (m *Memory) Restore(r *saved.Record) {
	if r.Class == saved.Operators {
		m.blocks.restore(r)
		return
	}
	t, owner := m.home(r.Owner)
	id := bucketID{owner, m.nameOf(r.Name)}
	l := level{at: r.At, spent: r.Spent, carry: r.Carry}
	if r.Payer != "" {
		b := &book{id: id, name: r.Name, payer: r.Payer, quota: r.Quota, period: Daily, level: l, previous: r.Previous}
		if r.Monthly {
			b.period = Monthly
		}
		t.linkBook(b)
		return
	}
	rank := uint64(rankShared)
	if r.Class == saved.Penalty {
		rank = rankPinned
	}
	if r.IsBlock {
		id.name, rank = nameOf(id.name, blockKind), rankPinned
	}
	// No other record may be taken for one that has ended, so the time given is the earliest.
	if c := t.findOrAdd(id, 0); c != nil {
		c.store(&l, r.Ends-r.At, rank)
	}
}
