package route_test

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/route"
)

func TestFind(t *testing.T) {
	robots, preflight, assets, unmatched := &route.Route{Index: 1}, &route.Route{Index: 2}, &route.Route{Index: 3}, &route.Route{Index: 4}
	search, health := &route.Route{Index: 5, Cost: 5}, &route.Route{Index: 6, Exempt: true}
	closed := &route.Route{Index: 7, Deny: []identity.Kind{identity.KindTool}}
	table := route.Table{Robots: robots, Preflight: preflight, Assets: assets, Unmatched: unmatched}
	var faults fault.List
	table.Add(&faults, nil, search, []string{"GET /search"})
	table.Add(&faults, nil, health, []string{"/health"})
	table.Add(&faults, nil, closed, []string{"/closed/"})
	table.Seal()
	require.NoError(t, faults.Err())

	for _, c := range []struct {
		method, target string
		want           *route.Route
		canonical      bool
	}{
		{"GET", "/search?q=1", search, true},
		{"GET", "/search/", search, true},
		{"POST", "/search", unmatched, true},
		{"GET", "/a/..//search", search, false},
		{"GET", "/health", health, true},
		{"GET", "/a/../health", unmatched, false},
		{"GET", "/closed/../search", closed, false},
		{"GET", "/closed/..%2Fhealth", closed, false},
		{"GET", "/robots.txt", robots, true},
		{"GET", "/logo.PNG", assets, true},
		{"POST", "/logo.png", unmatched, true},
		{"GET", "//logo.png", unmatched, false},
		{"GET", "/closed/logo.png", closed, true},
		{"OPTIONS", "/search", preflight, true},
		{"OPTIONS", "/closed/a", closed, true},
	} {
		r := httptest.NewRequest(c.method, c.target, nil)
		r.Header.Set("Origin", "https://example.com")
		r.Header.Set("Access-Control-Request-Method", "GET")
		target := route.TargetOf(r)
		got := table.Find(r, &target, identity.KindTool, nil, func(*route.Route) bool { return false })
		require.Same(t, c.want, got.Route, c)
		require.Equal(t, c.canonical, got.Sure, c)
	}
}

func TestPatternsThatWouldNotWorkAreFaults(t *testing.T) {
	for pattern, remedy := range map[string]string{
		"items":         "write a ServeMux pattern",
		"get /items":    "in capitals",
		"/items/*":      "whole subtree",
		"/items/:id":    "{name}",
		"/items?page=1": "leave out the scheme, port and query",
		"/a/../items":   "dot segments",
		"/{kind}/new":   `conflicts with "/users/{id}"`,
	} {
		var faults fault.List
		new(route.Table).Add(&faults, fault.At("Match"), new(route.Route), []string{"/users/{id}", pattern})
		require.ErrorContains(t, faults.Err(), "Match[1]", pattern)
		require.ErrorContains(t, faults.Err(), remedy, pattern)
	}
}
