package limiter

import "time"

// entry is one bucket of a request in progress. Its methods need its table's lock.
type entry struct {
	table        *table
	ownerHash    uint64
	key          uint64 // the bucket's block is kept under ^key
	slot         *slot  // nil if the bucket is not stored
	limit        limit
	level        level
	startedBlock bool
}

// load takes b's limit and brings its level up to now, which is wall on the store's clock.
func (e *entry) load(b *Bucket, wall *time.Time, now int64) {
	e.limit.quota = b.Quota
	if b.Period == Rolling {
		e.limit.window = b.Window.Microseconds()
	} else {
		e.limit.period = b.Period
		e.limit.wallAhead = wall.UnixMicro() - now
	}
	if e.slot != nil {
		e.slot.load(&e.level)
	}
	if b.Block >= time.Microsecond {
		e.limit.block = b.Block.Microseconds()
		if block := e.table.find(^e.key); block != nil {
			e.level.blockedUntil = block.blockedUntil()
		}
	}
	e.level.advance(&e.limit, now)
}

// charge takes the cost, fills in s, and updates the slot if there is one.
func (e *entry) charge(b *Bucket, adjust bool, s *State) {
	if adjust {
		e.level.adjust(&e.limit, b.Cost, b.Debt)
	} else {
		e.level.spent += b.Cost
	}
	lifetime := e.level.describe(&e.limit, s)
	if e.slot == nil {
		return
	}
	rank := rankOf(e.level.spent, b.Cost, b.Quota)
	if adjust && b.Cost == 0 {
		rank = max(rank, e.slot.rank()) // reading a bucket makes it no easier to forget
	} else if b.Period != Rolling || isShared(b.Owner) {
		rank = max(rank, rankShared)
	}
	e.slot.store(&e.level, lifetime, rank)
}

// insert stores a bucket that has had its first charge, if there is room.
func (e *entry) insert(cost int64, lifetime time.Duration, now int64) {
	if s := e.table.insert(e.key, now); s != nil {
		s.store(&e.level, lifetime.Microseconds(), rankOf(e.level.spent, cost, e.limit.quota))
	}
}

// refuse completes s for a request that was refused, and pins the bucket if it was a
// cause. It makes the wait true of a bucket whose last change is after now.
func (e *entry) refuse(cost int64, wall *time.Time, now int64, s *State) {
	lifetime := e.level.describe(&e.limit, s)
	if e.slot == nil || s.Wait == 0 || s.Wait == Never {
		return
	}
	lag := e.level.at - now
	setBack := lag > maxLag && !isMonotonic(*wall)
	if setBack {
		lag = 0
		e.level.catchUp(now)
		// A period now ends at another distance.
		s.Wait, _ = e.level.admit(&e.limit, cost)
		lifetime = e.level.describe(&e.limit, s)
		block := e.table.find(^e.key)
		if block != nil && e.level.blockedUntil >= now {
			block.storeBlock(now, e.level.blockLeft())
		}
	}
	if e.startedBlock || setBack {
		e.slot.store(&e.level, lifetime, rankPinned)
	}
	s.Wait += time.Duration(lag) * time.Microsecond
	s.Reset += time.Duration(lag) * time.Microsecond
	e.slot.pin()
}

// insertBlock stores the block that has just begun, if there is room.
func (e *entry) insertBlock(now int64) {
	block := e.table.find(^e.key)
	if block == nil {
		block = e.table.insert(^e.key, now)
	}
	if block != nil {
		block.storeBlock(e.level.at, e.limit.block)
	}
}

func isMonotonic(t time.Time) bool { return t != t.Round(0) }
