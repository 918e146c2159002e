// Package lanes shares slots among the requests that want them.
//
// A lane is a class of caller, a route, and whether the URL is familiar. Each class that
// waits gets its weight's share of slot time, its lanes split that evenly, and any lane
// may borrow what is idle. No strict order would do: swarms keep cookies, and git keeps none.
// What a swarm cannot hide is that it asks for each URL once.
//
// The clock is an input, as the time since any fixed moment. Memory is fixed, but for
// an entry for each route and for each request that waits or holds a slot.
package lanes

import "time"

// A Class is a kind of caller.
type Class uint8

// The classes.
const (
	// Internal goes first outright.
	Internal Class = iota
	Account
	Visitor
	// Listed is for the crawlers and signers that the policy knows.
	Listed
	// Signer is any other signer. Anyone can be one, so it has a part of Program's share.
	Signer
	Program
	// Browser could come back with a pass, and has none.
	Browser

	Classes
)

var weights = [Classes]float64{Internal: 1, Account: 8, Visitor: 8, Listed: 4, Program: 4, Browser: 1}

// share returns the class whose share c is served from.
func (c Class) share() Class {
	if c == Signer {
		return Program
	}
	return c
}

// A Ticket says who is asking for what. Its numbers are hashes.
type Ticket struct {
	Class Class
	// Route is one of the policy's.
	Route string
	URL   uint64
	// Party is the caller, or whoever could make up more callers like it.
	Party uint64
	// Source is the party's address if it is anonymous, with a pass or without, and else Party.
	Source uint64
	// Age is how long the party has had its pass.
	Age time.Duration
	// Light marks a request that keeps others going, such as one that cancels a call.
	// These have as many slots again, to themselves.
	Light bool
}

// A Request is a ticket's place in a [Scheduler]. It must not be copied while it waits.
type Request struct {
	Ticket

	lane  *lane
	state state
	// rank and arrival order a lane's queue, from the lowest.
	rank    float64
	arrival uint64
	began   time.Duration
}

type state uint8

const (
	outside state = iota
	waiting
	holding
)

// Waits reports whether the request is in a queue.
func (r *Request) Waits() bool { return r.state == waiting }

// Holds reports whether it has a slot.
func (r *Request) Holds() bool { return r.state == holding }

// Ahead returns how many requests wait in its lane.
func (r *Request) Ahead() int { return len(r.lane.queue) }

// Lane is the same for the requests of one lane, which take about as long as each other.
func (r *Request) Lane() int { return r.lane.id }
