package middleware

import (
	"net/http"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/page"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

// isForPerson reports whether the answer will be shown in a browser's window.
func (a *Admission) isForPerson() bool {
	return a.caller.Kind == identity.KindBrowser && page.IsNavigation(a.arrived)
}

// owesPass reports whether the caller should be given a pass, or have its own renewed.
func owesPass(req *request.Request, caller *identify.Caller) bool {
	return req.Visit != nil && req.Visit.Due() && caller.Anonymous && caller.Kind == identity.KindBrowser
}

// pageFor returns the refusal as a page. If a pass would get the person in, it sets one on
// h, and has the page reload itself.
func (a *Admission) pageFor(h http.Header, notice *refusal.Notice) []byte {
	req := &a.request
	facts := page.FactsOf(notice, a.arrived.Method)
	lacksPass := req.Visit != nil && a.caller.Anonymous && !req.Visit.Counts()
	if !lacksPass || !a.policy.passWouldHelp(&notice.Cause) {
		return a.policy.pages.Page(facts)
	}

	visit := req.Visit
	if owesPass(req, &a.caller) {
		visit.Give(h, a.arrived, a.caller.Addr)
	}
	if notice.Reason == ReasonLookupFailed {
		return a.policy.pages.Page(facts) // the pass may serve, but the cause must be told
	}
	facts.CookiesOff = visit.Reloads > 0 && visit.Pass.ID == ""
	facts.Reloads = !facts.Sent && !facts.CookiesOff && visit.Reloads < page.MostReloads
	if facts.Reloads {
		h["Refresh"] = []string{page.Refresh(req.HTTP, pass.Delay, visit.Reloads, req.Now)}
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
