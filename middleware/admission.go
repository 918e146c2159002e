package middleware

import (
	"cmp"
	"net/http"
	"sync/atomic"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/protocol"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/rpccode"
	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/retrybudget"
)

// An Admission is one request that [Middleware.Admit] has decided. Use it from
// one goroutine at a time; only Done may race with itself.
type Admission struct {
	m      *Middleware
	policy *policy
	// arrived is the server's own request, which is never changed.
	arrived *http.Request

	// These are what the stages returned. scope is nil if the request was refused.
	request   request.Request
	caller    identify.Caller
	verdict   verdict
	scope     *scope
	ending    ending
	knownGood bool
	// redirected says that a refused browser is sent straight back with a pass.
	redirected bool
	done       atomic.Bool
}

// Admit learns who is calling, decides the request and charges it. It may wait for
// [Capacity]. It writes nothing and leaves r as it is, but may read from its body:
// serve [Admission.Request]. Unless the request was refused, the caller must
// call [Admission.Done].
//
// Use it where [Middleware.Handler] cannot see how a request ends, as in gRPC and
// in frameworks that write their errors late.
func (m *Middleware) Admit(r *http.Request) *Admission {
	a := new(Admission)
	a.admit(m, r, nil)
	return a
}

// AdmitAs is [Middleware.Admit] for a caller that is already known, as from a log
// or a connection's certificate. No resolver is asked. id needs a Tier, and either a
// Caller or a Source and a Subject; without them it is ignored. Its Addr and Kind
// default to the request's.
func (m *Middleware) AdmitAs(r *http.Request, id identity.Identity) *Admission {
	a := new(Admission)
	a.admit(m, r, &id)
	return a
}

// Watch returns a writer for the handler to answer through, in place of w. The request is
// then treated as [Middleware.Handler] treats it: the answer gets its fields, so do not add
// [Admission.Header], and is read for its status, failures, type and cache result. Call it
// once, and only if the request was not refused.
func (a *Admission) Watch(w http.ResponseWriter) http.ResponseWriter {
	return a.scope.watch(w, &a.request)
}

// An Answer is how an admitted request ended. The zero Answer is a plain success.
type Answer struct {
	_ [0]func()

	// Status is the HTTP status, or the nearest to another protocol's result.
	// Zero means 200. One that was sent through [Admission.Watch] takes its place.
	Status int
	// Failed marks a failure that Status does not show, as [MarkFailed] does.
	Failed bool
	// Cost is the actual cost, as [ReportCost] takes it. Nil means the last one
	// reported, or else the estimate.
	Cost *int64
	// Tokens is the count, as [ReportTokens] takes it. Nil means the last one reported, or
	// else what [Admission.Watch] read, or else the estimate.
	Tokens *int64
	// Cache is what a cache behind the middleware said, or empty.
	Cache CacheResult
	// ContentType is the answer's, if known. A request that was taken for an asset
	// and is answered with a page or data is charged as a page.
	ContentType string
}

// RPCStatus returns the [Answer.Status] for a status code of gRPC or Connect.
func RPCStatus(code uint32) int { return rpccode.Status(code) }

// Done settles the request's cost, tells the retry budget how it ended, and
// observes it. A second call does nothing, and neither does one on a refused
// request, so "defer a.Done(Answer{Status: 500})" covers a panic.
func (a *Admission) Done(ans Answer) {
	if a.Refused() || !a.done.CompareAndSwap(false, true) {
		return
	}
	if ans.Failed {
		MarkFailed(a.scope)
	}
	if ans.Tokens != nil {
		ReportTokens(a.scope, *ans.Tokens)
	}
	reading := answer.Reading{Status: cmp.Or(ans.Status, http.StatusOK)}
	content := func() answer.Content { return answer.Content{Type: ans.ContentType, Size: 1} }
	if writer := &a.scope.writer; writer.ResponseWriter != nil {
		writer.Returned(reading.Status)
		reading, content = writer.End(), writer.Content
	}
	reading.Cache = cmp.Or(ans.Cache, reading.Cache)
	if ans.Cost != nil {
		reading.Cost, reading.HasCost = *ans.Cost, true
	}
	a.finish(reading, content)
}

// Refused reports that the request must not be served. It is never true in
// shadow mode. A refused request has already been observed.
func (a *Admission) Refused() bool { return a.verdict.refusal.Enforced() }

// Request returns the request to serve. Its context works with
// [identity.FromContext], [ReportCost] and [MarkFailed].
func (a *Admission) Request() *http.Request {
	if a.scope == nil {
		return &newScope(&a.request, &a.caller).request
	}
	return &a.scope.request
}

// Header returns the fields to send, in a new map: the RateLimit fields, a pass for a
// browser's navigation and, for a refused request, Retry-After and the others that tell
// a client what to do. Leave them off an answer that a shared cache may store. A route's
// default Cache-Control depends on the answer, so it needs [Admission.Watch].
func (a *Admission) Header() http.Header {
	h := http.Header{}
	if a.Refused() {
		notice := a.notice()
		a.setRefusalFields(h, &notice)
		return h
	}
	fields := a.verdict.receipt.Fields(a.policy.fieldStyle, a.request.Now)
	fields.AddTo(h)
	if a.scope.offersPass && a.isForPerson() {
		a.request.Visit.Give(h, a.arrived, a.caller.Addr)
	}
	return h
}

// Problem returns the refusal, or the one that shadow mode withheld. It is the
// zero value for any other request.
func (a *Admission) Problem() problem.Details {
	if a.verdict.refusal == nil {
		return problem.Details{}
	}
	notice := a.notice()
	return notice.Problem()
}

// Decision returns the decision so far. It is whole once the request is refused,
// or Done has returned.
func (a *Admission) Decision() Decision {
	req, v, end := &a.request, &a.verdict, &a.ending
	use := v.receipt.Plus(end.StoreUse)
	d := Decision{
		Time: req.Now, Identity: a.caller.Identity, KnownGood: a.knownGood,
		Route: cmp.Or(end.billedTo, v.match.rule.class).name, Operation: req.Operation(),
		Guards: v.screening.guardNames(), Guard: v.screening.exemptBy,
		Outcome: v.outcome(), Priority: v.entry.priority, Queued: req.Queued,
		Retry: v.receipt.Attempt.Cause, Estimate: v.receipt.Estimate, Cost: end.cost, Tokens: end.tokens,
		Status: end.status, Failed: end.failed, ErrorBody: end.errorBody, Cache: end.cache,
		Degraded: use.Degraded, StoreLatency: use.Latency, lookupFailed: a.caller.LookupFailed,
	}
	if why := v.refusal; why != nil {
		d.Reason, d.Guard, d.Wait = why.Reason, why.Guard, why.Wait
		if why.Limit != nil {
			d.Limit, d.Per = why.Limit.Name, why.Limit.Per
		}
	}
	if a.caller.Anonymous && isCharged(&v.match, &v.screening) {
		d.Network = a.caller.Network
	}
	if end.status == 0 && v.receipt.Granted() {
		d.Cost = d.Estimate // until the request ends
	}
	if d.Failed || d.Retry != "" {
		d.Endpoint = a.endpoint()
	}
	switch {
	case req.Call != nil:
		d.call, d.arguments = req.Call.Logged(), req.Call.Arguments
	case req.RPC != protocol.NotRPC:
		d.call = decisionlog.CallRPC
	}
	return d
}

func (v *verdict) outcome() Outcome {
	switch {
	case v.refusal.Enforced():
		return OutcomeRefused
	case v.refusal != nil:
		return OutcomeWouldRefuse
	case isCharged(&v.match, &v.screening):
		return OutcomeAllowed
	case v.screening.exempt:
		return OutcomeExempt
	}
	return OutcomeUnmetered
}

// endpoint names what fails, for people.
func (a *Admission) endpoint() string {
	if operation := a.request.Retry.Operation; operation != "" {
		return clip(operation, maxLoggedPath)
	}
	return retrybudget.Endpoint(a.arrived)
}
