package middleware

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"sync"

	"github.com/botbudget/botbudget/identity"
)

// callField ties a request's header to its scope, within this process.
const callField = "Botbudget-Call"

// openCalls holds the scope of each MCP call that is being served, by a random id.
var openCalls sync.Map

// ToolContext returns a context with which an MCP tool can call [ReportCost],
// [MarkFailed] and [identity.FromContext]. A server that keeps sessions gives a tool the
// session's context, not its request's, but it does pass on the request's header:
//
//	ctx = middleware.ToolContext(ctx, req.Extra.Header)
//
// It returns ctx itself if the header is not that of a call which is being served.
func ToolContext(ctx context.Context, header http.Header) context.Context {
	if s, ok := openCalls.Load(header.Get(callField)); ok {
		return toolContext{ctx, s.(*scope)}
	}
	return ctx
}

type toolContext struct {
	context.Context
	call *scope
}

func (c toolContext) Value(key any) any {
	if key == (*scope)(nil) || key == (*identity.Identity)(nil) {
		return c.call.Value(key)
	}
	return c.Context.Value(key)
}

// openCall readies an MCP call for its handler, until closeCall.
func (s *scope) openCall() {
	s.callID = rand.Text()
	s.request.Header = maps.Clone(s.request.Header)
	if s.request.Header == nil {
		s.request.Header = http.Header{}
	}
	s.request.Header[callField] = []string{s.callID}
	openCalls.Store(s.callID, s)
}

func (s *scope) closeCall() {
	if s.callID != "" {
		openCalls.Delete(s.callID)
	}
}
