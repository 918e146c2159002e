package limiter

import "time"

// entry is one bucket of a request in progress. Its methods need its table's lock.
type entry struct {
	table *table
	id    bucketID
	// A bucket that is stored has a book or a cell, and otherwise neither.
	book *book
	cell *cell

	limit        limit
	level        level
	startedBlock bool
}

func (e *entry) blockID() bucketID { return bucketID{e.id.owner, nameOf(e.id.name, blockKind)} }

// load takes b's limit and brings its level up to now, which is wall on the store's clock.
func (e *entry) load(b *Bucket, wall *time.Time, now int64) {
	e.limit.quota = b.Quota
	if b.Period == Rolling {
		e.limit.window = b.Window.Microseconds()
	} else {
		e.limit.period = b.Period
		e.limit.billingDay = b.Billing.Day
		e.limit.wallAhead = wall.UnixMicro() - now
	}
	switch {
	case e.book != nil:
		e.level = e.book.level
	case e.cell != nil:
		e.cell.load(&e.level)
	}
	if b.Block >= time.Microsecond {
		e.limit.block = b.Block.Microseconds()
		if block := e.table.find(e.blockID()); block != nil {
			e.level.blockedUntil = block.blockedUntil()
		}
	}
	if len(e.table.holds) > 0 {
		e.level.held = e.table.holds[e.id]
	}
	e.level.advance(&e.limit, now)
}

// charge takes the cost and the hold, fills in s, and updates a bucket that is stored.
func (e *entry) charge(b *Bucket, adjust bool, s *State) {
	if adjust {
		e.level.adjust(&e.limit, e.newCost(b), b.Debt)
	} else {
		e.level.spent += b.Cost
	}
	if more := b.Hold.Tokens - b.Hold.Release; more != 0 {
		e.level.held = max(e.level.held+more, 0)
		e.table.holds.set(e.id, e.level.held)
	}
	lifetime := e.level.describe(&e.limit, s)
	switch {
	case e.book != nil:
		e.writeBook(b)
	case e.cell != nil:
		e.cell.store(&e.level, lifetime, e.rankAfter(b, adjust))
	}
}

func (e *entry) rankAfter(b *Bucket, adjust bool) uint64 {
	rank := rankOf(e.level.spent, b.Cost, b.Quota)
	switch {
	case adjust && b.Cost == 0:
		return max(rank, e.cell.rank()) // reading a bucket makes it no easier to forget
	case b.Period != Rolling || isShared(b.Owner):
		return max(rank, rankShared)
	}
	return rank
}

func (e *entry) writeBook(b *Bucket) {
	e.book.quota = b.Quota
	e.book.write(&level{at: e.level.at, spent: e.level.spent, carry: e.level.carry}, b.Period)
}

func (e *entry) senderID(b *Bucket) bucketID {
	return bucketID{e.id.owner, nameOf(e.id.name^b.Billing.Sender<<2, senderKind)}
}

// newCost returns the part of an adjustment that has not been made already.
func (e *entry) newCost(b *Bucket) int64 {
	if b.Billing.Sender == 0 {
		return b.Cost
	}
	var seen level
	if c := e.table.find(e.senderID(b)); c != nil {
		c.load(&seen)
	}
	return max(b.Cost-max(seen.spent-b.Billing.From, 0), 0)
}

// noteSender remembers how far the sender of an adjustment has counted.
func (e *entry) noteSender(b *Bucket, now int64) {
	c := e.table.findOrAdd(e.senderID(b), now)
	if c == nil {
		return
	}
	var seen level
	c.load(&seen)
	c.store(&level{at: now, spent: max(seen.spent, b.Billing.From+b.Cost)}, senderMemory.Microseconds(), rankPinned)
}

// insert stores a bucket that has had its first charge: in a book if it has a statement,
// and otherwise in a cell if there is room.
func (e *entry) insert(b *Bucket, lifetime time.Duration, now int64) {
	if hasStatement(b) {
		e.book = &book{id: e.id, name: b.Name, payer: b.Payer}
		e.writeBook(b)
		e.table.addBook(e.book, now+e.limit.wallAhead)
		return
	}
	if c := e.table.findOrAdd(e.id, now); c != nil {
		c.store(&e.level, lifetime.Microseconds(), rankOf(e.level.spent, b.Cost, b.Quota))
	}
}

func hasStatement(b *Bucket) bool { return b.Billing.Day != 0 && b.Payer != "" }

// needsInserting includes a bucket that had a cell before it had a statement.
func (e *entry) needsInserting(b *Bucket) bool {
	return e.book == nil && e.level.spent > 0 && (e.cell == nil || hasStatement(b))
}

// refuse completes s for a request that was refused, and pins the bucket if it was a
// cause. It makes the wait true of a bucket whose last change is after now.
func (e *entry) refuse(b *Bucket, wall *time.Time, now int64, s *State) {
	lifetime := e.level.describe(&e.limit, s)
	if s.Wait == 0 || s.Wait == Never || s.OnlyHeld {
		return
	}
	lag := e.level.at - now
	setBack := lag > e.limit.maxLag() && !isMonotonic(*wall)
	if setBack {
		lag = 0
		e.level.catchUp(now)
		// A period now ends at another distance.
		e.level.admit(&e.limit, b, s)
		lifetime = e.level.describe(&e.limit, s)
		block := e.table.find(e.blockID())
		if block != nil && e.level.blockedUntil >= now {
			block.storeBlock(now, e.level.blockLeft())
		}
	}
	s.Wait += time.Duration(lag) * time.Microsecond
	s.Reset += time.Duration(lag) * time.Microsecond
	changed := e.startedBlock || setBack
	switch {
	case e.book != nil && changed:
		e.writeBook(b)
	case e.cell != nil && changed:
		e.cell.store(&e.level, lifetime, rankPinned)
	case e.cell != nil:
		e.cell.pin()
	}
}

// insertBlock stores the block that has just begun, if there is room.
func (e *entry) insertBlock(now int64) {
	if block := e.table.findOrAdd(e.blockID(), now); block != nil {
		block.storeBlock(e.level.at, e.limit.block)
	}
}

func isMonotonic(t time.Time) bool { return t != t.Round(0) }
