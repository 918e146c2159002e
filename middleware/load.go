package middleware

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/middleware/internal/capacity"
)

// Load is how [Capacity] is being used.
type Load struct {
	_ [0]func()

	// Slots is Capacity.InFlight or, if Auto, the number that it stands for now.
	Slots int
	Auto  bool
	// Mode is Capacity.Mode.
	Mode Mode
	// Overload is nil if nothing was shed, or would have been but for shadow mode, in the last 30s.
	Overload *Overload
	// Priorities has each one.
	Priorities []PriorityLoad
	// Routes has those that have used a slot lately, from the busiest.
	Routes []RouteLoad
}

// PriorityLoad is one priority's part of a [Load].
type PriorityLoad struct {
	_ [0]func()

	Priority       Priority
	InUse, Waiting int
	// Shed counts from [New], and includes what shadow mode served.
	Shed uint64
}

// RouteLoad is one route's part of a [Load].
type RouteLoad struct {
	_ [0]func()

	Route          string
	InUse, Waiting int
	// Share is its part of the slots' time in the last few seconds, from 0 to 1.
	Share float64
}

var priorities = [capacity.Classes]Priority{
	capacity.Internal: PriorityInternal, capacity.Account: PriorityAccount, capacity.Visitor: PriorityVisitor,
	capacity.Listed: PriorityListed, capacity.Signer: PrioritySigner,
	capacity.Program: PriorityAnonymous, capacity.Browser: PriorityAnonymous,
}

// Load returns the present use of Config.Capacity.
func (m *Middleware) Load() Load {
	given, used := m.policy.Load().capacity, m.gate.Load()
	load := Load{
		Slots: used.Slots, Auto: given.InFlight == AutoInFlight, Mode: given.Mode,
		Priorities: loadByPriority(&used), Routes: loadByRoute(used.Lanes),
	}
	if span := m.alarm.Current(); span.Shed > 0 {
		load.Overload = overloadOf(span, &used)
	}
	return load
}

func loadByPriority(used *capacity.Load) (parts []PriorityLoad) {
	var partOf [capacity.Classes]int
	for class, priority := range priorities {
		if class == 0 || priority != priorities[class-1] {
			parts = append(parts, PriorityLoad{Priority: priority})
		}
		partOf[class] = len(parts) - 1
		parts[partOf[class]].Shed += used.Shed[class]
	}
	for _, lane := range used.Lanes {
		part := &parts[partOf[lane.Class]]
		part.InUse += lane.InUse
		part.Waiting += lane.Waiting
	}
	return parts
}

func loadByRoute(lanes []capacity.Use) []RouteLoad {
	const slight = 0.001
	var busy float64
	byRoute := map[string]RouteLoad{}
	for _, lane := range lanes {
		if lane.InUse == 0 && lane.Waiting == 0 && lane.Busy < slight {
			continue
		}
		r := byRoute[lane.Route]
		byRoute[lane.Route] = RouteLoad{
			Route: lane.Route, InUse: r.InUse + lane.InUse, Waiting: r.Waiting + lane.Waiting, Share: r.Share + lane.Busy,
		}
		busy += lane.Busy
	}
	routes := slices.SortedFunc(maps.Values(byRoute), func(a, b RouteLoad) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(b.InUse, a.InUse), strings.Compare(a.Route, b.Route))
	})
	for i := range routes {
		routes[i].Share /= max(busy, slight)
	}
	return routes
}
