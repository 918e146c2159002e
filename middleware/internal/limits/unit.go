package limits

import (
	"net/http"
	"slices"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// A Unit says what a [Limit] counts. This file holds all that depends on it.
type Unit string

// The things that a limit can count.
const (
	UnitCost     Unit = "cost"
	UnitRequests Unit = "requests"
	UnitFailures Unit = "failures"
	UnitTokens   Unit = "tokens"
)

var allUnits = []Unit{UnitCost, UnitRequests, UnitFailures, UnitTokens}

// Reserve returns what a request takes from the limit up front, given the estimates of its
// cost and its tokens. No estimate of tokens is too large to be tried.
func (c *Compiled) Reserve(cost, tokens int64) int64 {
	switch c.Unit {
	case UnitCost:
		return cost
	case UnitTokens:
		return min(tokens, c.Quota)
	}
	return 1
}

// awaitsAnswer reports whether what the limit is owed is read from the answer.
func (c *Compiled) awaitsAnswer() bool { return c.Unit == UnitFailures || c.Unit == UnitTokens }

// IsEstimate reports whether a reservation is to be held until the request ends.
func (c *Compiled) IsEstimate(reserved int64) bool {
	return c.Resets != limiter.Rolling || c.awaitsAnswer() || reserved > 1 && !c.isSlight(reserved)
}

// isSlight reports whether taking a reservation as spent can do the caller no more harm
// than holding it: a wait of 5 s. It is then spared a second call to the store.
func (c *Compiled) isSlight(reserved int64) bool {
	return c.Block == 0 && 100*reserved < c.Quota && float64(reserved)*float64(c.Window) <= float64(5*time.Second)*float64(c.Quota)
}

// An Outcome is what a request that was served turned out to cost.
type Outcome struct {
	Status int
	Failed bool
	// Unserved says that the service never saw the request, or asked for it again.
	Unserved bool
	Cost     int64
	// Reported says that the handler stated Cost, which then holds on every route.
	Reported bool
	Tokens   int64
}

// Owed returns what the request has cost the line.
func (l *Line) Owed(o *Outcome) int64 {
	serviceFailed := o.Status >= http.StatusInternalServerError
	unbilled := o.Unserved || serviceFailed && !o.Reported
	switch {
	case l.Unit == UnitTokens:
		return o.Tokens
	case l.Unit == UnitFailures:
		callerFailed := !serviceFailed && (o.Failed || o.Status >= http.StatusBadRequest)
		if callerFailed || slices.Contains(l.Statuses, o.Status) {
			return 1
		}
		return 0
	case unbilled && l.Resets != limiter.Rolling:
		return 0
	case o.Reported:
		return l.Reserve(o.Cost, 0)
	}
	return l.Reserve(l.CostOf(o.Cost), 0)
}

// Noun names what the limit counts, for a caller whose request has the given cost.
func (c *Compiled) Noun(cost int64) string {
	switch {
	case c.Unit == UnitFailures:
		return "failed attempts"
	case c.Unit == UnitTokens:
		return "tokens"
	case c.Reserve(cost, 0) != 1:
		return "cost units"
	}
	return "requests"
}
