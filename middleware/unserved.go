package middleware

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/botbudget/botbudget/middleware/internal/budget"
)

// The service may answer by asking for the same request again: with a token, with a payment, or
// at the path's other spelling. The request that is then served pays the route's price.

// redirectsToItself reports whether an answer sends r to the same path, but for a last slash.
func redirectsToItself(r *http.Request, status int, h http.Header) bool {
	keepsMethod := status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
	if !keepsMethod && (status != http.StatusMovedPermanently || r.Method != http.MethodGet) {
		return false
	}
	to, err := url.Parse(h.Get("Location"))
	return err == nil && to.Path != r.URL.Path && strings.TrimSuffix(to.Path, "/") == strings.TrimSuffix(r.URL.Path, "/")
}

// asksAgain holds only if no cost was reported.
func (s *scope) asksAgain(result *budget.Result) bool {
	wantsProof := result.Status == http.StatusUnauthorized || result.Status == http.StatusPaymentRequired
	return (wantsProof || s.redirected) && !result.Reported
}

// settleUnserved lets a request off its price. It must still count somewhere, or a flood of them
// would be free: as housekeeping while that has room, and otherwise as a cost of 1.
func (a *Admission) settleUnserved(end ending, result budget.Result) (ending, budget.Result) {
	call := a.request.Call
	a.returnRound()
	end.cost = min(end.cost, 1)
	result.Cost, result.Reported, result.Unserved = end.cost, true, true
	result.Pending = call != nil && !end.failed
	// A limit on failures must count a 401.
	mayMove := call != nil && !call.Housekeeping && !call.Paid && !a.verdict.receipt.AwaitsAnswer
	if mayMove && a.verdict.receipt.Granted() && a.chargeAsHousekeeping() {
		end.billedTo, result.Waived = a.policy.housekeeping, true
	}
	return end, result
}

func (a *Admission) chargeAsHousekeeping() (paid bool) {
	p, caller, meter := a.policy, &a.caller, &a.m.meter
	if p.housekeeping == nil {
		return false
	}
	req := a.request.AsItArrived(a.arrived)
	on := p.matchAsHousekeeping(&req, caller)
	claim, _ := p.claim(&req, caller, &on, &screening{}, a.m.heirsFor(&req))
	claim.Once = nil // its nonce has been used, by this request
	receipt, why := meter.Charge(&req, caller, claim)
	result := budget.Result{Pending: true}
	result.Cost = receipt.Estimate
	meter.Settle(&req, &caller.Payer, &receipt, result)
	return why == nil && receipt.Granted()
}
