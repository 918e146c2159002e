package middleware

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"sync/atomic"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/linger"
	"github.com/botbudget/botbudget/internal/unreached"
	"github.com/botbudget/botbudget/middleware/internal/advertise"
	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/body"
	"github.com/botbudget/botbudget/middleware/internal/cachepolicy"
	"github.com/botbudget/botbudget/middleware/internal/coding"
	"github.com/botbudget/botbudget/middleware/internal/cors"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/page"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/middleware/internal/protocol"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

// A scope is all that a handler is given: its context, its request and its writer. The
// handler may keep it for as long as it likes.
type scope struct {
	context.Context
	request  http.Request
	writer   answer.Writer
	identity identity.Identity

	// These are for a middleware further in: the internal token, the pass, and the place.
	token []string
	visit *pass.Visit
	place *place

	// These go on the answer's header. cacheControl is the route's default.
	fields       advertise.Fields
	cacheControl string
	offersPass   bool
	// corsSeen learns from that header.
	corsSeen *cors.Memory

	// callID is the scope's key in openCalls, if it has one.
	callID string
	// messages is nil unless an RPC is being served.
	messages *body.Sum

	// isCall says that a tool or a model is called.
	isCall bool
	// answered says that the caller was still there when the header was sent.
	answered bool
	// redirected says that the answer sends it to another spelling of the same path.
	redirected bool

	// These are what the handler reports, from any goroutine.
	failed        atomic.Bool
	costPlusOne   atomic.Int64 // zero until a cost is reported
	tokensPlusOne atomic.Int64
	// refusedWith is the status of a refusal by a middleware further in.
	refusedWith atomic.Int32
	unreached   atomic.Bool
}

// newScope returns a scope whose request is a copy of req's, with the scope as its context.
func newScope(req *request.Request, caller *identify.Caller) *scope {
	s := &scope{Context: req.HTTP.Context(), identity: caller.Identity, token: req.Token, visit: req.Visit}
	s.request = *req.HTTP.WithContext(s)
	return s
}

// openScope readies an admitted request for its handler.
func (p *policy) openScope(req *request.Request, caller *identify.Caller, v *verdict) *scope {
	s := newScope(req, caller)
	s.place = v.entry.place
	s.place.watchUpload(&s.request)
	s.isCall = req.Call != nil && !req.Call.Housekeeping || req.Tokens != nil
	s.fields = v.receipt.Fields(p.fieldStyle, req.Now)
	s.offersPass = owesPass(req, caller)

	cache := &v.match.rule.cache
	s.cacheControl = cache.DefaultFor(&s.request, caller.Credentialed)
	cache.Rewrite(&s.request)
	askForReadable(&s.request, req, v)
	if req.Tokens != nil {
		req.Tokens.Watch(&s.request)
	}
	switch {
	case req.Call != nil && !req.Call.Housekeeping:
		s.openCall()
	case req.RPC != protocol.NotRPC:
		s.messages = body.Watch(&s.request)
	}
	return s
}

// askForReadable keeps the answer to r out of codings in which a failure could hide.
func askForReadable(r *http.Request, req *request.Request, v *verdict) {
	// gRPC's status is in a trailer, which is never compressed. gRPC-Web and Connect
	// streams put theirs in a frame, whose coding has a field of its own.
	if req.RPC.HasTrailers() {
		return
	}
	if req.RPC != protocol.NotRPC {
		coding.Narrow(r, "Grpc-Accept-Encoding")
		coding.Narrow(r, "Connect-Accept-Encoding")
	}
	if r.Header["Accept-Encoding"] == nil {
		return
	}
	isAsset := v.match.provisional
	if req.Call != nil || req.Tokens != nil || v.receipt.AwaitsAnswer || !isAsset && coding.CallsAPI(r) {
		coding.Narrow(r, "Accept-Encoding")
	}
}

// close cleans up after the handler.
func (s *scope) close(arrived *http.Request) {
	s.closeCall()
	removeUploads(&s.request, arrived)
}

// removeUploads deletes the files of a form that was parsed on a copy of a request. The
// server deletes only those of its own.
func removeUploads(copied, arrived *http.Request) {
	if form := copied.MultipartForm; form != nil && form != arrived.MultipartForm {
		_ = form.RemoveAll()
	}
}

// Value answers for the identity and for the scope, each under a nil pointer of
// its own type.
func (s *scope) Value(key any) any {
	switch key {
	case (*identity.Identity)(nil):
		return &s.identity
	case (*scope)(nil):
		return s
	case unreached.Key{}:
		return &s.unreached
	case linger.Key{}:
		if s.place.hasSlot() && s.place.enforced {
			return s.place
		}
	case identify.TokenKey{}:
		if s.token != nil {
			return s.token
		}
	}
	return s.Context.Value(key)
}

// scopes yields the scope of every middleware that a request passed through,
// from the innermost out.
func scopes(ctx context.Context) iter.Seq[*scope] {
	return func(yield func(*scope) bool) {
		for {
			s, ok := ctx.Value((*scope)(nil)).(*scope)
			if !ok || !yield(s) {
				return
			}
			ctx = s.Context
		}
	}
}

// watch returns a writer that reads the answer, and adds the scope's fields.
func (s *scope) watch(w http.ResponseWriter, req *request.Request) *answer.Writer {
	s.writer.ResponseWriter = w
	s.writer.Stamper = s
	s.writer.MCP, s.writer.LLM = req.Call != nil, req.Tokens != nil
	return &s.writer
}

// Stamp implements [answer.Stamper].
func (s *scope) Stamp(h http.Header, status int, start []byte) {
	s.place.answerBegins(&s.request, h, status, s.isCall)
	s.answered = !s.callerLeft()
	s.redirected = status/100 == 3 && redirectsToItself(&s.request, status, h)
	s.corsSeen.Learn(&s.request, h, status)
	// A shared cache would hand a failure to everyone.
	if s.cacheControl != "" && status == http.StatusOK && !s.failed.Load() && !answer.HasError(start) {
		cachepolicy.SetDefault(h, s.cacheControl)
	}
	if cachepolicy.SharedCachesMayStore(h) {
		return // the rest is for this caller alone
	}
	if status/100 != 3 {
		s.fields.AddTo(h)
	}
	if s.offersPass && page.IsHTML(&s.request, h, start) {
		cachepolicy.MakePrivate(h)
		s.visit.Give(h, &s.request, s.identity.Addr)
	}
}

// Hijacked implements [answer.Stamper].
func (s *scope) Hijacked() { s.place.workEnds() }

// Writing implements [answer.Stamper].
func (s *scope) Writing() {
	if s.place != nil {
		s.place.download.Writing()
	}
}

// Wrote implements [answer.Stamper].
func (s *scope) Wrote(n int64) {
	if s.place != nil {
		s.place.download.Wrote(n)
	}
}

// callerLeft does not hold for a deadline, which is the service's own.
func (s *scope) callerLeft() bool { return errors.Is(s.Err(), context.Canceled) }
