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
	limits.Outcome
	// Arguments is that of a [retrybudget.Answer].
	Arguments uint64
	// Unanswered says that the service gave no answer of its own, so that the
	// request says nothing of failures.
	Unanswered bool
	// Pending says that the call goes on, and has neither succeeded nor failed.
	Pending bool
	// Waived gives the whole charge back, whatever each limit counts.
	Waived bool
}

func (res *Result) owed(l *limits.Line) int64 {
	if res.Waived {
		return 0
	}
	return l.Owed(&res.Outcome)
}

// Settle turns a charge's holds into what the request really cost, corrects the rest, and
// tells the retry budget of the answer.
func (m *Meter) Settle(req *request.Request, payer *limits.Payer, r *Receipt, res Result) StoreUse {
	var use StoreUse
	costChanged := res.Waived || res.Reported || res.Cost != r.Estimate
	if costChanged || r.enforced.estimated {
		use = m.correct(req, payer, &r.enforced, &res)
	}
	if r.trial != nil && (costChanged || r.trial.estimated) {
		use = use.Plus(m.correct(req, payer, r.trial, &res))
	}
	if len(r.unchecked) > 0 && res.Tokens > 0 {
		use = use.Plus(m.chargeAfterwards(req, payer, r, r.unchecked, &res))
	}
	if r.countsRetry() && !res.Pending {
		m.recordAnswer(req, r, &res)
	}
	return use
}

func (m *Meter) recordAnswer(req *request.Request, r *Receipt, res *Result) {
	if res.Unanswered {
		wasServed := res.Status != 0
		if wasServed {
			m.Retries.Unanswered(&r.Attempt, m.Now())
		}
		return
	}
	at := req.Now
	if res.Failed {
		at = m.Now() // a failure dates from its end
	}
	answer := retrybudget.Answer{Status: res.Status, Failed: res.Failed, Arguments: res.Arguments}
	m.Retries.Served(&r.Attempt, &req.Retry, answer, r.retries.Ratio, at)
}

// Cancel gives back the charge for a request that will not be served under it.
func (m *Meter) Cancel(req *request.Request, payer *limits.Payer, r *Receipt) StoreUse {
	return m.Settle(req, payer, r, Result{Waived: true, Unanswered: true})
}

// An adjustment is the buckets of one call to the ledger.
type adjustment struct {
	buckets  []limiter.Bucket
	watchers []ledger.Watcher
}

func (m *Meter) add(a *adjustment, l *limits.Line, payer *limits.Payer, b *limiter.Bucket) {
	a.buckets = append(a.buckets, *b)
	a.watchers = append(a.watchers, m.Marks.Watcher(l.Compiled, payer, b))
}

// correct makes each bucket's charge what is owed to it, in the book that holds it.
func (m *Meter) correct(req *request.Request, payer *limits.Payer, d *debit, res *Result) StoreUse {
	var a adjustment
	for i := range d.lines {
		l := &d.lines[i]
		var b limiter.Bucket
		l.Describe(&b, payer, m.Ledger.Bills)
		b.Cost = res.owed(l) - m.prepaid(l)
		switch answered := i < len(d.states); {
		case answered && m.holds(l):
			b.Hold.Release = l.Reserved
		case b.Cost == 0, !answered && b.Billing.Day == 0:
			continue
		case answered && l.Resets != limiter.Rolling && m.Now().Sub(req.Now) >= d.states[i].Reset:
			continue // the period that it paid into is closed, and the next owes nothing for it
		}
		m.add(&a, l, payer, &b)
	}
	d.renewal.Stop(a.buckets)
	return m.adjust(req, d.book, a)
}

// Bill charges a further claim for a request that was served under r, or under no limit.
// It cannot be refused: what does not fit becomes debt.
func (m *Meter) Bill(req *request.Request, payer *limits.Payer, r *Receipt, claim Claim, res Result) StoreUse {
	res.Cost, res.Waived = claim.Cost, false
	return m.chargeAfterwards(req, payer, r, claim.enforced.with(claim.trial), &res)
}

func (m *Meter) chargeAfterwards(req *request.Request, payer *limits.Payer, r *Receipt, all lines, res *Result) StoreUse {
	book := ledger.Primary
	if r.Degraded {
		book = ledger.Fallback
		all = slices.Clone(all)
		all = all[:all.putOwnFirst()]
	}
	var a adjustment
	for i := range all {
		var b limiter.Bucket
		all[i].Describe(&b, payer, m.Ledger.Bills)
		b.Cost = res.owed(&all[i])
		m.add(&a, &all[i], payer, &b)
	}
	return m.adjust(req, book, a)
}

func (m *Meter) adjust(req *request.Request, book ledger.Book, a adjustment) StoreUse {
	if a.buckets == nil {
		return StoreUse{}
	}
	reply := m.Ledger.Adjust(req.HTTP.Context(), book, m.Now(), a.buckets, a.watchers)
	return StoreUse{Latency: reply.Latency, Degraded: reply.Book == ledger.Nowhere}
}

// Conclude tells the retry budget how a call that was left pending has ended. req is its
// first request.
func (m *Meter) Conclude(req *request.Request, caller string, rule *RetryRule, answer retrybudget.Answer) {
	now := m.Now()
	attempt := m.Retries.Classify(caller, &req.Retry, now)
	m.Retries.Served(&attempt, &req.Retry, answer, rule.Ratio, now)
}

// Reprice makes cost the price of a claim that was settled earlier: at a reported cost, or at
// its own if that is nil.
func (m *Meter) Reprice(req *request.Request, payer *limits.Payer, claim Claim, reported *int64, cost int64) StoreUse {
	var a adjustment
	all := claim.enforced.with(claim.trial)
	for i := range all {
		if l := &all[i]; l.Unit == limits.UnitCost {
			var b limiter.Bucket
			l.Describe(&b, payer, m.Ledger.Bills)
			b.Cost = cost - l.Reserved
			if reported != nil {
				b.Cost = cost - *reported
			}
			m.add(&a, l, payer, &b)
		}
	}
	return m.adjust(req, ledger.Primary, a)
}
