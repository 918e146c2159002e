package limits

import (
	"net/http"
	"slices"
)

// A Unit says what a [Limit] counts. This file holds all that depends on it.
type Unit string

// The things that a limit can count.
const (
	UnitCost     Unit = "cost"
	UnitRequests Unit = "requests"
	UnitFailures Unit = "failures"
)

var allUnits = []Unit{UnitCost, UnitRequests, UnitFailures}

// Reserve returns what a request of the given cost takes from the limit up front.
func (c *Compiled) Reserve(cost int64) int64 {
	if c.Unit == UnitCost {
		return cost
	}
	return 1
}

// awaitsAnswer reports whether Owed can differ from Reserve.
func (c *Compiled) awaitsAnswer() bool { return c.Unit == UnitFailures }

// Owed returns what such a request has cost the limit, once it is answered.
func (c *Compiled) Owed(cost int64, status int, failed bool) int64 {
	if c.Unit != UnitFailures {
		return c.Reserve(cost)
	}
	if failed || status >= http.StatusBadRequest || slices.Contains(c.Statuses, status) {
		return 1
	}
	return 0
}

// Noun names what the limit counts, for a caller whose request has the given cost.
func (c *Compiled) Noun(cost int64) string {
	switch {
	case c.Unit == UnitFailures:
		return "failed attempts"
	case c.Reserve(cost) != 1:
		return "cost units"
	}
	return "requests"
}
