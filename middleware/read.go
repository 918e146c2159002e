package middleware

import (
	"net/http"
	"time"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/page"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/middleware/internal/protocol"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/when"
	"github.com/botbudget/botbudget/retrybudget"
)

// visitOf reads r's pass, unless a middleware further out has taken it off. It is nil if the
// policy issues none.
func (p *policy) visitOf(r *http.Request, now time.Time) *pass.Visit {
	if p.passes == nil {
		return nil
	}
	for outer := range scopes(r.Context()) {
		if outer.visit != nil {
			return outer.visit
		}
	}
	return p.passes.Visit(r, now)
}

// removeOurMarks takes off the request what is not for the handler: the internal token,
// our cookies, and what a page's reloading of itself has changed. Signatures may cover them, so
// they stay until the caller is known.
func removeOurMarks(req *request.Request) {
	if req.Token != nil {
		delete(req.OwnHeader(), identify.TokenField)
	}
	if req.Visit == nil {
		return
	}
	cookies, note, found := pass.Without(req.HTTP.Header["Cookie"])
	if !found {
		return
	}
	h := req.OwnHeader()
	h["Cookie"] = cookies
	if cookies == nil {
		delete(h, "Cookie")
	}
	if departure := page.DepartureOf(req.HTTP, note); departure.Reloads > 0 {
		req.Visit.Departure = departure
		departure.Restore(h)
	}
}

// withoutToken returns r, or a copy of it that lacks the internal token.
func withoutToken(r *http.Request) *http.Request {
	req := request.Request{HTTP: r}
	if r.Header[identify.TokenField] != nil {
		delete(req.OwnHeader(), identify.TokenField)
	}
	return req.HTTP
}

// readRetry returns the request's kind of RPC, and how the retry budget tells it from others.
func readRetry(r *http.Request, call *mcp.Call) (protocol.RPC, retrybudget.Request) {
	facts := decisionlog.FactsFrom(r.Context())
	retry := retrybudget.RequestOf(r)
	if facts != nil && facts.Marked {
		retry.Marked = true
	}
	if call != nil {
		retry.Operation, retry.Arguments = call.Operation, call.Arguments
		if session := r.Header["Mcp-Session-Id"]; len(session) > 0 {
			retry.Session = session[0]
		}
		return protocol.NotRPC, retry
	}
	rpc := protocol.RPCOf(r)
	if facts != nil && facts.Call == decisionlog.CallRPC {
		rpc = protocol.AnyRPC
	}
	if rpc != protocol.NotRPC && protocol.NamesMethod(r.URL.Path) {
		retry.Operation = r.URL.Path
	}
	return rpc, retry
}

// readCall returns nil unless the request is in MCP. In a replay, the log stands for the body.
func (m *Middleware) readCall(p *policy, req *request.Request, caller *identify.Caller) *mcp.Call {
	if p.mcpPaths == nil {
		return nil
	}
	if call := mcp.Discovery(req.HTTP); call != nil {
		return call
	}
	onPath := p.mcpPaths.Judge(&when.Request{
		HTTP: req.HTTP, Target: &req.Target, Identity: &caller.Identity,
		IgnoreStem: req.HTTP.Method != http.MethodPost,
	})
	facts := decisionlog.FactsFrom(req.HTTP.Context())
	var call *mcp.Call
	switch {
	case onPath == when.No:
	case facts != nil:
		call = mcp.FromLog(facts)
	default:
		mayBeLarge := req.HTTP.ContentLength < 0 || req.HTTP.ContentLength >= bodypool.Small
		req.Bodies.Party.Barred = mayBeLarge && m.refusesEveryCall(p, req, caller)
		call = mcp.Read(req.Own(), &req.Bodies)
	}
	// Housekeeping is a privilege, so every reading of the path must agree.
	if call != nil && onPath != when.Yes {
		call.Housekeeping = false
	}
	if call != nil && call.Continues && call.Flaw == "" {
		call.Paid = m.redeemRound(p, req, call, caller)
	}
	return call
}
