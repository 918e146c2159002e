package limiter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Bounds on a [Request]. They keep every quantity a store computes with below
// 2^53, so that a store scripted in floating point can still be exact.
const (
	// MaxQuota is the largest Bucket.Quota.
	MaxQuota = 1_000_000_000_000
	// MaxWindow is the longest Bucket.Window and the longest Bucket.Block.
	MaxWindow = 366 * 24 * time.Hour
	// MaxBuckets is the most buckets in one request.
	MaxBuckets = 32
)

// Never is the State.Wait of a cost that is larger than the quota.
const Never time.Duration = math.MaxInt64

// ErrCorrupt is wrapped by a store that cannot read what it holds for one
// owner. The store itself is healthy, and other owners are unaffected.
var ErrCorrupt = errors.New("limiter: stored state is unreadable")

// Store keeps token buckets. The package overview lists the rules that every
// Store follows, and package limitertest checks them.
type Store interface {
	// Take charges all of the request's buckets or none, as one atomic step.
	// Running out is a Result, never an error. It is safe for concurrent use.
	Take(ctx context.Context, req Request) (Result, error)
}

// Request is one atomic charge or adjustment.
type Request struct {
	// Now is the time of the request, between the years 1970 and 2200. A store
	// shared by several processes uses its own clock instead.
	Now time.Time
	// Buckets holds at most MaxBuckets distinct buckets. A Store must not keep
	// or change the slice. Listing an owner's buckets together is fastest.
	Buckets []Bucket
	// Adjust corrects an earlier charge. Costs may then be negative (a refund)
	// and of any size, and the request is never refused.
	Adjust bool
}

// Bucket names a token bucket, gives its limit and says what to take from it.
type Bucket struct {
	// Owner and Name together identify the bucket. Both are arbitrary bytes.
	Owner, Name string
	// Quota is how many tokens a full bucket holds, from 1 to MaxQuota.
	Quota int64
	// Window is how long an empty bucket takes to fill, from a microsecond to
	// MaxWindow. Block, if not zero, is how long the bucket refuses everything
	// once it has lacked tokens. Both are cut to whole microseconds.
	Window, Block time.Duration
	// Period, if Daily or Monthly, takes the place of Window, which is then
	// ignored. Only a [PeriodStore] may be sent one.
	Period Period
	// Cost is how many tokens to take. Only an adjustment may be negative.
	Cost int64
	// Debt lets an adjustment overdraw the bucket by at most one quota.
	// Without it an adjustment stops at empty.
	Debt bool
	// Hold is for a [HoldStore] alone, and Billing for a [BillingStore] alone.
	Hold    Hold
	Billing Billing
	// Payer names the customer whose bucket this is, if the application vouches for one.
	// Callers must be unable to make up payers.
	Payer string
}

// Result is the outcome of a [Request].
type Result struct {
	// Allowed reports whether the buckets were charged.
	Allowed bool
	// Buckets holds each bucket's state afterwards, in the request's order.
	Buckets []State
}

// State describes one bucket after a request.
type State struct {
	// Remaining is the whole tokens left. It leaves out those that are held, and is 0
	// in debt and while blocked.
	Remaining int64
	// Wait is 0 unless this bucket refused. Then it is the exact time until the
	// same cost fits, counting any block and debt, or Never.
	Wait time.Duration
	// Reset is the time until Remaining is the whole quota again.
	Reset time.Duration
	// Blocked reports whether a block is in force.
	Blocked bool

	// OnlyHeld reports that the bucket refused, and would not have but for holds.
	OnlyHeld bool
	// Held is how many of the tokens that are not spent are held.
	Held int64
	// Lease is that of the hold which the request made, or 0 if it cannot lapse.
	Lease int64
	// Spent, for a bucket with a Billing, is all that it has spent in this period.
	Spent int64
}

// latestUnix is the start of the year 2200. Microseconds since 1970 pass 2^53
// in 2255.
const latestUnix = 7_258_118_400

// Validate returns the first thing that is wrong with the request. A Store
// calls it first, and changes nothing if it fails. The error leaves out owners,
// which may be personal data.
func (r Request) Validate() error { return r.validate() }

func (r *Request) validate() error {
	if s := r.Now.Unix(); s < 0 || s >= latestUnix {
		return fmt.Errorf("limiter: Now is in the year %d; it must be between 1970 and 2200", time.Unix(s, 0).Year())
	}
	if len(r.Buckets) > MaxBuckets {
		return fmt.Errorf("limiter: %d buckets in one request; the most is %d", len(r.Buckets), MaxBuckets)
	}
	for i := range r.Buckets {
		b := &r.Buckets[i]
		switch {
		case b.Quota < 1 || b.Quota > MaxQuota:
			return fmt.Errorf("limiter: bucket %q: Quota is %d; it must be from 1 to %d", b.Name, b.Quota, int64(MaxQuota))
		case b.Period != Rolling && b.Period != Daily && b.Period != Monthly:
			return fmt.Errorf("limiter: bucket %q: Period is %q; it must be Rolling, Daily or Monthly", b.Name, b.Period)
		case b.Period == Rolling && (b.Window < time.Microsecond || b.Window > MaxWindow):
			return fmt.Errorf("limiter: bucket %q: Window is %v; it must be from 1µs to %v", b.Name, b.Window, MaxWindow)
		case b.Block < 0 || b.Block > MaxWindow:
			return fmt.Errorf("limiter: bucket %q: Block is %v; it must be from 0 to %v", b.Name, b.Block, MaxWindow)
		case b.Cost < 0 && !r.Adjust:
			return fmt.Errorf("limiter: bucket %q: Cost is %d; set Adjust to refund", b.Name, b.Cost)
		}
		if b.Hold != (Hold{}) || b.Billing != (Billing{}) {
			if fault := b.optionalFault(r.Adjust); fault != "" {
				return fmt.Errorf("limiter: bucket %q: %s", b.Name, fault)
			}
		}
		for j := range i {
			if other := &r.Buckets[j]; other.Name == b.Name && other.Owner == b.Owner {
				return fmt.Errorf("limiter: bucket %q is listed twice for one owner", b.Name)
			}
		}
	}
	return nil
}

// optionalFault says what is wrong with a bucket's Hold or Billing, or returns "".
func (b *Bucket) optionalFault(adjust bool) string {
	hold, bill := &b.Hold, &b.Billing
	switch {
	case min(hold.Tokens, hold.Release) < 0 || max(hold.Tokens, hold.Release) > MaxQuota:
		return "a Hold's Tokens and Release must be from 0 to MaxQuota"
	case !adjust && (hold.Release != 0 || bill.Sender != 0):
		return "set Adjust to give a Release or a Sender"
	case *bill == Billing{}:
		return ""
	case b.Period == Rolling || bill.Day < 1 || bill.Day > 31:
		return "a Billing needs a Period, and a Day from 1 to 31"
	case bill.Sender != 0 && (min(bill.From, b.Cost) < 0 || b.Cost > MaxSpent-bill.From):
		return "a Sender counts upwards, from 0 to MaxSpent"
	}
	return ""
}
