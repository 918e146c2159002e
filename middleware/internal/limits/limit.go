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
	// place of its caller: "addr", "org", "header:NAME", "query:NAME",
	// "cookie:NAME", "form:NAME" or "json:NAME". Values are trimmed, case-folded and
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
}

// Copy returns a copy of l that shares no memory with it, and has its defaults filled in.
func Copy(l Limit) Limit {
	l.Per = cmp.Or(l.Per, PerCaller)
	l.Unit = cmp.Or(l.Unit, UnitCost)
	l.By = slices.Clone(l.By)
	l.Statuses = slices.Clone(l.Statuses)
	return l
}

// span is about how long the limit takes to give a whole quota.
func (l *Limit) span() time.Duration {
	if l.Resets == limiter.Monthly {
		return 31 * day
	}
	return cmp.Or(l.Window, day)
}

// A List holds the limits of a tier, a route or a guard, before they are compiled.
type List []listed

type listed struct {
	Limit
	// builtIn says that the policy did not ask for the limit.
	builtIn bool
}

// ListOf copies the limits that a policy states.
func ListOf(stated []Limit) List {
	var list List
	for _, l := range stated {
		list = append(list, listed{Limit: Copy(l)})
	}
	return list
}

// Over returns l with those limits of base whose Per it does not name.
func (l List) Over(base List) List {
	kept := slices.DeleteFunc(slices.Clone(base), func(b listed) bool { return l.names(b.Per) })
	return append(kept, l...)
}

// Only returns the limits that have one of the given Pers.
func (l List) Only(pers ...Per) List {
	return slices.DeleteFunc(slices.Clone(l), func(member listed) bool { return !slices.Contains(pers, member.Per) })
}

func (l List) names(per Per) bool {
	return slices.ContainsFunc(l, func(member listed) bool { return member.Per == per })
}
