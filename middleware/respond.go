package middleware

import (
	"net/http"

	"github.com/botbudget/botbudget/middleware/internal/advertise"
	"github.com/botbudget/botbudget/middleware/internal/protocol"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/problem"
)

// Respond writes the refusal in the caller's own protocol, and does nothing if there is
// none. Fields that outer handlers set stay, and it adds those that [CORS] describes.
func (a *Admission) Respond(w http.ResponseWriter) {
	if !a.Refused() {
		return
	}
	if a.redirected {
		a.redirect(w)
		return
	}
	notice := a.notice()
	header := a.setRefusalFields(w.Header(), &notice)
	if consent := a.consent(); consent != nil {
		consent.Send(w)
		return
	}
	a.policy.cors.Open(w.Header(), a.arrived, a.m.corsSeen)
	switch req := &a.request; {
	case req.Call != nil:
		protocol.RefuseMCP(w, req.Call, inProtocol(&notice))
	case req.RPC != protocol.NotRPC:
		req.RPC.Refuse(w, a.arrived, inProtocol(&notice))
	case a.getsPage():
		html := a.pageFor(w.Header(), &notice)
		header.Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(notice.Status())
		_, _ = w.Write(html)
	case a.policy.refusalBody != nil:
		contentType, body := a.policy.refusalBody(a.Request(), notice.Problem())
		header.Set("Content-Type", contentType)
		w.WriteHeader(notice.Status())
		_, _ = w.Write(body)
	default:
		header.Set("Content-Type", problem.MediaType)
		w.WriteHeader(notice.Status())
		a.policy.printer.Print(w, &notice)
	}
}

func inProtocol(n *refusal.Notice) protocol.Refusal {
	return protocol.Refusal{Details: n.Problem(), Wait: n.Wait, RPCStatus: rpcStatusOf(&n.Cause)}
}

// rpcStatusOf returns the HTTP status that stands for a refusal's code in gRPC and Connect.
func rpcStatusOf(cause *refusal.Cause) int {
	if cause.Reason == ReasonLookupFailed || cause.Reason == ReasonSignIn || cause.Reason == ReasonPassRequired {
		return cause.Status()
	}
	return http.StatusTooManyRequests
}

// refusalStatus returns the status that a reader of Respond's answer finds.
func (a *Admission) refusalStatus() int {
	status := a.verdict.refusal.Status()
	switch {
	case a.redirected:
		return http.StatusTemporaryRedirect
	case a.consent() != nil:
		return http.StatusNoContent
	case a.request.Call != nil:
		return protocol.MCPStatus(a.request.Call, status)
	case a.request.RPC != protocol.NotRPC:
		return rpcStatusOf(&a.verdict.refusal.Cause)
	}
	return status
}

func (a *Admission) setRefusalFields(h http.Header, notice *refusal.Notice) advertise.Header {
	var fields advertise.Fields
	if notice.Reason != ReasonLookupFailed && notice.Reason != ReasonSignIn { // the limits that refused may not be this caller's
		fields = a.verdict.receipt.Fields(a.policy.fieldStyle, a.request.Now)
	}
	header := advertise.NewHeader(h, fields)
	notice.SetFields(&header)
	return header
}

// notice gathers what the words of the refusal depend on.
func (a *Admission) notice() (n refusal.Notice) {
	why, rule, caller := a.verdict.refusal, a.verdict.match.rule, &a.caller
	n.Cause, n.Wait, n.At = why.Cause, why.Wait, a.request.Now
	n.Tier, n.HasAccount = caller.Tier, caller.HasAccount || caller.LookupFailed
	n.HasBillingDay = caller.BillingDay > 1
	if a.policy.signupURL != "" && !n.HasAccount && a.policy.accountWouldHelp(&why.Cause) {
		n.SignupURL = a.policy.signupURL
	}
	if rule.class.name != unmatchedRoute {
		n.Route = rule.class.name
	}
	switch why.Reason {
	case ReasonDenied:
		n.Kind, n.ClosedTo = caller.Kind, rule.class.closedTo
	case ReasonTooManyInFlight:
		n.InFlight = rule.inFlight
	case ReasonRetry:
		attempt := &a.verdict.receipt.Attempt
		n.RetryCause, n.AfterOutage = attempt.Cause, attempt.Early > 0
		n.Endpoint, n.RetryRatio = a.endpoint(), a.verdict.receipt.RetryRatio()
	}
	signersGetMore := why.Limit != nil && why.Limit.SigningHelps && why.Reason != ReasonBlocked
	n.SigningHelps = (signersGetMore || why.Reason == ReasonPassRequired) && a.policy.callers.SigningOutranks(&caller.Identity)
	if n.SigningHelps && caller.Signature != nil {
		n.BadSignature = caller.Signature.Reason
	}
	return n
}

// accountWouldHelp reports whether to offer one. Whoever is blocked is shown no way round.
func (p *policy) accountWouldHelp(cause *refusal.Cause) bool {
	switch cause.Reason {
	case ReasonOverCapacity, ReasonTooManyInFlight, ReasonPassRequired:
		return true
	case ReasonSignIn:
		return !cause.BadToken
	case ReasonQuota, ReasonCostTooHigh, ReasonGuardDenied:
		return cause.Guard == "" || p.sparesAccounts[cause.Guard]
	}
	return false
}
