// Package request holds what is read from a request, once, for every later stage.
package request

import (
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/middleware/internal/protocol"
	"github.com/botbudget/botbudget/middleware/internal/route"
	"github.com/botbudget/botbudget/middleware/internal/tokens"
	"github.com/botbudget/botbudget/retrybudget"
)

// A Request serves one goroutine at a time.
type Request struct {
	// HTTP is the server's request, which must not be changed, until Own is called.
	HTTP *http.Request
	// Now is the time of the decision, and Queued how long the request has waited for it.
	Now    time.Time
	Queued time.Duration

	Sender
	// Visit is nil unless the policy issues passes.
	Visit *pass.Visit
	Ask
	// Bodies counts what is held of the body. It must be closed when the request ends.
	Bodies bodypool.Leases

	// Tokens is nil unless the request was read as a call to a language model.
	Tokens *tokens.Ask

	ownsHTTP, ownsHeader bool
	// estimates holds what routes' funcs have said, by the route's name.
	estimates map[string]int64
}

// Sender is what a request says of its caller, before any proof is checked.
type Sender struct {
	// Addr is the client address, and Proxied says that a trusted proxy vouches for it.
	Addr    netip.Addr
	Proxied bool
	Kind    identity.Kind
	// NamesCrawler says that the User-Agent is that of a known crawler.
	NamesCrawler bool
	// Token holds the values that were sent as the internal token.
	Token []string
}

// Ask is what a request asks for.
type Ask struct {
	Target route.Target
	// Call is nil unless the request is in MCP.
	Call *mcp.Call
	RPC  protocol.RPC
	// Retry is how the retry budget tells the request from others.
	Retry retrybudget.Request
}

// Operation returns that of an MCP call, or "".
func (a *Ask) Operation() string {
	if a.Call == nil {
		return ""
	}
	return a.Call.Operation
}

// Own makes HTTP a copy that may be changed, or shown to the application, and returns it.
// The copy shares the header.
func (r *Request) Own() *http.Request {
	if !r.ownsHTTP {
		r.ownsHTTP = true
		own := &struct {
			request http.Request
			url     url.URL
		}{*r.HTTP, *r.HTTP.URL}
		own.request.URL = &own.url
		r.HTTP = &own.request
	}
	return r.HTTP
}

// OwnHeader is Own for the header. Its values are still shared: replace them whole.
func (r *Request) OwnHeader() http.Header {
	own := r.Own()
	if !r.ownsHeader {
		r.ownsHeader = true
		own.Header = maps.Clone(own.Header)
	}
	return own.Header
}

// Estimate returns what a route's func says that the request costs. The func may read the
// body, so it is asked once, however often the request is decided.
func (r *Request) Estimate(route string, estimate func(*http.Request) int64) int64 {
	cost, known := r.estimates[route]
	if known {
		return cost
	}
	if r.estimates == nil {
		r.estimates = map[string]int64{}
	}
	r.estimates[route] = estimate(r.Own())
	return r.estimates[route]
}

// Wait notes that the request has waited in a queue.
func (r *Request) Wait(queued time.Duration) {
	if queued != 0 {
		r.Now = r.Now.Add(queued)
		r.Queued += queued
	}
}

// AsItArrived returns a copy for use once the handler has run, and may have changed HTTP.
// It has the server's request in its place, with no body.
func (r *Request) AsItArrived(arrived *http.Request) Request {
	copied := *r
	copied.HTTP = arrived
	copied.ownsHTTP, copied.ownsHeader = false, false
	copied.Own().Body = http.NoBody
	return copied
}
