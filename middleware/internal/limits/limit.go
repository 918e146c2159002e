// Package limits works out which limits a request is under, and whose bucket of
// each it pays into.
package limits

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
)

// A Limit is a token bucket that starts full, and either refills by Quota each
// Window or Resets. A request is charged to all of its limits or to none.
type Limit struct {
	_ [0]func()

	// Name is what callers see in RateLimit fields. A limit that keeps its name
	// keeps what was spent from it when the policy changes.
	Name string
	// Quota is from 1 to limiter.MaxQuota.
	Quota int64
	// Window is a whole number of seconds, up to limiter.MaxWindow.
	Window time.Duration
	// Resets, in place of Window, makes Quota exact for a calendar period. The
	// Store must be a [limiter.PeriodStore].
	Resets limiter.Period
	// Per says who shares the bucket. Empty means PerCaller.
	Per Per
	// By keys a PerCaller limit's bucket on values of the request, together, in
	// place of its caller. Unless those are only "addr" and "org", the limit adds
	// to the caller's others and replaces none. The values are "addr", "org", "header:NAME", "query:NAME",
	// "cookie:NAME", "form:NAME" or "json:NAME". An org is exact, as is a ByFunc's
	// value that is the caller's account ID or org. Others are trimmed and case-folded. All are
	// hashed. A request that lacks one is keyed on its caller. Each distinct value
	// of a repeated name is charged, four at most. A request with more is refused,
	// and so is one with a body over 64 KiB that must be read.
	By []string
	// ByFunc gives one more value for By, or "" for none.
	ByFunc func(r *http.Request, id identity.Identity) string
	// Unit says what is counted. Empty means UnitCost.
	Unit Unit
	// Statuses lists more answers for UnitFailures to count, such as 200 for a form
	// that is shown again.
	Statuses []int
	// Block, on a PerCaller limit, refuses a caller that crossed it for this
	// long. Requests during a block do not extend it.
	Block time.Duration
	// NotifyAt lists up to eight shares of a calendar quota, such as 0.8 and 1, at which
	// an event is sent.
	NotifyAt []float64
}

// Copy returns a copy of l that shares no memory with it, and has its defaults filled in.
func Copy(l Limit) Limit {
	l.Per = cmp.Or(l.Per, PerCaller)
	if keyed.NamesRequest(l.By) {
		l.Unit = cmp.Or(l.Unit, UnitRequests) // it counts repetitions, whatever each costs
	}
	l.Unit = cmp.Or(l.Unit, UnitCost)
	l.By = slices.Clone(l.By)
	l.Statuses = slices.Clone(l.Statuses)
	l.NotifyAt = slices.Sorted(slices.Values(l.NotifyAt))
	return l
}

// span is about how long the limit takes to give a whole quota.
func (l *Limit) span() time.Duration {
	if l.Resets == limiter.Monthly {
		return 31 * day
	}
	return cmp.Or(l.Window, day)
}

// adds reports whether the limit is keyed on something that a caller chooses. A caller can
// get a fresh bucket of it at will, so it must never stand in for other limits.
func (l *Limit) adds() bool {
	return l.ByFunc != nil || slices.ContainsFunc(l.By, keyed.IsChosenByCaller)
}

// punishes reports whether the limit exists to stop a caller, and not to share out a service.
// Collecting passes must not multiply it.
func (l *Limit) punishes() bool { return l.Per == PerCaller && (l.Block > 0 || l.Unit == UnitFailures) }
