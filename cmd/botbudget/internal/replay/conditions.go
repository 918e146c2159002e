package replay

import (
	"net/http"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/middleware"
)

// asRecorded returns c, fit for logs. If c reads what a decision log lacks, its query,
// header, network, not and func hold where held says that c did. Its other keys, and
// all keys for an access log, are judged afresh. downloads says that some networks can
// be known only from the log.
func (e *engine) asRecorded(c middleware.Condition, downloads bool, held func(*decisionlog.Record) bool) middleware.Condition {
	needsRequest := anyPart(&c, readsRequest)
	needsNetwork := downloads && anyPart(&c, readsNetwork)
	if !needsRequest && !needsNetwork {
		return c
	}
	judged := func(*http.Request, identity.Identity) bool {
		d := e.entry.Decision
		return d == nil || !needsRequest && d.Network != ""
	}
	rest := middleware.Condition{Query: c.Query, Header: c.Header, Network: c.Network, Not: c.Not, Func: c.Func}
	c.Query, c.Header, c.Network = nil, nil, nil
	// A condition has no "or", so "not judged, or rest" is "not (judged and not rest)".
	c.Not = &middleware.Condition{Func: judged, Not: &rest}
	c.Func = func(r *http.Request, id identity.Identity) bool { return judged(r, id) || held(e.entry.Decision) }
	return c
}

// anyPart reports whether is holds for c or a condition within it.
func anyPart(c *middleware.Condition, is func(*middleware.Condition) bool) bool {
	return c != nil && (is(c) || anyPart(c.Not, is))
}

func readsRequest(c *middleware.Condition) bool {
	return len(c.Query) > 0 || len(c.Header) > 0 || c.Func != nil
}

func readsNetwork(c *middleware.Condition) bool { return len(c.Network) > 0 }

func namesRoute(name string) func(*decisionlog.Record) bool {
	return func(d *decisionlog.Record) bool { return d.Route == name }
}

func namesGuard(name string) func(*decisionlog.Record) bool {
	return func(d *decisionlog.Record) bool {
		for recorded := range strings.SplitSeq(d.Guards, ",") {
			if recorded == name {
				return true
			}
		}
		return false
	}
}

// unlessItCameBack returns a gate's condition, fit for logs. A browser is taken to have come back
// with a pass, unless the log says that the gate turned it away.
func (e *engine) unlessItCameBack(c middleware.Condition) middleware.Condition {
	rest := c.Func
	c.Func = func(r *http.Request, id identity.Identity) bool {
		d := e.entry.Decision
		turnedAway := d != nil && d.Reason == string(middleware.ReasonPassRequired)
		return (turnedAway || id.Kind != identity.KindBrowser) && (rest == nil || rest(r, id))
	}
	return c
}
