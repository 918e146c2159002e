package limiter

import (
	"context"
	"time"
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
	full := level{at: m.micros(now)}
	for _, b := range buckets {
		t, ownerHash := m.home(b.Owner)
		key := m.keyOf(ownerHash, b.Name)
		t.mu.Lock()
		if s := t.find(key); s != nil {
			s.store(&full, 0, 0)
		}
		if s := t.find(^key); s != nil {
			s.storeBlock(0, 0)
		}
		t.mu.Unlock()
	}
	return nil
}
