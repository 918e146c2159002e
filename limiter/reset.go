package limiter

import (
	"context"
	"time"

	"github.com/botbudget/botbudget/limiter/internal/saved"
)

// Resetter is a [Store] that can forget what was spent.
type Resetter interface {
	Store
	// Reset makes the buckets full, whatever their periods, and ends their blocks.
	// They must be valid for an adjustment at now, so there are at most
	// MaxBuckets. It need not be atomic, and may be repeated after an error.
	Reset(ctx context.Context, now time.Time, buckets []Bucket) error
}

// Reset implements [Resetter].
func (m *Memory) Reset(_ context.Context, now time.Time, buckets []Bucket) error {
	if err := (Request{Now: now, Buckets: buckets, Adjust: true}).Validate(); err != nil {
		return err
	}
	for i := range buckets {
		m.reset(&buckets[i], now)
	}
	return nil
}

func (m *Memory) reset(b *Bucket, now time.Time) {
	t, owner := m.home(b.Owner)
	e := entry{table: t, id: bucketID{owner, m.nameOf(b.Name)}}
	at := m.micros(now)
	t.mu.Lock()
	defer t.mu.Unlock()
	// The figure of a period that has ended stays in the statement.
	e.book = t.books[owner].find(e.id.name)
	if e.book != nil {
		e.load(b, &now, at)
		e.level.spent = 0
		e.writeBook(b)
	}
	if c := t.find(e.id); c != nil {
		c.store(&level{at: at}, 0, 0)
	}
	if c := t.find(e.blockID()); c != nil {
		c.storeBlock(0, 0)
	}
	if !m.saves.Load() {
		return
	}
	e.noteBlock(b)
	if e.book != nil {
		t.noteBook(e.book, b.Owner)
	} else {
		t.noteCell(change{id: e.id, owner: b.Owner, name: b.Name, class: saved.Vouched})
	}
}
