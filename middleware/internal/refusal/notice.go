package refusal

import (
	"net/http"
	"strings"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/advertise"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/retrybudget"
	"github.com/botbudget/botbudget/signature"
)

const acceptSignature = `sig1=("@authority" "signature-agent";key="sig1");created;expires;tag="web-bot-auth"`

// A Notice is a refusal as its caller is told of it.
type Notice struct {
	Facts
	At time.Time
	// Wait is zero if waiting will not help.
	Wait time.Duration
}

// Facts is all that the words depend on, apart from time.
type Facts struct {
	Cause
	Tier identity.Tier
	// Route is empty if the request matched none.
	Route string
	// HasAccount says that the caller has one, or may have one that could not be looked up.
	HasAccount bool
	// HasBillingDay says that its months do not begin on the first.
	HasBillingDay bool
	// SignupURL is empty unless an account would help.
	SignupURL string

	// SigningHelps reports that a valid signature would raise the budget.
	// BadSignature is why the request's own was not accepted, if it had one.
	SigningHelps bool
	BadSignature signature.Reason

	// These are for Retry. Endpoint is the caller's text.
	RetryCause retrybudget.Cause
	Endpoint   string
	RetryRatio float64
	// AfterOutage says that what failed was the service, not the request.
	AfterOutage bool

	// These are for KindDenied: the caller's kind, and a list of those denied.
	Kind     identity.Kind
	ClosedTo string

	// InFlight is the tier's, for TooManyInFlight.
	InFlight int
}

// SetFields sets the header fields that tell a client what to do next.
func (n *Notice) SetFields(h *advertise.Header) {
	h.Set("Cache-Control", "no-store")
	if n.Wait > 0 {
		h.Set("Retry-After", number(problem.Seconds(n.Wait)))
	}
	if n.Reason == Held { // OpenAI's and Anthropic's SDKs then come back one by one
		h.Set("Retry-After-Ms", number(n.Wait.Milliseconds()))
	}
	if !n.worthWaiting() {
		h.Set("X-Should-Retry", "false")
	}
	if n.Reason == SignIn {
		h.Set("Www-Authenticate", n.challenge())
	}
	if n.SigningHelps {
		h.Set("Accept-Signature", acceptSignature)
	}
}

// challenge names no metadata, so that clients look for it at each of its well-known places.
func (n *Notice) challenge() string {
	if n.BadToken {
		return `Bearer error="invalid_token"`
	}
	return `Bearer realm="` + n.Guard + `"`
}

// Problem returns the refusal as an RFC 9457 problem.
func (n *Notice) Problem() problem.Details { return n.problem(string(n.appendWait(nil))) }

// problem takes the wait as text, so that a template can leave a hole for it.
func (n *Notice) problem(wait string) problem.Details {
	p := problem.Details{
		Status: n.Status(), TrustTier: string(n.Tier), Guard: n.Guard, Axis: n.axis(),
		Detail: n.detail(), Because: n.because(), NextStep: n.nextStep(wait),
		AgentAction: problem.ActionRefuse, SignupURL: n.SignupURL,
	}
	p.Type, p.Title = n.heading()
	p.Error = problem.Summary{Code: string(n.Reason), Message: p.Because + " " + p.NextStep}
	if n.Limit != nil {
		p.ViolatedPolicies = strings.Split(n.Violated, ",")
	}
	if n.Wait > 0 {
		p.ExpiresAt = n.expiry()
	}
	if n.worthWaiting() {
		p.AgentAction = problem.ActionWait
	}
	return p
}

func (n *Notice) heading() (problemType, title string) {
	switch status := n.Status(); {
	case status == http.StatusServiceUnavailable:
		return problem.TypeReducedCapacity, "Temporary reduced capacity"
	case status != http.StatusTooManyRequests:
		return problem.TypeBlank, http.StatusText(status)
	case n.Reason == TooManyInFlight, n.Reason == Held:
		return problem.TypeQuotaExceeded, "Too many requests in flight"
	case n.Limit == nil:
		return problem.TypeAbnormalUsage, "Blocked"
	case n.Reason == Blocked:
		return problem.TypeQuotaExceeded, "Blocked"
	case n.Reason == Retry && n.AfterOutage:
		return problem.TypeAbnormalUsage, "Retry later"
	case n.Reason == Retry:
		return problem.TypeAbnormalUsage, "Abnormal usage detected"
	}
	return problem.TypeQuotaExceeded, "Quota exceeded"
}

// axis names what the request was counted by.
func (n *Notice) axis() string {
	switch n.Reason {
	case KindDenied:
		return "kind"
	case GuardDenied, PassRequired:
		return "guard"
	case SignIn:
		return "account"
	case TooLarge, Ambiguous:
		return "request"
	case OverCapacity:
		return "capacity"
	case LookupFailed:
		return "service"
	case Retry:
		return "retry"
	}
	switch {
	case n.Limit == nil:
		return string(limits.PerCaller)
	case n.Limit.Key != nil:
		return "key"
	}
	return string(n.Limit.Per)
}
