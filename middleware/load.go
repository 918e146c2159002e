package middleware

import (
	"github.com/botbudget/botbudget/middleware/internal/capacity"
)

// Load is how [Capacity] is being used.
type Load struct {
	_ [0]func()

	// Slots is Capacity.InFlight.
	Slots int
	// Mode is Capacity.Mode.
	Mode Mode
	// Priorities has each one, from the first to be served.
	Priorities []PriorityLoad
}

// PriorityLoad is one priority's part of a [Load].
type PriorityLoad struct {
	_ [0]func()

	Priority       Priority
	InUse, Waiting int
	// Shed counts from [New], and includes what shadow mode served.
	Shed uint64
}

var priorities = [capacity.Classes]Priority{
	capacity.Internal: PriorityInternal, capacity.Account: PriorityAccount, capacity.Visitor: PriorityVisitor,
	capacity.Listed: PriorityListed, capacity.Signer: PrioritySigner, capacity.Anonymous: PriorityAnonymous,
}

// Load returns the present use of Config.Capacity.
func (m *Middleware) Load() Load {
	slots, byClass := m.gate.Load()
	load := Load{Slots: slots, Mode: m.policy.Load().capacity.Mode}
	for class, part := range byClass {
		load.Priorities = append(load.Priorities, PriorityLoad{Priority: priorities[class], InUse: part.InUse, Waiting: part.Waiting, Shed: part.Shed})
	}
	return load
}
