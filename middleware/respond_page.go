package middleware

import (
	"net/http"
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/page"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/middleware/internal/protocol"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

// isForPerson reports whether the answer will be shown in a browser's window.
func (a *Admission) isForPerson() bool {
	return a.caller.Kind == identity.KindBrowser && page.IsNavigation(a.arrived)
}

// getsPage reports whether the refusal is shown as one. A gate has no other way in.
func (a *Admission) getsPage() bool {
	req := &a.request
	isPlain := req.Call == nil && req.RPC == protocol.NotRPC
	return isPlain && (a.policy.refusalBody == nil || a.verdict.refusal.Reason == ReasonPassRequired) && a.isForPerson()
}

// owesPass reports whether the caller should be given a pass, or have its own renewed.
func owesPass(req *request.Request, caller *identify.Caller) bool {
	return req.Visit != nil && caller.Anonymous && caller.Kind == identity.KindBrowser && req.Visit.Due(req.HTTP)
}

// needsPass reports whether a refused browser might be served if it had a pass that counts.
func (a *Admission) needsPass() bool {
	visit := a.request.Visit
	return visit != nil && a.caller.Anonymous && !visit.Counts() && a.policy.passWouldHelp(&a.verdict.refusal.Cause)
}

// couldComeBack reports whether it is to be brought back with one. After a failed lookup a pass
// may serve, but the cause must be told.
func (a *Admission) couldComeBack() bool {
	return a.needsPass() && a.verdict.refusal.Reason != ReasonLookupFailed && page.CouldComeBack(a.arrived)
}

// countRedirect reports whether a refused request is to be sent straight back with a pass.
func (a *Admission) countRedirect() bool {
	return a.couldComeBack() && a.getsPage() && page.IsFromElsewhere(a.arrived) &&
		a.m.redirects.Allow(a.arrived, a.caller.Addr, a.request.Now)
}

func (a *Admission) redirect(w http.ResponseWriter) {
	h := w.Header()
	a.request.Visit.GiveAtOnce(h, a.arrived, a.caller.Addr)
	h["Location"] = []string{page.SameURL(a.arrived)}
	h["Cache-Control"] = []string{"no-store"}
	w.WriteHeader(http.StatusTemporaryRedirect)
}

// pageFor returns the refusal as a page. If a pass would get the person in, it sets one on
// h, and has the page reload itself.
func (a *Admission) pageFor(h http.Header, notice *refusal.Notice) []byte {
	req, visit := &a.request, a.request.Visit
	facts := page.FactsOf(notice, a.arrived)
	if a.needsPass() && owesPass(req, &a.caller) {
		visit.Give(h, a.arrived, a.caller.Addr)
	}
	if !a.couldComeBack() {
		return a.policy.pages.Page(facts)
	}

	fromElsewhere := page.IsFromElsewhere(a.arrived) // and so it has been redirected in vain
	facts.CookiesOff = visit.Pass.ID == "" && (fromElsewhere || page.IsReload(a.arrived))
	facts.Reloads = !fromElsewhere && !facts.CookiesOff && visit.Departure.Reloads < page.MostReloads
	if facts.Reloads {
		h["Refresh"] = []string{page.Refresh(a.arrived)}
		h["Set-Cookie"] = append(slices.Clip(h["Set-Cookie"]), pass.SetNote(a.arrived, visit.Departure.Next(req.HTTP)))
	}
	return a.policy.pages.Page(facts)
}

// passWouldHelp reports whether a visitor would be spared what refused an anonymous caller.
func (p *policy) passWouldHelp(cause *refusal.Cause) bool {
	if p.sparesVisitors[cause.Guard] {
		return cause.Reason != ReasonBlocked
	}
	if cause.Reason != ReasonQuota {
		return cause.ForLoad() || cause.Reason == ReasonLookupFailed
	}
	// Visitors pay into the same bucket of these.
	l := cause.Limit
	sameNetwork := l.Per == PerNetwork && (l.Route != "" || l.Guard != "")
	sameGuard := l.Per == PerAll && l.Guard != ""
	return l.Key == nil && !l.StaysWithAddress() && !sameNetwork && !sameGuard
}
