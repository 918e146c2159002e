// Package refusal says why a request is refused, in words that a program, or the model
// that drives it, can act on.
package refusal

import (
	"net/http"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/limits"
)

// A Reason is the kind of a refusal. Callers see it as the error's code.
type Reason string

// The reasons. Package middleware says what each means.
const (
	Quota           Reason = "quota-exceeded"
	Blocked         Reason = "blocked"
	Held            Reason = "held"
	CostTooHigh     Reason = "cost-too-high"
	Retry           Reason = "retry-budget-exceeded"
	KindDenied      Reason = "kind-denied"
	GuardDenied     Reason = "denied"
	SignIn          Reason = "sign-in-required"
	PassRequired    Reason = "pass-required"
	TooLarge        Reason = "body-too-large"
	Ambiguous       Reason = "ambiguous-request"
	OverCapacity    Reason = "over-capacity"
	TooManyInFlight Reason = "too-many-in-flight"
	LookupFailed    Reason = "lookup-failed"
)

// A Refusal is what a stage returns when it turns a request down. Nil is none.
type Refusal struct {
	Cause
	// Wait is zero if waiting will not help.
	Wait time.Duration
	// Trial says that the rule is in shadow mode, so the refusal is not carried out.
	Trial bool
	// OnlyForProof says that the caller might be served without its signature or its pass.
	OnlyForProof bool
}

// A Cause is the part of the policy that refused.
type Cause struct {
	Reason Reason
	// Guard is the one that refused, if any.
	Guard string
	// Limit refused a request of this Cost, and so did all that Violated lists, with
	// commas between them. It is nil if no limit did.
	Limit    *limits.Compiled
	Cost     int64
	Violated string
	// Flaw says why the request could not be read, if that is the cause.
	Flaw string
	// BadToken says that the request has a bearer token which makes no account.
	BadToken bool
}

// Enforced reports whether r is a refusal that is carried out.
func (r *Refusal) Enforced() bool { return r != nil && !r.Trial }

// Or returns the refusal that a request gets: the first that is enforced, or else the first.
func (r *Refusal) Or(later *Refusal) *Refusal {
	if r == nil || r.Trial && later.Enforced() {
		return later
	}
	return r
}

// MilderThan reports whether r and other both refuse, and r is the better for the caller.
func (r *Refusal) MilderThan(other *Refusal) bool {
	switch {
	case r == nil || other == nil:
		return false
	case r.Trial != other.Trial:
		return r.Trial
	}
	return r.Wait > 0 && (other.Wait == 0 || r.Wait < other.Wait)
}

// ForLoad reports whether the cause is how much is going on at once.
func (c *Cause) ForLoad() bool { return c.Reason == OverCapacity || c.Reason == TooManyInFlight }

// Status returns the HTTP status.
func (c *Cause) Status() int {
	switch c.Reason {
	case KindDenied, GuardDenied, PassRequired:
		return http.StatusForbidden
	case SignIn:
		return http.StatusUnauthorized
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Ambiguous:
		return http.StatusBadRequest
	case OverCapacity, LookupFailed:
		return http.StatusServiceUnavailable
	case Quota:
		if c.Limit.Per == limits.PerAll {
			return http.StatusServiceUnavailable
		}
	}
	return http.StatusTooManyRequests
}
