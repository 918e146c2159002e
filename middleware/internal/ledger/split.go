package ledger

import (
	"context"
	"iter"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// parts yields the bounds of each run of n buckets that fits in one call.
func parts(n int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from := 0; from < n; from += limiter.MaxBuckets {
			if !yield(from, min(from+limiter.MaxBuckets, n)) {
				return
			}
		}
	}
}

// enterParts is enter for more buckets than one call holds. If a part of a charge
// is refused or fails, the others are refunded. It goes on after a refusal, so
// that the waits and blocks are those of a single call.
func (l *Ledger) enterParts(ctx context.Context, book Book, now time.Time, buckets []limiter.Bucket, adjust bool) Reply {
	whole := Reply{Result: limiter.Result{Allowed: true, Buckets: make([]limiter.State, len(buckets))}, Book: book}
	var charged [][2]int
	for from, to := range parts(len(buckets)) {
		part := l.enter(ctx, book, now, buckets[from:to], adjust)
		whole.Latency += part.Latency
		copy(whole.Buckets[from:], part.Buckets)
		if part.Book == Nowhere {
			// A refusal stands, though a later part has no answer.
			if whole.Allowed {
				whole.Book = Nowhere
			}
			if !adjust {
				break
			}
		} else if part.Allowed {
			charged = append(charged, [2]int{from, to})
		}
		whole.Allowed = whole.Allowed && part.Allowed
	}
	if !adjust && (!whole.Allowed || whole.Book == Nowhere) {
		for _, bounds := range charged {
			from, to := bounds[0], bounds[1]
			undo := make([]limiter.Bucket, to-from)
			copy(undo, buckets[from:to])
			for i := range undo {
				undo[i].Cost = -undo[i].Cost
				undo[i].Hold = limiter.Hold{Release: undo[i].Hold.Tokens, Lease: whole.Buckets[from+i].Lease}
				if whole.Buckets[from+i].Reset <= whole.Latency {
					undo[i].Cost = 0 // the bucket has refilled since, or its period is over
				}
			}
			part := l.enter(ctx, book, now, undo, true)
			whole.Latency += part.Latency
			copy(whole.Buckets[from:], part.Buckets)
		}
	}
	if whole.Book == Nowhere {
		whole.Buckets = nil
	}
	return whole
}
