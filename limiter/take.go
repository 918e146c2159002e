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
			e.table, e.ownerHash = entries[i-1].table, entries[i-1].ownerHash
			continue
		}
		e.table, e.ownerHash = m.home(buckets[i].Owner)
		tables = addInOrder(tables, e.table)
	}
	for _, t := range tables {
		t.mu.Lock()
	}

	// Finding all of the slots first lets their cache misses overlap.
	for i := range buckets {
		e := &entries[i]
		e.key = m.keyOf(e.ownerHash, buckets[i].Name)
		e.slot = e.table.find(e.key)
	}
	allowed := true
	for i := range buckets {
		b, e := &buckets[i], &entries[i]
		e.load(b, &req.Now, now)
		if !req.Adjust && !e.level.fits(&e.limit, b.Cost) {
			states[i].Wait, e.startedBlock = e.level.admit(&e.limit, b.Cost)
			allowed = false
		}
	}
	for i := range buckets {
		if allowed {
			entries[i].charge(&buckets[i], req.Adjust, &states[i])
		} else {
			entries[i].refuse(buckets[i].Cost, &req.Now, now, &states[i])
		}
	}
	// Inserting comes last, because it may give away a slot that was found.
	for i := range buckets {
		e := &entries[i]
		switch {
		case e.startedBlock:
			e.insertBlock(now)
		case allowed && e.slot == nil && e.level.spent > 0:
			e.insert(buckets[i].Cost, states[i].Reset, now)
		}
	}

	for _, t := range tables {
		t.mu.Unlock()
	}
	return Result{Allowed: allowed, Buckets: states}, nil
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
