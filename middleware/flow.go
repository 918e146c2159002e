package middleware

import (
	"net/http"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/route"
)

// This file is a request's whole path. Each stage takes values and returns one; only the
// functions here put them together.

// Handler wraps next. Every handler that one Middleware wraps shares its
// budgets. next gets a copy of the request; only the Pattern that a router sets on
// the copy is written back.
func (m *Middleware) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var a Admission
		a.admit(m, r, nil)
		if a.Refused() {
			a.Respond(w)
			return
		}
		a.serve(next, w)
	})
}

// admit fills in an empty Admission. The resolvers are asked unless known names a caller.
func (a *Admission) admit(m *Middleware, r *http.Request, known *identity.Identity) {
	p := m.policy.Load()
	a.m, a.policy, a.arrived = m, p, r
	req, caller := &a.request, &a.caller

	req.HTTP, req.Now = r, p.now()
	req.Sender = p.callers.Sender(r, req.Now)
	req.Visit = p.visitOf(r, req.Now)
	if p.observe != nil {
		req.OwnHeader() // the application's changes are not for observers
	}
	req.Bodies = bodypool.Leases{Pool: &m.bodies, Party: bodypool.Party{Addr: req.Addr}}
	defer a.dropBodiesUnlessAdmitted()
	*caller = p.callers.Identify(req, known)
	req.Bodies.Party = bodyParty(caller)
	removeOurMarks(req)
	req.Target = route.TargetOf(req.HTTP)
	req.Call = m.readCall(p, req, caller)
	req.RPC, req.Retry = readRetry(req.HTTP, req.Call)

	a.verdict = m.decide(p, req, caller)
	if a.verdict.mayDoBetterWithoutProof() {
		*caller, a.verdict = m.decideAgain(p, req, *caller, a.verdict)
	}
	m.meter.Record(req, caller, &a.verdict.receipt, a.verdict.refusal)
	if caller.Err != nil {
		p.callers.Warn(caller.Err)
	}
	if caller.Quotas != (identity.Quotas{}) {
		m.reportUnknownQuotas(p, caller, req.Now)
	}
	if a.verdict.refusal != nil {
		a.verdict.refusal = p.blame(req, caller, a.verdict.refusal)
	}

	if a.Refused() {
		a.redirected = a.countRedirect()
		a.ending.status = a.refusalStatus()
		tellOuterScopes(r.Context(), a.ending.status)
		removeUploads(req.HTTP, r)
		a.returnRound()
		a.observe()
		return
	}
	a.scope = p.openScope(req, caller, &a.verdict)
	a.scope.corsSeen = m.corsSeen
	a.scope.writer.OnSequel = a.sequelWatcher()
}

// dropBodiesUnlessAdmitted covers a refusal, and a panic in one of the application's hooks.
func (a *Admission) dropBodiesUnlessAdmitted() {
	if a.scope == nil {
		a.request.Bodies.Close()
	}
}

// A verdict is a request decided for one caller.
type verdict struct {
	match     match
	screening screening
	entry     entry
	receipt   budget.Receipt
	// refusal is nil unless the request is refused, or would be outside shadow mode.
	refusal *refusal.Refusal
}

// decide takes a request through the stages that can refuse it, the cheapest first. It
// stops at a refusal that is enforced. After one on trial, what is enforced still applies.
func (m *Middleware) decide(p *policy, req *request.Request, caller *identify.Caller) (v verdict) {
	v.match = p.match(req, caller)
	if m.suspectsPage(p, req, caller, &v.match) {
		v.match = p.matchSuspect(req, caller)
	}

	inherits := m.heirsFor(req)
	v.screening, v.refusal = screen(&v.match, req.Call, caller, m.blockedFor(caller, req.Now, inherits))
	v.refusal = v.refusal.Or(refuseBarred(req.Call))
	if v.refusal.Enforced() {
		return v
	}

	claim, why := p.claim(req, caller, &v.match, &v.screening, inherits)
	v.refusal = v.refusal.Or(why)
	if v.refusal.Enforced() {
		return v
	}

	if !v.screening.exempt {
		v.entry, why = m.enter(p, req, caller, v.match.enforcing())
		req.Wait(v.entry.queued)
		v.refusal = v.refusal.Or(why)
	}
	if v.refusal.Enforced() {
		v.entry.place.leave()
		return v
	}

	if v.refusal != nil {
		claim = claim.EnforcedOnly()
	}
	v.receipt, why = m.meter.Charge(req, caller, claim)
	v.refusal = v.refusal.Or(why)
	if v.refusal.Enforced() {
		v.entry.place.leave()
	}
	return v
}

func (v *verdict) mayDoBetterWithoutProof() bool {
	if v.receipt.Replayed {
		return true
	}
	if v.refusal == nil || !v.refusal.OnlyForProof {
		return false
	}
	paidAnyway := v.refusal.ForLoad() && v.receipt.Granted() // a bound in shadow mode let it through
	return !paidAnyway
}

// decideAgain decides a request without its signature or its pass, and returns whichever
// caller and verdict are the better: a proof never leaves a caller worse off.
func (m *Middleware) decideAgain(
	p *policy, req *request.Request, proven identify.Caller, first verdict,
) (identify.Caller, verdict) {
	first.entry.place.leave() // or one spent pass would take a whole swarm to the front of the queue
	if first.receipt.Replayed {
		proven.MarkReplayed()
	}
	unproven := p.callers.WithoutProof(req, &proven)
	second := m.decide(p, req, &unproven)

	firstIsBetter := !first.receipt.Replayed && !second.receipt.Granted() && first.refusal.MilderThan(second.refusal)
	if !firstIsBetter {
		second.receipt.Latency += first.receipt.Latency + m.meter.Cancel(req, &proven.Payer, &first.receipt).Latency
		return unproven, second
	}
	second.entry.place.leave()
	first.receipt.Latency += second.receipt.Latency
	if first.refusal.Trial {
		first = m.enterAgain(p, req, &proven, first)
	}
	return proven, first
}

// enterAgain finds a place for a request that shadow mode will serve after all.
func (m *Middleware) enterAgain(p *policy, req *request.Request, caller *identify.Caller, v verdict) verdict {
	var why *refusal.Refusal
	v.entry, why = m.enter(p, req, caller, v.match.enforcing())
	req.Wait(v.entry.queued)
	if why.Enforced() {
		v.entry.place.leave()
		m.meter.Cancel(req, &caller.Payer, &v.receipt)
		v.receipt, v.refusal = budget.Receipt{StoreUse: v.receipt.StoreUse}, why
	}
	return v
}

// serve runs the handler, and ends the request however the handler does.
func (a *Admission) serve(next http.Handler, w http.ResponseWriter) {
	served, writer := a.Request(), a.scope.watch(w, &a.request)
	defer func() {
		// Tracing and logging further out name the request by its pattern.
		if served.Pattern != a.arrived.Pattern {
			a.arrived.Pattern = served.Pattern
		}
		a.finish(writer.End(), writer.Content)
	}()
	next.ServeHTTP(writer, served)
	writer.Returned(http.StatusOK)
}

// finish settles a request that was served, and observes it.
func (a *Admission) finish(reading answer.Reading, content func() answer.Content) {
	req, v := &a.request, &a.verdict
	v.entry.place.workEnds() // before the store is waited for
	v.entry.place.leave()
	req.Bodies.Close()
	a.scope.close(a.arrived)

	if reading.HasCost {
		ReportCost(a.scope, reading.Cost)
	}
	end, result := a.scope.conclude(reading, req, v)
	switch {
	case v.needsAnswerToRoute():
		end, result = a.settleAsset(end, result, content())
	case a.scope.asksAgain(&result):
		end, result = a.settleUnserved(end, result)
	case req.Call != nil:
		end, result = a.settleCall(&reading, end, result)
	}
	end.StoreUse = end.Plus(a.m.meter.Settle(req, &a.caller.Payer, &v.receipt, result))
	a.ending = end
	a.observe()
}

// observe hands the Decision to Config.Observe, with the request as it arrived.
func (a *Admission) observe() {
	p := a.policy
	if p.observe == nil {
		return
	}
	r := withoutToken(a.arrived)
	a.knownGood = p.knownGood != nil && p.knownGood(r)
	p.observe(r, a.Decision())
}
