// Package budget charges a request to its limits and to its caller's retry
// budget, and settles the charge once the answer is known.
package budget

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/marks"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/retrybudget"
)

// A Meter holds what has been spent. It is safe for concurrent use.
type Meter struct {
	Ledger  *ledger.Ledger
	Retries *retrybudget.Tracker
	Now     func() time.Time
	// Marks is told what is spent of the quotas that have marks.
	Marks *marks.Watch

	heldTurns atomic.Uint64
}

// Charge takes the claim from all of the limits that are enforced, or from none, and then
// likewise from those on trial. So a limit on trial never frees a request from the others.
//
// The receipt goes to [Meter.Record] if it is the one that stands, and otherwise to
// [Meter.Cancel].
func (m *Meter) Charge(req *request.Request, caller *identify.Caller, claim Claim) (r Receipt, _ *refusal.Refusal) {
	r.retries, r.field, r.AwaitsAnswer = claim.Retries, claim.field, claim.awaitsAnswer
	r.unchecked = claim.unchecked
	if !claim.Empty() {
		r.Estimate = claim.Cost
	}
	if claim.Retries != nil {
		r.Attempt = m.Retries.Classify(caller.Caller, &req.Retry, req.Now)
	}
	if r.Attempt.NeedsFloor() {
		claim = claim.withRetryFloor(caller.Caller)
	}

	enforced, trial := claim.enforced, claim.trial.without(claim.enforced)
	nonce := claim.Once // it goes with the first call to the store
	if len(enforced) > 0 || len(trial) == 0 {
		t := m.take(req, &caller.Payer, enforced, claim.Cost, nonce)
		t.shortenRetryWait(r.Attempt.Early)
		r.note(&t)
		r.enforced = t.granted()
		r.shown, r.left = t.shown()
		// The limits on trial are not worth a second wait for a store that is failing.
		if !t.allowed || len(trial) == 0 || r.Degraded {
			return r, t.refusal(caller)
		}
		nonce = nil
	}
	t := m.take(req, &caller.Payer, trial, claim.Cost, nonce)
	t.shortenRetryWait(r.Attempt.Early)
	r.note(&t)
	if t.allowed {
		r.trial = new(t.debit)
	}
	why := t.refusal(caller)
	if why != nil {
		why.Trial = true
	}
	return r, why
}

// withRetryFloor returns the claim of a retry that no credit pays for.
func (c Claim) withRetryFloor(caller string) Claim {
	floor := limits.Line{Compiled: limits.RetryFloor, Owner: caller, Reserved: 1}
	if c.Retries.Trial {
		c.trial = slices.Insert(c.trial, 0, floor)
	} else {
		c.enforced = slices.Insert(c.enforced, 0, floor)
	}
	return c
}

// Record tells the retry budget what became of a request. why is the refusal that it got
// from any stage, or nil.
func (m *Meter) Record(req *request.Request, caller *identify.Caller, r *Receipt, why *refusal.Refusal) {
	// A program that waits as it was told and marks its retry has not retried.
	shed := why != nil && why.ForLoad() && !r.Granted()
	switch {
	case r.countsRetry():
		m.Retries.Admitted(&r.Attempt)
	case shed && caller.Kind != identity.KindBrowser:
		attempt := m.Retries.Classify(caller.Caller, &req.Retry, req.Now)
		m.Retries.Refused(&attempt, why.Wait)
	case r.retries == nil || why == nil:
	case why.Reason == refusal.Retry:
		m.Retries.Refused(&r.Attempt, 0) // it needs no excuse: the floor refills as it waits
	default:
		m.Retries.Refused(&r.Attempt, why.Wait)
	}
}
