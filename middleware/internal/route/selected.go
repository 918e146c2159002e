package route

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/botbudget/botbudget/middleware/internal/fault"
)

// A Selector says whether a route's condition holds for some reading of a request,
// and whether for all. withStem adds the path's Stem and Script to the readings.
type Selector func(r *Route, withStem bool) (maybe, surely bool)

// A selected route is chosen by a condition, before any that has only patterns.
type selected struct {
	route *Route
	// patterns is nil if the route has none. It holds no other route's.
	patterns *Table
}

// AddSelected adds a route that a [Selector] must choose. Such routes are tried in
// the order of adding.
func (t *Table) AddSelected(faults *fault.List, at fault.Path, r *Route, patterns []string) {
	s := selected{route: r}
	if len(patterns) > 0 {
		s.patterns = &Table{Unmatched: t.Unmatched}
		s.patterns.Add(faults, at, r, patterns)
		s.patterns.Seal()
	}
	t.selected = append(t.selected, s)
}

// candidates holds each route that some reading of a request is on.
type candidates struct {
	routes []*Route
	// labelled counts those that it is surely on by a label. They stand beside the rest.
	labelled int
}

// candidates appends to routes. It also returns the pattern that the request matches as it
// is spelled.
func (t *Table) candidates(
	routes []*Route, r *http.Request, target *Target, selects Selector, withStem bool,
) (_ candidates, spelled string) {
	labelled := 0
	for _, s := range t.selected {
		maybe, surely := selects(s.route, withStem)
		pattern := ""
		if maybe && s.patterns != nil {
			var own []*Route
			own, pattern = s.patterns.matching(nil, r, target, withStem)
			maybe = slices.Contains(own, s.route)
			surely = surely && maybe && len(own) == 1
		}
		if maybe {
			routes = append(routes, s.route)
		}
		if !surely {
			continue
		}
		if !s.route.ByLabel {
			return candidates{routes, labelled}, cmp.Or(pattern, spelled)
		}
		labelled++
		spelled = cmp.Or(spelled, pattern)
	}
	routes, pattern := t.matching(routes, r, target, withStem)
	return candidates{routes, labelled}, cmp.Or(pattern, spelled)
}

func (t *Table) matching(found []*Route, r *http.Request, target *Target, withStem bool) (_ []*Route, spelled string) {
	found, spelled = t.readings(found, r, target)
	if withStem {
		found = t.addStems(found, r, target, spelled)
	}
	return found, spelled
}
