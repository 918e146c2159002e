package middleware

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/signature"
)

const (
	// longestUsefulWait is the most that common SDKs obey. Past it they retry
	// early, so they are told not to retry at all.
	longestUsefulWait = time.Minute

	acceptSignature = `sig1=("@authority" "signature-agent";key="sig1");created;expires;tag="web-bot-auth"`
)

// refuse writes the refusal. Fields that outer handlers set, such as CORS, stay.
func (x *exchange) refuse() {
	d, w := &x.decision, x.response.ResponseWriter
	details := x.problem()
	d.Status = details.Status

	h := w.Header()
	h.Set("Cache-Control", "no-store")
	if d.Wait > 0 {
		h.Set("Retry-After", number(problem.Seconds(d.Wait)))
	}
	if details.AgentAction == problem.ActionRefuse {
		h.Set("X-Should-Retry", "false")
	}
	if d.Limit != "" {
		x.advertise(h)
	}
	if x.signingHelps() {
		h.Set("Accept-Signature", acceptSignature)
	}

	contentType, body := problem.MediaType, []byte(nil)
	if x.policy.refusalBody != nil {
		contentType, body = x.policy.refusalBody(&x.request, details)
	} else {
		body, _ = json.Marshal(details) // strings, numbers and a near time cannot fail
	}
	h.Set("Content-Type", contentType)
	h.Set("Content-Length", number(len(body)))
	w.WriteHeader(details.Status)
	_, _ = w.Write(body)
}

// signingHelps reports whether signing would raise this caller's budget.
func (x *exchange) signingHelps() bool {
	d := &x.decision
	if sig := d.Identity.Signature; sig != nil && sig.Outcome == signature.Verified {
		return false
	}
	return d.Limit != "" && x.set.limits[x.named].signingHelps && slices.Contains(x.policy.outranked, d.Identity.Source)
}

// violated names the limits that refused.
func (x *exchange) violated() []string {
	if x.decision.Reason == ReasonCostTooHigh {
		return []string{x.decision.Limit}
	}
	var names []string
	for i, l := range x.set.limits[:len(x.states)] {
		if x.states[i].Wait > 0 && !slices.Contains(names, l.Name) {
			names = append(names, l.Name)
		}
	}
	return names
}

func (x *exchange) problem() problem.Details {
	d := &x.decision
	p := problem.Details{
		Type: problem.TypeQuotaExceeded, Title: "Quota exceeded", Status: http.StatusTooManyRequests,
		ViolatedPolicies: x.violated(),
		TrustTier:        string(d.Identity.Tier),
		Axis:             string(d.Per),
		AgentAction:      problem.ActionRefuse,
		SignupURL:        x.policy.signupURL,
	}
	switch {
	case d.Reason == ReasonDenied:
		p.Type, p.Title, p.Status, p.Axis = problem.TypeBlank, "Forbidden", http.StatusForbidden, "kind"
	case d.Reason == ReasonRetry:
		p.Type, p.Title, p.Axis = problem.TypeAbnormalUsage, "Abnormal usage detected", "retry"
	case d.Per == PerAll && d.Reason == ReasonQuota:
		p.Type, p.Title, p.Status = problem.TypeReducedCapacity, "Temporary reduced capacity", http.StatusServiceUnavailable
	}
	if d.Wait > 0 {
		p.ExpiresAt = roundUp(d.Time.Add(d.Wait)).UTC()
		if d.Wait <= longestUsefulWait {
			p.AgentAction = problem.ActionWait
		}
	}
	p.Detail, p.Because, p.NextStep = x.detail(), x.because(), x.nextStep(p.AgentAction)
	p.Error = problem.Summary{Code: string(d.Reason), Message: p.Because + " " + p.NextStep}
	return p
}

func roundUp(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second) }
