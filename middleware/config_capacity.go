package middleware

import (
	"time"

	"github.com/botbudget/botbudget/middleware/internal/capacity"
)

// Capacity bounds the requests that the handler is working on, in this process. The others
// wait. One that has waited too long is shed with 503, and is neither charged nor a failure.
//
// Callers that wait share the handler's time by their [Priority]: internal ones go first, and
// then accounts and visitors have a weight of 8, listed crawlers and signers 4, other programs 4,
// and browsers with no pass 1. Each share is split evenly among routes, and between URLs that
// were lately served to more than one party and those that were not. What is idle is lent.
//
// One party fills three quarters of the slots at most, and so do one share's unfamiliar URLs on
// one route. At most 1,024 requests wait. Exempt requests take no slot, and MCP's housekeeping
// has as many again to itself.
//
// A request holds its slot until the handler returns or, with [Middleware.Admit], until Done.
// It gives it up while its body is waited for, once that has taken 250ms in all, or 5s for a GET.
// It gives it up for good if writing the answer takes 250ms, if the answer is a subscription, such as a
// WebSocket, or if it is no tool's or model's and adds under 16 KiB in 5s.
type Capacity struct {
	_ [0]func()

	// InFlight is the number of slots, or [AutoInFlight]. Zero means no bound.
	InFlight int
	// Wait is how long a request may wait for one, up to a minute. Nil means 1s, or with
	// AutoInFlight 5s, except in a long queue once the handler is known to be overloaded.
	Wait *time.Duration
	// Mode overrides the mode of the request's route. In shadow mode nobody waits, and
	// a request that would be shed is served and counted.
	Mode Mode
}

// AutoInFlight finds the number of slots by trying more and fewer while requests wait, and
// keeping more only if throughput rises. In shadow mode it is an estimate from latency.
const AutoInFlight = capacity.Auto

// A Priority is a class of caller, for [Capacity].
type Priority string

// The priorities.
const (
	PriorityInternal Priority = "internal"
	// PriorityAccount also covers the tiers that a policy defines.
	PriorityAccount Priority = "account"
	PriorityVisitor Priority = "visitor"
	// PriorityListed is for listed signers and verified crawlers.
	PriorityListed Priority = "listed"
	// PrioritySigner is for other signers, which have a part of other programs' share.
	PrioritySigner Priority = "signer"
	// PriorityAnonymous covers other programs, and browsers with no pass.
	PriorityAnonymous Priority = "anonymous"
)
