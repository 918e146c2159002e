// Package budget charges a request to its limits and to its caller's retry
// budget, and settles the charge once the answer is known.
package budget

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/retrybudget"
)

// A Meter holds what has been spent. It is safe for concurrent use.
type Meter struct {
	Ledger  *ledger.Ledger
	Retries *retrybudget.Tracker
}

// A Verdict is why a claim was turned down, as a middleware.Reason. It is empty
// for one that was granted.
type Verdict string

// The reasons to turn a claim down.
const (
	Spent        Verdict = "quota-exceeded"
	Blocked      Verdict = "blocked"
	CostTooHigh  Verdict = "cost-too-high"
	RetriesSpent Verdict = "retry-budget-exceeded"
)

// A Charge is a Claim with its result. It ends with one call of [Meter.Settle],
// [Meter.Refuse] or [Meter.Abandon]. The zero Charge claims nothing.
type Charge struct {
	Claim
	Finding
	// Withheld is the refusal of a limit in shadow mode, if limits that are
	// enforced then had their say.
	Withheld *Finding
	// Retry is why the request counts as a retry.
	Retry retrybudget.Cause
	// Replayed reports that the nonce was used before. Nothing was charged.
	Replayed bool
	// OnlyForProof reports that the claim failed on account of its signature or its
	// pass alone, so that it might be granted without.
	OnlyForProof bool
	// Degraded reports that the primary store did not answer.
	Degraded bool
	Latency  time.Duration

	// states answers for the items, or for the first of them if the fallback answered.
	states  []limiter.State
	book    ledger.Book
	attempt retrybudget.Attempt
}

// A Finding is what a claim's limits said.
type Finding struct {
	Verdict Verdict
	// Item is the limit that refused with the longest Wait, or else the enforced
	// one with the least left. Its Limit is nil if no store answered.
	Item limits.Item
	// State is the Item's, unless the Verdict is CostTooHigh.
	State limiter.State
	// Violated names the limits that refused, with commas between them.
	Violated string
}

// Take charges c's Claim to all of its limits, or to none.
func (m *Meter) Take(c *Charge, r *http.Request, op retrybudget.Operation, now time.Time) {
	if c.CountRetries {
		c.attempt = m.Retries.BeginOperation(c.Caller, r, op, now)
		if c.Retry = c.attempt.Cause; c.attempt.NeedsFloor() {
			c.items = slices.Insert(c.items, 0, limits.Item{Limit: limits.RetryFloor, Owner: c.Caller, Shadow: c.Shadow})
			c.own++
		}
	}
	m.take(r.Context(), c, now)
	// A limit in shadow mode must not free a request from those that are enforced.
	if c.Verdict != "" && c.Item.Shadow && !c.OnlyForProof && c.Enforced() {
		c.Withheld, c.Finding = new(c.Finding), Finding{}
		c.DropShadow()
		m.take(r.Context(), c, now)
	}
}

func (m *Meter) take(ctx context.Context, c *Charge, now time.Time) {
	buckets := slices.Grow(make([]limiter.Bucket, 0, 6), len(c.items))[:len(c.items)]
	for i := range c.items {
		it := &c.items[i]
		amount := it.Amount(c.Cost)
		if amount > it.Quota {
			c.Finding = Finding{Verdict: CostTooHigh, Item: *it, Violated: it.Label}
			c.OnlyForProof = it.Per == limits.PerDomain || c.Visitor
			return
		}
		it.Fill(&buckets[i], amount)
	}
	if c.Once != nil {
		buckets = append(buckets, nonceBucket(c.Once))
	}

	reply := m.Ledger.Take(ctx, now, buckets, c.own)
	c.book, c.Degraded, c.Latency = reply.Book, reply.Book != ledger.Primary, c.Latency+reply.Latency
	c.states = reply.Buckets[:min(len(reply.Buckets), len(c.items))]
	switch nonce := reply.Buckets[len(c.states):]; {
	case reply.Allowed:
		c.nameLeastLeft()
	case len(nonce) > 0 && nonce[0].Wait > 0:
		c.Replayed, c.OnlyForProof = true, true
	default:
		c.nameLongestWait()
	}
}

// nameLeastLeft finds the limit with room for the fewest requests like this one.
// That is never the retry floor, which says nothing of first attempts.
func (c *Charge) nameLeastLeft() {
	least, named := math.Inf(1), -1
	for i := range c.states {
		it := &c.items[i]
		if room := float64(c.states[i].Remaining) / float64(max(1, it.Amount(c.Cost))); room < least && !it.Shadow && it.Limit != limits.RetryFloor {
			least, named = room, i
		}
	}
	if named >= 0 {
		c.Item, c.State = c.items[named], c.states[named]
	}
}

// nameLongestWait prefers a limit that is enforced.
func (c *Charge) nameLongestWait() {
	c.OnlyForProof = true
	for i := range c.states {
		it, state := &c.items[i], &c.states[i]
		if state.Wait == 0 {
			continue
		}
		if it.Limit == limits.RetryFloor && c.attempt.Early > 0 {
			state.Wait = min(state.Wait, c.attempt.Early)
		}
		if c.Item.Limit == nil || c.Item.Shadow && !it.Shadow || c.Item.Shadow == it.Shadow && state.Wait > c.State.Wait {
			c.Item, c.State = *it, *state
		}
		// Domain limits exist only because the caller signed. A visitor that drops its
		// pass has other buckets.
		c.OnlyForProof = c.OnlyForProof && (it.Per == limits.PerDomain || c.Visitor && it.Limit != limits.RetryFloor)
	}
	names := make([]string, 0, 8)
	for i := range c.states {
		if it := &c.items[i]; c.states[i].Wait > 0 && it.Shadow == c.Item.Shadow && !slices.Contains(names, it.Label) {
			names = append(names, it.Label)
		}
	}
	c.Violated = strings.Join(names, ",")
	switch {
	case c.State.Blocked:
		c.Verdict = Blocked
	case c.Item.Limit == limits.RetryFloor:
		c.Verdict = RetriesSpent
	default:
		c.Verdict = Spent
	}
}

// Granted reports that the claim was charged, and must be settled.
func (c *Charge) Granted() bool { return c.Verdict == "" && !c.Replayed && len(c.items) > 0 }

// AfterOutage reports that the request retries a failure of the service's own.
func (c *Charge) AfterOutage() bool { return c.attempt.Early > 0 }
