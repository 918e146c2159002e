package caddybudget

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/internal/linger"
	"github.com/botbudget/botbudget/internal/upstream"
	"github.com/botbudget/botbudget/middleware"
)

const tierPlaceholder, callerPlaceholder = "botbudget.tier", "botbudget.caller"

var errNotStarted = errors.New("botbudget did not start")

// ServeHTTP implements [caddyhttp.MiddlewareHandler]. A refusal is an answer and no error, so
// that handle_errors leaves it in the caller's own protocol.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	// A request that meets its policy twice must not pay twice, or wait for a second slot.
	decided := name + " " + h.Policy
	if caddyhttp.GetVar(r.Context(), decided) != nil || isInclude(r) {
		return next.ServeHTTP(w, r)
	}
	caddyhttp.SetVar(r.Context(), decided, true)

	<-h.app.settled
	e := h.site.engine
	if e == nil {
		return caddyhttp.Error(http.StatusServiceUnavailable, errNotStarted)
	}
	e.enter()
	defer e.leave()
	ctx, cancel := context.WithCancel(decisionlog.EnsureRequestID(r))
	defer cancel()
	defer context.AfterFunc(exiting, cancel)()

	sent := asSent(linger.Until(ctx, exiting.Done()), r)
	admission := e.Enforcer().Admit(sent)
	defer admission.Done(middleware.Answer{Status: http.StatusInternalServerError}) // for a panic
	setPlaceholders(admission.Request().Context())
	if admission.Refused() {
		admission.Respond(w)
		return nil
	}
	err := forward(admission.Watch(w), r, sent, admission.Request(), next)
	admission.Done(middleware.Answer{Status: statusOf(err)})
	return err
}

// isInclude reports a request that Caddy has made of itself, as a template does for part of a
// page. The page has been charged, and the part has no caller.
func isInclude(r *http.Request) bool {
	return r.RequestURI == "" && r.Context().Value(http.LocalAddrContextKey) == nil
}

func setPlaceholders(ctx context.Context) {
	id, _ := identity.FromContext(ctx)
	replacer := ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	replacer.Set(tierPlaceholder, string(id.Tier))
	replacer.Set(callerPlaceholder, id.Caller)
}

// forward runs the site's other handlers for an admitted request.
//
// They are given r itself, because Caddy's placeholders read that request and would miss a
// rewrite of a copy.
func forward(w http.ResponseWriter, r, sent, admitted *http.Request, next caddyhttp.Handler) error {
	w, admitted, done := linger.Request(w, admitted)
	defer done()
	ctx := admitted.Context()

	outer := r.Context()
	*r = *r.WithContext(ctx)
	defer func() { *r = *r.WithContext(outer) }() // handle_errors runs after ctx has ended
	applyChanges(r, sent, admitted)
	introduce(r)

	reports := &reportWriter{ResponseWriter: w, ctx: ctx}
	defer reports.end()
	err := next.ServeHTTP(reports, r)
	if neverSent(err) {
		upstream.NotReached(ctx)
	}
	return err
}

// statusOf returns the status that Caddy makes of a handler's result, if it wrote none.
func statusOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	stated, _ := errors.AsType[caddyhttp.HandlerError](err)
	return cmp.Or(stated.StatusCode, http.StatusInternalServerError)
}

// neverSent reports the errors with which reverse_proxy gives up before it has sent a request.
func neverSent(err error) bool {
	if err == nil {
		return false
	}
	_, undialled := errors.AsType[reverseproxy.DialError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	stated, _ := errors.AsType[caddyhttp.HandlerError](err)
	allDown := stated.Err != nil && stated.Err.Error() == "no upstreams available" // Caddy exports no name for it
	return undialled || unverified || allDown
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
