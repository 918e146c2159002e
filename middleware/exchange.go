package middleware

import (
	"context"
	"net/http"

	"github.com/botbudget/botbudget/internal/ctxkey"
)

// An exchange is one request on its way through the middleware. It holds
// everything the request needs in one allocation, and is its context.
type exchange struct {
	context.Context
	m      *Middleware
	policy *policy

	original *http.Request
	request  http.Request // the handler's copy
	response response

	decision Decision
	admission
	report report
}

func newExchange(m *Middleware, w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{Context: r.Context(), m: m, policy: m.policy.Load(), original: r}
	x.request = *r.WithContext(x)
	x.response = response{ResponseWriter: w, x: x}
	return x
}

// Value adds the caller's identity, and the exchange itself, to the request's context.
func (x *exchange) Value(key any) any {
	switch key.(type) {
	case ctxkey.Identity:
		if x.decision.Identity.Tier != "" {
			return &x.decision.Identity
		}
	case exchangeKey:
		return x
	}
	return x.Context.Value(key)
}

// serve runs the handler and then closes the books, even if it panics.
func (x *exchange) serve(next http.Handler) {
	x.response.mayDefault = x.mayDefault()
	x.plan.cache.rewriteForCache(&x.request)
	defer x.finish()
	next.ServeHTTP(&x.response, &x.request)
	x.response.commit(http.StatusOK)
}

func (x *exchange) observe() {
	if x.policy.observe != nil {
		x.decision.KnownGood = x.policy.knownGood != nil && x.policy.knownGood(x.original)
		x.policy.observe(x.original, x.decision)
	}
}

// removeUploads deletes the temporary files of a form that was parsed on the
// handler's copy of the request. The server sees only the original.
func (x *exchange) removeUploads() {
	if form := x.request.MultipartForm; form != nil && form != x.original.MultipartForm {
		_ = form.RemoveAll()
	}
}
