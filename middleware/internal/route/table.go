// Package route finds the route that a request is on. Servers differ in how they
// read a request, so it finds every route that one of them might take it for.
package route

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/fault"
)

// A Route is a class of requests, with what it takes to say which of two is the
// stricter.
type Route struct {
	// Index is for the table's owner, to find what else it knows of the route.
	Index  int
	Exempt bool
	Deny   []identity.Kind
	Cost   int64
	// OwnLimits counts the limits that the route sets itself.
	OwnLimits int
	// ByLabel says that a request reaches the route by a header or a query, which any
	// caller can add. Such a route displaces none but Unmatched.
	ByLabel bool
}

// A Table puts each request on a route. Once built it is safe for concurrent use.
type Table struct {
	// The built-in routes are nil when they are off.
	Robots, Challenges, Preflight, Assets *Route
	// Unmatched takes every other request.
	Unmatched *Route

	selected []selected
	patterns []string
	exact    *mux // nil if there are no patterns
	// folded holds the patterns in small letters. It takes more than one mux if
	// some differ only in their case, and is nil if folding changes none.
	folded []*mux
	// lastSegments holds those that the patterns spell out.
	lastSegments map[string]bool
}

// Add gives a route its [http.ServeMux] patterns, and records their faults.
func (t *Table) Add(faults *fault.List, at fault.Path, r *Route, patterns []string) {
	for i, pattern := range patterns {
		if t.exact == nil {
			t.exact, t.lastSegments = newMux(), map[string]bool{}
		}
		if remedy := addPattern(t.exact.ServeMux, pattern); remedy != "" {
			faults.Add(at.Index(i), fault.Text(pattern), remedy)
			continue
		}
		t.patterns = append(t.patterns, pattern)
		t.exact.routes[pattern] = r
		t.lastSegments[lastSegment(pattern)] = true
	}
}

// Seal ends the adding.
func (t *Table) Seal() {
	if t.exact == nil {
		return
	}
	if slices.ContainsFunc(t.patterns, func(p string) bool { return foldPattern(p) != p }) {
		for _, pattern := range t.patterns {
			t.addFolded(foldPattern(pattern), t.exact.routes[pattern])
		}
	}
	for _, m := range append([]*mux{t.exact}, t.folded...) {
		// A miss is slow in the mux. This fails only if a route takes every path.
		_ = register(m.ServeMux, "/")
	}
}

func (t *Table) addFolded(pattern string, r *Route) {
	i := slices.IndexFunc(t.folded, func(m *mux) bool { return register(m.ServeMux, pattern) == nil })
	if i < 0 {
		i = len(t.folded)
		t.folded = append(t.folded, newMux())
		_ = register(t.folded[i].ServeMux, pattern) // it is as valid as its original
	}
	t.folded[i].routes[pattern] = r
}

// A Match is the routes that a request can be read as being on.
type Match struct {
	// Route is the strictest of them, and names the request.
	Route *Route
	// Also holds the others. The request must pay for those too.
	Also []*Route
	// Sure reports that every server would read the request alike. Only then does
	// it get its route's privileges.
	Sure bool
	// Provisional reports a built-in route that holds only if the answer bears it
	// out. Otherwise the request belongs where [Table.FindPage] says.
	Provisional bool
	// Displaced is the route that the request would be on but for its suffix or a
	// label, or nil.
	Displaced *Route
}

// Find returns the request's routes. An asset stays on those for which countsAssets holds.
func (t *Table) Find(
	r *http.Request, target *Target, kind identity.Kind, selects Selector, countsAssets func(*Route) bool,
) Match {
	found, pattern := t.candidates(make([]*Route, 0, 8), r, target, selects, true)
	page := t.choose(found, target.Canonical, kind)
	if page.Route.Exempt {
		return page
	}
	closed := slices.Contains(page.Route.Deny, kind)
	if t.Preflight != nil && IsPreflight(r) && !closed {
		return Match{Route: t.Preflight, Sure: target.Canonical, Provisional: true}
	}

	// The other built-in routes are for fetching a path that has one meaning.
	p := r.URL.Path
	fetches := r.Method == http.MethodGet || r.Method == http.MethodHead
	if !fetches || !target.Canonical || strings.IndexByte(p, ';') >= 0 {
		return page
	}
	if t.Robots != nil && p == robotsPath && !strings.HasSuffix(pattern, robotsPath) {
		return Match{Route: t.Robots, Sure: true}
	}
	if t.Challenges != nil && isChallenge(r.URL) && !strings.Contains(pattern, acmePrefix) {
		return Match{Route: t.Challenges, Sure: true, Provisional: true}
	}
	if closed || !isAsset(r) || countsAssets(page.Route) || slices.ContainsFunc(page.Also, countsAssets) {
		return page
	}

	spelled := page
	if len(found.routes) > 1 {
		found, _ = t.candidates(found.routes[:0], r, target, selects, false)
		spelled = t.choose(found, target.Canonical, kind)
	}
	if t.Assets != nil && spelled.Route == t.Unmatched {
		return Match{Route: t.Assets, Sure: true, Provisional: true, Displaced: page.Route}
	}
	if spelled.Route != page.Route {
		// /search.js may be a script, or else /search in another format.
		spelled.Provisional, spelled.Displaced = true, page.Route
		return spelled
	}
	return page
}

// FindPage is Find for a request that is known to be for a page.
func (t *Table) FindPage(r *http.Request, target *Target, kind identity.Kind, selects Selector) Match {
	found, _ := t.candidates(nil, r, target, selects, true)
	return t.choose(found, target.Canonical, kind)
}

// readings appends the route of each reading of the request. It also returns the
// pattern that the request matches as it is spelled.
func (t *Table) readings(found []*Route, r *http.Request, target *Target) (_ []*Route, spelled string) {
	if t.exact == nil {
		return append(found, t.Unmatched), ""
	}
	host := withoutPort(r.Host)
	for i, p := range target.Paths() {
		pattern := t.exact.match(r, r.Method, host, p)
		found = t.add(found, t.exact.routes[pattern])
		if i == 0 {
			spelled = pattern
		}
		folded := Path{Fold(p.Plain), Fold(p.Escaped)}
		if t.folded != nil || folded != p || target.Method != r.Method || target.Host() != host {
			t.matchFolded(r, target, folded, func(route *Route, _ string) { found = t.add(found, route) })
		}
	}
	return found, spelled
}

// addStems appends the routes that spell out the path less its extension, or up to its script,
// unless the pattern that it matches spells out more.
func (t *Table) addStems(found []*Route, r *http.Request, target *Target, spelled string) []*Route {
	if t.exact == nil {
		return found
	}
	for _, p := range target.Paths() {
		if stem, ok := p.Stem(); ok && lastSegment(spelled) != lastSegment(r.URL.Path) {
			found = t.addSpelled(found, r, target, stem)
		}
		if script, ok := p.Script(); ok && !strings.Contains(Fold(spelled), "/"+lastSegment(script.Plain)+"/") {
			found = t.addSpelled(found, r, target, script)
		}
	}
	return found
}

// addSpelled appends the routes of p whose patterns spell out its last segment.
func (t *Table) addSpelled(found []*Route, r *http.Request, target *Target, p Path) []*Route {
	last := lastSegment(p.Plain)
	if !t.lastSegments[last] {
		return found
	}
	t.matchFolded(r, target, Path{Fold(p.Plain), Fold(p.Escaped)}, func(route *Route, pattern string) {
		if route != nil && !route.Exempt && lastSegment(pattern) == last {
			found = t.add(found, route)
		}
	})
	return found
}

func (t *Table) add(found []*Route, route *Route) []*Route {
	route = cmp.Or(route, t.Unmatched)
	if slices.Contains(found, route) {
		return found
	}
	return append(found, route)
}

func (t *Table) matchFolded(r *http.Request, target *Target, p Path, found func(_ *Route, pattern string)) {
	muxes := t.folded
	if muxes == nil {
		muxes = []*mux{t.exact}
	}
	for i, m := range muxes {
		if pattern := m.match(r, target.Method, target.Host(), p); i == 0 || m.routes[pattern] != nil {
			found(m.routes[pattern], pattern)
		}
	}
}

// choose puts the strictest of the routes first. An exemption is a privilege, so it
// needs every reading to agree.
func (t *Table) choose(found candidates, canonical bool, kind identity.Kind) Match {
	all := found.routes
	m := Match{Sure: canonical && len(all)-found.labelled <= 1}
	if found.labelled > 0 && slices.Contains(all, t.Unmatched) {
		m.Displaced = t.Unmatched
		all = slices.DeleteFunc(slices.Clone(all), func(r *Route) bool { return r == t.Unmatched })
	}
	isMetered := func(r *Route) bool { return !r.Exempt }
	if canonical && (len(all) == 1 || !slices.ContainsFunc(all, isMetered)) {
		m.Route, m.Sure = all[0], true
		return m
	}
	routes := slices.DeleteFunc(append([]*Route(nil), all...), func(r *Route) bool { return r.Exempt })
	if len(routes) == 0 {
		return Match{Route: t.Unmatched}
	}
	rank := func(r *Route) int {
		switch {
		case slices.Contains(r.Deny, kind):
			return 2
		case r != t.Unmatched:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(routes, func(a, b *Route) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(b.OwnLimits, a.OwnLimits), cmp.Compare(b.Cost, a.Cost))
	})
	m.Route, m.Also = routes[0], routes[1:]
	return m
}
