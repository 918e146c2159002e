package mcp

import (
	"slices"

	"github.com/botbudget/botbudget/internal/decisionlog"
)

// Logged returns the decision log's word for the call.
func (c *Call) Logged() string {
	switch {
	case c.TooLarge:
		return decisionlog.CallTooLarge
	case c.Flaw != "":
		return decisionlog.CallAmbiguous
	case c.Housekeeping, c.Paid:
		return decisionlog.CallHousekeeping
	}
	return decisionlog.CallMCP
}

// FromLog returns the call that a log describes, or nil if that is none. All calls of an
// operation have the same Arguments: the log tells them apart by other means.
func FromLog(facts *decisionlog.Facts) *Call {
	const flaw = "The log says that the body could not be read."
	switch facts.Call {
	case decisionlog.CallTooLarge:
		return &Call{Flaw: flaw, TooLarge: true}
	case decisionlog.CallAmbiguous:
		return &Call{Flaw: flaw}
	case decisionlog.CallMCP, decisionlog.CallHousekeeping:
		const longestOperation = 2*maxName + len(":")
		c := &Call{Operation: facts.Operation[:min(len(facts.Operation), longestOperation)], Arguments: 1}
		if facts.Call == decisionlog.CallHousekeeping {
			c.Housekeeping = c.Operation == "" || isNotification(c.Operation) || slices.Contains(housekeeping, c.Operation)
			c.Paid = !c.Housekeeping // a later round of a call
		}
		return c
	}
	return nil
}
