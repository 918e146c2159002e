package budget

import (
	"strings"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/advertise"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/retrybudget"
)

// A Receipt says what came of a claim. The zero Receipt is for none.
type Receipt struct {
	// Estimate is the cost that was asked of the limits, or zero if there were none.
	Estimate int64
	// Attempt says whether the request counts as a retry.
	Attempt retrybudget.Attempt
	// Replayed reports that the nonce was used before. Nothing was charged.
	Replayed bool
	// AwaitsAnswer says that some limit counts failures.
	AwaitsAnswer bool
	StoreUse

	enforced debit
	// trial is nil unless limits in shadow mode were charged.
	trial     *debit
	unchecked lines
	retries   *RetryRule
	// field is the members of RateLimit-Policy. shown is the enforced limit that the
	// RateLimit field describes, and left is its state. Either may be nil.
	field string
	shown *limits.Line
	left  *limiter.State
}

// StoreUse is how calls to the store went.
type StoreUse struct {
	// Latency is the time spent waiting for a store outside this process.
	Latency time.Duration
	// Degraded reports that the primary store did not answer.
	Degraded bool
}

// Plus returns the sum of two.
func (u StoreUse) Plus(other StoreUse) StoreUse {
	return StoreUse{Latency: u.Latency + other.Latency, Degraded: u.Degraded || other.Degraded}
}

// A debit is what was charged to some lines, and where.
type debit struct {
	lines lines
	// states answers for the lines, or for the first of them if the fallback answered.
	states []limiter.State
	book   ledger.Book
	// estimated says that some line's reservation must be settled, whatever the answer.
	estimated bool
	renewal   *ledger.Renewal
}

func (r *Receipt) note(t *taking) {
	r.StoreUse = r.Plus(StoreUse{Latency: t.latency, Degraded: t.book != ledger.Primary})
	r.Replayed = t.replayed
}

// Granted reports that something was charged, and must be settled.
func (r *Receipt) Granted() bool { return len(r.enforced.lines) > 0 || r.trial != nil }

// RetryRatio is that of the retry budget which the request was under.
func (r *Receipt) RetryRatio() float64 { return r.retries.Ratio }

// countsRetry reports whether the retry budget admitted the request.
func (r *Receipt) countsRetry() bool {
	switch {
	case r.retries == nil:
		return false
	case r.retries.Trial:
		return r.trial != nil
	}
	return len(r.enforced.lines) > 0
}

// Fields returns the RateLimit fields. Every number comes from a limit that is being
// enforced, so there are none unless the store itself answered.
func (r *Receipt) Fields(style advertise.Style, now time.Time) advertise.Fields {
	if r.shown == nil || r.Degraded {
		return advertise.Fields{}
	}
	var fields advertise.Fields
	if r.left != nil {
		fields = style.Left(r.shown.Compiled, withoutEstimates(r.shown, *r.left, r.Granted()), now)
	}
	fields.SetPolicy(r.field)
	// These are listed only when they are shown: the retry floor, and another route's limits.
	unlisted := r.shown.Fixed > 0 && !strings.Contains(r.field, `"`+r.shown.Label+`"`)
	if unlisted || r.shown.Compiled == limits.RetryFloor {
		fields.SetPolicy(joinMembers(r.field, problem.FormatPolicies([]problem.Policy{r.shown.Policy()})))
	}
	return fields
}

// withoutEstimates counts as left what is only held, apart from this request's own price.
func withoutEstimates(l *limits.Line, state limiter.State, granted bool) limiter.State {
	if state.Held == 0 {
		return state
	}
	var price int64
	if granted && l.Unit != limits.UnitTokens && l.IsEstimate(l.Reserved) {
		price = l.Reserved
	}
	if !state.Blocked {
		state.Remaining += max(state.Held-price, 0)
	}
	return state
}
