package middleware

import (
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
func (x *exchange) refuse(w http.ResponseWriter) {
	d, h := &x.decision, w.Header()
	d.Status = x.refusalStatus()

	last := refusalTexts.Get().(*refusalText)
	defer refusalTexts.Put(last)
	wait := last.seconds(d.Wait)

	// One allocation backs every field's value.
	fields := new(struct {
		limits limitFields
		values [5]string
	})
	if d.Limit != "" {
		x.describeLimits(&fields.limits, last.limitField)
		fields.limits.addTo(h)
	}
	values := fields.values[:]
	set := func(key, value string) {
		values[0] = value
		h[key], values = values[:1:1], values[1:]
	}
	set("Cache-Control", "no-store")
	if d.Wait > 0 {
		set("Retry-After", wait)
	}
	if !x.worthWaiting() {
		set("X-Should-Retry", "false")
	}
	signingHelps := x.signingHelps()
	if signingHelps {
		set("Accept-Signature", acceptSignature)
	}

	contentType, body := problem.MediaType, []byte(nil)
	if x.policy.refusalBody != nil {
		contentType, body = x.policy.refusalBody(&x.newVisit().request, x.problem(wait))
	} else {
		body = x.body(last, wait, signingHelps)
	}
	set("Content-Type", contentType)
	w.WriteHeader(d.Status)
	_, _ = w.Write(body)
}

func (x *exchange) refusalStatus() int {
	switch d := &x.decision; {
	case d.Reason == ReasonDenied:
		return http.StatusForbidden
	case d.Per == PerAll && d.Reason == ReasonQuota:
		return http.StatusServiceUnavailable
	}
	return http.StatusTooManyRequests
}

func (x *exchange) worthWaiting() bool {
	return x.decision.Wait > 0 && x.decision.Wait <= longestUsefulWait
}

func (x *exchange) expiry() time.Time { return roundUp(x.decision.Time.Add(x.decision.Wait)).UTC() }

// signingHelps reports whether signing would raise this caller's budget.
func (x *exchange) signingHelps() bool {
	d := &x.decision
	if sig := d.Identity.Signature; sig != nil && sig.Outcome == signature.OutcomeVerified {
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
	for i, l := range x.set.limits[:x.answered] {
		if x.states()[i].Wait > 0 && !slices.Contains(names, l.Name) {
			names = append(names, l.Name)
		}
	}
	return names
}

// problem describes the refusal, given its wait in seconds as text.
func (x *exchange) problem(wait string) problem.Details {
	d := &x.decision
	p := problem.Details{
		Type: problem.TypeQuotaExceeded, Title: "Quota exceeded", Status: x.refusalStatus(),
		ViolatedPolicies: x.violated(),
		TrustTier:        string(d.Identity.Tier),
		Axis:             string(d.Per),
		AgentAction:      problem.ActionRefuse,
		SignupURL:        x.policy.signupURL,
	}
	switch {
	case d.Reason == ReasonDenied:
		p.Type, p.Title, p.Axis = problem.TypeBlank, "Forbidden", "kind"
	case d.Reason == ReasonRetry:
		p.Type, p.Title, p.Axis = problem.TypeAbnormalUsage, "Abnormal usage detected", "retry"
	case p.Status == http.StatusServiceUnavailable:
		p.Type, p.Title = problem.TypeReducedCapacity, "Temporary reduced capacity"
	}
	if d.Wait > 0 {
		p.ExpiresAt = x.expiry()
	}
	if x.worthWaiting() {
		p.AgentAction = problem.ActionWait
	}
	p.Detail, p.Because, p.NextStep = x.detail(), x.because(), x.nextStep(wait)
	p.Error = problem.Summary{Code: string(d.Reason), Message: p.Because + " " + p.NextStep}
	return p
}

func roundUp(t time.Time) time.Time { return time.Unix(t.Unix()+int64(min(t.Nanosecond(), 1)), 0) }
