package middleware

import (
	"hash/maphash"
	"net/http"
	"net/netip"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware/internal/capacity"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/page"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

// ticketSeed keeps callers from choosing whose entries theirs displace.
var ticketSeed = maphash.MakeSeed()

// ticketOf describes a request to the gate.
func ticketOf(req *request.Request, caller *identify.Caller, rule *rule) capacity.Ticket {
	r := req.HTTP
	t := capacity.Ticket{
		Class: caller.Class, Route: rule.class.name,
		URL:   maphash.Comparable(ticketSeed, [...]string{r.Method, r.Host, r.URL.Path, r.URL.RawQuery}),
		Party: maphash.String(ticketSeed, caller.Party),
		// Waiting for a task's result is waiting for work.
		Light: req.Call != nil && req.Call.Housekeeping && req.Call.Operation != mcp.TaskResult,
	}
	t.Source = t.Party
	if caller.Anonymous {
		t.Source = maphash.Comparable(ticketSeed, placeOf(caller.Addr))
	}
	switch {
	case t.Class == capacity.Visitor && req.Visit != nil:
		t.Age = req.Now.Sub(req.Visit.Pass.Issued)
	case t.Class == capacity.Program && caller.Anonymous:
		t.Party = t.Source
		if caller.Kind == identity.KindBrowser && page.CouldComeBack(r) {
			t.Class = capacity.Browser
		}
	}
	return t
}

// placeOf returns an address, or the IPv6 /48 in which anyone can make up more.
func placeOf(addr netip.Addr) netip.Addr {
	if site, ok := clientaddr.Site(addr); ok {
		return site.Addr()
	}
	return addr
}

// isCall reports whether a request is unlike a swarm's, which reads pages without signing in.
func isCall(req *request.Request, caller *identify.Caller) bool {
	isRead := req.HTTP.Method == http.MethodGet || req.HTTP.Method == http.MethodHead
	return !isRead || caller.Class == capacity.Account || caller.Class == capacity.Internal
}
