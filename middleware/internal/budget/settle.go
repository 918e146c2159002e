package budget

import (
	"context"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/retrybudget"
)

// A Result is how a request that was granted turned out.
type Result struct {
	retrybudget.Answer
	// Unanswered says that the service gave no answer of its own, so that the
	// request says nothing of failures.
	Unanswered bool
	Cost       int64
	// Arguments is a hash of an RPC's messages, or zero.
	Arguments uint64
	// Waived gives the whole charge back, whatever each limit counts.
	Waived bool
}

// Settle ends a charge that was granted at began. It corrects the cost in the
// book that holds it, and tells the retry budget of the answer.
func (m *Meter) Settle(ctx context.Context, c *Charge, res Result, began time.Time, now func() time.Time) {
	m.correct(ctx, c, began, now, func(it *limits.Item) int64 {
		if res.Waived {
			return 0
		}
		return it.Owed(res.Cost, res.Status, res.Failed)
	})
	if c.CountRetries && !res.Unanswered {
		// Only a failure needs its time: it dates from its end.
		if res.Failed {
			began = now()
		}
		if res.Arguments != 0 {
			c.attempt.SetArguments(res.Arguments)
		}
		m.Retries.Served(&c.attempt, res.Answer, c.RetryRatio, began)
	}
}

// correct makes each bucket's charge what is owed to it.
func (m *Meter) correct(ctx context.Context, c *Charge, began time.Time, now func() time.Time, owed func(*limits.Item) int64) {
	var buckets []limiter.Bucket
	for i := range c.states {
		it := &c.items[i]
		// A period that has ended is closed, and the next owes nothing for it.
		if more := owed(it) - it.Amount(c.Cost); more != 0 && (it.Resets == "" || now().Sub(began) < c.states[i].Reset) {
			buckets = append(buckets, it.Bucket(more))
		}
	}
	if buckets != nil {
		m.adjust(ctx, c, buckets, now())
	}
}

// Bill charges a second claim for a request that was served, under c or under no
// limit. It cannot be refused: what does not fit becomes debt.
func (m *Meter) Bill(ctx context.Context, c *Charge, claim *Claim, res Result, now time.Time) {
	items := claim.items
	if c.book == ledger.Fallback {
		items = items[:claim.own]
	}
	buckets := make([]limiter.Bucket, len(items))
	for i := range items {
		buckets[i] = items[i].Bucket(items[i].Owed(claim.Cost, res.Status, res.Failed))
	}
	m.adjust(ctx, c, buckets, now)
}

func (m *Meter) adjust(ctx context.Context, c *Charge, buckets []limiter.Bucket, now time.Time) {
	reply := m.Ledger.Adjust(ctx, c.book, now, buckets)
	c.Latency, c.Degraded = c.Latency+reply.Latency, c.Degraded || reply.Book == ledger.Nowhere
}

// Refuse ends a charge whose refusal the caller is told of.
func (m *Meter) Refuse(c *Charge, now time.Time) {
	// A retry that was shed needs no excuse: the floor refills as it waits.
	if c.CountRetries && c.State.Wait > 0 && c.Verdict != RetriesSpent {
		m.Retries.Refused(&c.attempt, c.State.Wait, now)
	} else {
		m.Abandon(c, now)
	}
}

// Excuse notes a refusal that came before any charge, so that a client which waits as
// it was told and marks its retry is not held to have retried.
func (m *Meter) Excuse(caller string, r *http.Request, wait time.Duration, now time.Time) {
	attempt := m.Retries.Begin(caller, r, now)
	m.Retries.Refused(&attempt, wait, now)
}

// Abandon ends a charge that was turned down as if it had not been made.
func (m *Meter) Abandon(c *Charge, now time.Time) { m.Retries.Abandon(&c.attempt, now) }
