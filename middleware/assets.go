package middleware

import (
	"net/http"
	"slices"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/disguise"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

// Only its answer can show that a request for an asset was for a page. The page is then
// billed afterwards, and a caller that keeps doing it pays for a page up front.

// suspectsPage reports whether a request that looks like an asset must pay for a page.
func (m *Middleware) suspectsPage(p *policy, req *request.Request, caller *identify.Caller, on *match) bool {
	if !on.provisional {
		return false
	}
	unpaidPages := func() int64 {
		rule := p.matchPage(req, caller).rule
		return min(rule.limits.SmallestQuota()/rule.class.Cost, disguise.MostUnpaid)
	}
	return m.disguises.Suspects(caller.Holder, req.HTTP, req.Now, unpaidPages)
}

// matchSuspect takes the request for a page, until its answer shows an asset.
func (p *policy) matchSuspect(req *request.Request, caller *identify.Caller) match {
	on := p.matchPage(req, caller)
	on.provisional, on.suspect = true, true
	return on
}

// needsAnswerToRoute reports whether the answer may put the request on another route. A
// page owes its guards in an unmetered tier too.
func (v *verdict) needsAnswerToRoute() bool {
	return v.match.provisional && (v.receipt.Granted() || v.outcome() == OutcomeUnmetered)
}

// settleAsset bills a page that was taken for an asset, and lets off an asset that was taken
// for a page. It returns the ending and the result of the first charge, as they then are.
func (a *Admission) settleAsset(end ending, result budget.Result, content answer.Content) (ending, budget.Result) {
	p, caller := a.policy, &a.caller
	req := a.request.AsItArrived(a.arrived)
	isPage := disguise.IsPage(a.arrived, end.status, content)
	delivered := end.status/100 == 2 || end.status == http.StatusNotModified

	switch suspect := a.verdict.match.suspect; {
	case suspect && !isPage && delivered:
		a.m.disguises.NoteAsset(caller.Holder, a.arrived)
		end, _ = a.bill(&req, p.match(&req, caller), end, result)
		result.Waived = true
	case !suspect && isPage:
		on := p.matchPage(&req, caller)
		span := on.longestSpan()
		on.guards = slices.DeleteFunc(on.guards, a.verdict.screening.heard)
		var billed bool
		end, billed = a.bill(&req, on, end, result)
		if billed {
			result.Cost = min(result.Cost, a.verdict.receipt.Estimate) // a reported cost is the page's
		}
		if billed || len(on.rule.class.Deny) > 0 || len(on.rule.guards) > 0 {
			a.m.disguises.NotePage(caller.Holder, a.arrived, req.Now, span)
		}
	}
	return end, result
}

// bill charges a request that was served to the route and the guards that it turned out to
// be under. It reports whether they had anything to charge.
func (a *Admission) bill(req *request.Request, on match, end ending, result budget.Result) (_ ending, billed bool) {
	// It is too late to refuse, and a key that cannot be read is the caller's by now.
	claim, _ := a.policy.claim(req, &a.caller, &on, &screening{applied: on.guards, limited: true}, a.m.heirsFor(req))
	if claim.Empty() {
		return end, false
	}
	claim.Cost = a.scope.costOn(on.rule, claim.Cost, end.cache)
	end.cost, end.billedTo = claim.Cost, on.rule.class
	end.StoreUse = a.m.meter.Bill(req, &a.caller.Payer, &a.verdict.receipt, claim, result)
	return end, true
}

// longestSpan returns the longest that the caller's own limits take to refill.
func (on *match) longestSpan() time.Duration {
	span := on.rule.limits.LongestSpan()
	for _, g := range on.guards {
		span = max(span, g.limits.LongestSpan())
	}
	return span
}
