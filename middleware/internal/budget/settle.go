package budget

import (
	"slices"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/retrybudget"
)

// A Result is how a request that was served turned out.
type Result struct {
	retrybudget.Answer
	// Unanswered says that the service gave no answer of its own, so that the
	// request says nothing of failures.
	Unanswered bool
	Cost       int64
	// Reported says that the handler stated Cost, which then holds on every route.
	Reported bool
	// Waived gives the whole charge back, whatever each limit counts.
	Waived bool
}

// owed returns what the request has cost a line.
func (res *Result) owed(l *limits.Line) int64 {
	if res.Waived {
		return 0
	}
	cost := res.Cost
	if !res.Reported {
		cost = l.CostOf(cost)
	}
	return l.Owed(cost, res.Status, res.Failed)
}

// Settle corrects a charge to what the request really cost, and tells the retry budget of
// the answer.
func (m *Meter) Settle(req *request.Request, r *Receipt, res Result) StoreUse {
	var use StoreUse
	if res.Waived || res.Reported || res.Cost != r.Estimate || r.AwaitsAnswer {
		use = m.correct(req, &r.enforced, &res).Plus(m.correct(req, &r.trial, &res))
	}
	if !r.countsRetry() {
		return use
	}
	if res.Unanswered {
		wasServed := res.Status != 0
		if wasServed {
			m.Retries.Unanswered(&r.Attempt, m.Now())
		}
		return use
	}
	at := req.Now
	if res.Failed {
		at = m.Now() // a failure dates from its end
	}
	m.Retries.Served(&r.Attempt, &req.Retry, res.Answer, r.retries.Ratio, at)
	return use
}

// Cancel gives back the charge for a request that will not be served under it.
func (m *Meter) Cancel(req *request.Request, r *Receipt) StoreUse {
	return m.Settle(req, r, Result{Waived: true, Unanswered: true})
}

// correct makes each bucket's charge what is owed to it, in the book that holds it.
func (m *Meter) correct(req *request.Request, d *debit, res *Result) StoreUse {
	var buckets []limiter.Bucket
	for i := range d.states {
		l := &d.lines[i]
		more := res.owed(l) - l.Reserved
		if more == 0 {
			continue
		}
		// A period that has ended is closed, and the next owes nothing for it.
		closed := l.Resets != limiter.Rolling && m.Now().Sub(req.Now) >= d.states[i].Reset
		if !closed {
			buckets = append(buckets, l.Bucket(l.Owner, more))
		}
	}
	if buckets == nil {
		return StoreUse{}
	}
	return m.adjust(req, d.book, buckets)
}

// Bill charges a further claim for a request that was served under r, or under no limit.
// It cannot be refused: what does not fit becomes debt.
func (m *Meter) Bill(req *request.Request, r *Receipt, claim Claim, res Result) StoreUse {
	all, book := claim.enforced.with(claim.trial), ledger.Primary
	if r.Degraded {
		book = ledger.Fallback
		all = slices.DeleteFunc(all, func(l limits.Line) bool { return !l.Own })
	}
	res.Cost, res.Waived = claim.Cost, false
	var buckets []limiter.Bucket
	for _, l := range all {
		buckets = append(buckets, l.Bucket(l.Owner, res.owed(&l)))
	}
	return m.adjust(req, book, buckets)
}

func (m *Meter) adjust(req *request.Request, book ledger.Book, buckets []limiter.Bucket) StoreUse {
	reply := m.Ledger.Adjust(req.HTTP.Context(), book, m.Now(), buckets)
	return StoreUse{Latency: reply.Latency, Degraded: reply.Book == ledger.Nowhere}
}
