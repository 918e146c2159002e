package limiter

import (
	"context"
	"slices"
)

// typicalBuckets is how many entries a call has room for on the stack. Clearing
// room for MaxBuckets would be much of a typical call.
const typicalBuckets = 6

// Take implements [Store]. It fails only for a request that is not valid, and
// never waits long enough to need ctx.
func (m *Memory) Take(_ context.Context, req Request) (Result, error) {
	if err := req.validate(); err != nil {
		return Result{}, err
	}
	buckets := req.Buckets
	states := make([]State, len(buckets))
	entries := slices.Grow(make([]entry, 0, typicalBuckets), len(buckets))[:len(buckets)]
	now := m.micros(req.Now)

	tables := make([]*table, 0, typicalBuckets)
	for i := range buckets {
		e := &entries[i]
		if i > 0 && buckets[i].Owner == buckets[i-1].Owner {
			e.table, e.id.owner = entries[i-1].table, entries[i-1].id.owner
			continue
		}
		e.table, e.id.owner = m.home(buckets[i].Owner)
		tables = addInOrder(tables, e.table)
	}
	for _, t := range tables {
		t.mu.Lock()
	}

	m.findAll(buckets, entries)
	allowed := true
	for i := range buckets {
		b, e := &buckets[i], &entries[i]
		e.load(b, &req.Now, now)
		if !req.Adjust && !e.level.fits(b) {
			e.startedBlock = e.level.admit(&e.limit, b, &states[i])
			allowed = false
		}
	}
	for i := range buckets {
		if allowed {
			entries[i].charge(&buckets[i], req.Adjust, &states[i])
		} else {
			entries[i].refuse(&buckets[i], &req.Now, now, &states[i])
		}
	}
	// Inserting comes last, because it may give away a row that was found.
	for i := range buckets {
		b, e := &buckets[i], &entries[i]
		switch {
		case e.startedBlock:
			e.insertBlock(now)
		case allowed && e.needsInserting(b):
			e.insert(b, states[i].Reset, now)
		}
		if b.Billing.Sender != 0 {
			e.noteSender(b, now)
		}
	}
	if m.saves.Load() {
		noteChanges(buckets, entries, states, allowed)
	}

	for _, t := range tables {
		t.mu.Unlock()
	}
	return Result{Allowed: allowed, Buckets: states}, nil
}

// findAll looks up each owner once for a run of its buckets.
func (m *Memory) findAll(buckets []Bucket, entries []entry) {
	var (
		firstRow  *row
		firstBook *book
	)
	for i := range buckets {
		e := &entries[i]
		if i == 0 || e.id.owner != entries[i-1].id.owner {
			firstRow, firstBook = e.table.firstRow(e.id.owner), e.table.books[e.id.owner]
		}
		e.id.name = m.nameOf(buckets[i].Name)
		e.book = firstBook.find(e.id.name)
		if e.book == nil {
			e.cell = e.table.cellFrom(firstRow, e.id.name)
		}
	}
}

// addInOrder keeps tables distinct and ascending, so that requests with several
// owners cannot deadlock.
func addInOrder(tables []*table, t *table) []*table {
	for i, other := range tables {
		if other == t {
			return tables
		}
		if other.number > t.number {
			return slices.Insert(tables, i, t)
		}
	}
	return append(tables, t)
}
