package middleware

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"sync/atomic"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/retrybudget"
)

// A report is what the handler says of its answer, from any goroutine.
type report struct {
	costPlusOne atomic.Int64 // zero until a cost is reported
	failed      atomic.Bool
}

// reports yields the report of every middleware that a request passed through.
func reports(ctx context.Context) iter.Seq[*report] {
	return func(yield func(*report) bool) {
		for {
			s, ok := ctx.Value(scopeKey{}).(*scope)
			if !ok || !yield(&s.report) {
				return
			}
			ctx = s.Context
		}
	}
}

// ReportCost states what the request with this context has really cost. When the
// handler ends, however it ends, the last cost reported replaces the estimate:
// the difference is refunded, or becomes debt. A stream can therefore report its
// running total.
//
// A negative cost is ignored, and one above limiter.MaxQuota counts as that. The
// call is safe for concurrent use, and does nothing once the handler has ended.
func ReportCost(ctx context.Context, cost int64) {
	if cost < 0 {
		return
	}
	for r := range reports(ctx) {
		r.costPlusOne.Store(min(cost, limiter.MaxQuota) + 1)
	}
}

// MarkFailed tells the retry budget that the answer to the request with this
// context is a failure, whatever its status. It is safe for concurrent use.
func MarkFailed(ctx context.Context) {
	for r := range reports(ctx) {
		r.failed.Store(true)
	}
}

// finish closes the books, once, after the handler has returned or panicked.
func (x *exchange) finish(v *visit) {
	d, w := &x.decision, &v.response
	// The server deletes the uploads of its own request, not those of a copy.
	if form := v.request.MultipartForm; form != nil && form != x.request.MultipartForm {
		_ = form.RemoveAll()
	}
	d.Status, d.Cache = cmp.Or(int(w.status), http.StatusInternalServerError), w.cacheResult()
	if p := w.peek; p != nil {
		w.peek = nil
		d.ErrorBody = p.close()
	}
	d.Failed = d.ErrorBody || w.scope.report.failed.Load() || retrybudget.FailedStatus(d.Status)
	if d.Failed && d.Endpoint == "" && x.policy.observe != nil {
		d.Endpoint = retrybudget.Endpoint(x.request)
	}
	if d.Outcome == OutcomeAllowed {
		x.settle(&w.scope.report)
		if x.plan.countsRetries {
			x.m.retries.Served(&x.attempt, retrybudget.Answer{Status: d.Status, Failed: d.Failed}, x.plan.retryRatio, d.Time)
		}
	}
	x.observe()
}

// settle corrects the estimate, in the ledger that was charged with it.
func (x *exchange) settle(r *report) {
	d := &x.decision
	if reported := r.costPlusOne.Load(); reported > 0 {
		d.Cost = reported - 1
	}
	// A cached response may repeat the cost that was reported when it was made.
	if d.Cache == CacheHit {
		d.Cost = min(d.Cost, x.plan.cache.hitCost)
	}
	if d.Cost == d.Estimate || x.ledger == noLedger {
		return
	}
	var buckets []limiter.Bucket
	for _, l := range x.set.limits[:x.answered] {
		if l.Unit == UnitCost {
			buckets = append(buckets, limiter.Bucket{})
			x.fill(&buckets[len(buckets)-1], l, d.Cost-d.Estimate)
		}
	}
	reply := x.m.store.takeFrom(x.request.Context(), x.ledger, x.policy.now(), buckets, true)
	d.StoreLatency += reply.latency
	d.Degraded = d.Degraded || reply.ledger == noLedger
}
