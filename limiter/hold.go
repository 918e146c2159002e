package limiter

import "time"

// HoldStore is a [Store] whose Take honours Bucket.Hold. Any other store must be sent
// only the zero Hold.
//
// Tokens that are held are not spent, but nobody else may take them. A charge that would
// fit but for holds is refused with State.OnlyHeld and a wait of [HeldWait], and starts no
// block. A charge of nothing ignores holds. Reset leaves them as they are.
//
// A store that can outlive the process which made a hold gives it a lease. The hold then
// lasts at least [LeaseTime], and lapses within twice that unless it is renewed.
type HoldStore interface {
	Store
	// KeepsHolds does nothing. A store declares what it is by having it.
	KeepsHolds()
}

const (
	// HeldWait is the State.Wait of a bucket that only holds keep from paying. It is a
	// guess, since nobody knows when they will end.
	HeldWait = time.Second
	// LeaseTime is the least that a hold with a lease lasts.
	LeaseTime = 30 * time.Second
)

// A Hold sets tokens aside until their cost is known, or gives them up. An adjustment
// settles a hold with Release and Cost, and renews it with Release and Tokens.
type Hold struct {
	// Tokens are held in addition to any Cost, from 0 to MaxQuota of them.
	Tokens int64
	// UpTo lets a charge ask for more Tokens than are left. It needs no more than half of
	// what is unspent, rounded up, and at least one, so that small holds cannot starve it.
	UpTo bool
	// Release, in an adjustment, ends the hold of that many tokens which was given Lease.
	// One that has lapsed releases nothing.
	Release, Lease int64
}

// KeepsHolds implements [HoldStore]. A hold has no lease, and lasts until it is released.
func (*Memory) KeepsHolds() {}

// A bucketID is the hashes of a bucket's owner and name.
type bucketID struct{ owner, name uint64 }

// holds has the tokens that are held in a table's buckets. It has an entry only while a
// request is in flight, so it needs no bound of its own.
type holds map[bucketID]int64

func (h *holds) set(id bucketID, tokens int64) {
	switch {
	case tokens <= 0:
		delete(*h, id)
	case *h == nil:
		*h = holds{id: tokens}
	default:
		(*h)[id] = tokens
	}
}
