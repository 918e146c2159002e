package middleware

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/ctxkey"
	"github.com/botbudget/botbudget/problem"
)

// An exchange is one request on its way through the middleware. It lives on the
// stack, so nothing that the handler is given may point to it.
type exchange struct {
	m       *Middleware
	policy  *policy
	request *http.Request

	decision Decision
	admission
}

// A visit is all that the handler is given, in one allocation. Making it is the
// largest cost of a request, and grows with its size class: now 480 bytes.
type visit struct {
	request  http.Request
	response response
}

// A scope is the handler's context.
type scope struct {
	context.Context
	report report
	// Most callers have nothing to them but an address, so identity is nil and
	// the rest stands for it.
	identity *identity.Identity
	caller   string
	addr     netip.Addr
	kind     identity.Kind
}

type scopeKey struct{}

func (s *scope) Value(key any) any {
	switch key.(type) {
	case ctxkey.Identity:
		if s.identity == nil {
			id := new(identity.Identity)
			makeAnonymous(id, s.caller, s.addr, s.kind)
			return id
		}
		return s.identity
	case scopeKey:
		return s
	}
	return s.Context.Value(key)
}

// makeAnonymous turns a zero id into what the chain makes of a request that
// offers no proof.
func makeAnonymous(id *identity.Identity, caller string, addr netip.Addr, kind identity.Kind) {
	id.Tier, id.Source = identity.TierAnonymous, identity.SourceAddress
	id.Caller, id.Subject = caller, caller[len(identity.SourceAddress)+1:]
	id.Addr, id.Kind = addr, kind
}

func (x *exchange) newVisit() *visit {
	v := new(visit)
	s := &v.response.scope
	s.Context = x.request.Context()
	if id := &x.decision.Identity; id.Source == identity.SourceAddress && id.Signature == nil && id.Claim == nil && id.Err == nil && id.EndOperator == "" {
		s.caller, s.addr, s.kind = id.Caller, id.Addr, id.Kind
	} else {
		s.identity = new(*id)
	}
	v.request = *x.request.WithContext(s)
	return v
}

// serve runs the handler and then closes the books, even if it panics.
func (x *exchange) serve(w http.ResponseWriter, next http.Handler) {
	v := x.newVisit()
	v.response.ResponseWriter = w
	if x.decision.Outcome == OutcomeAllowed && x.plan.mode == Enforce {
		x.describeLimits(&v.response.limits, problem.Limit.String)
	}
	if cache := &x.plan.cache; cache.active {
		if x.mayDefault() {
			v.response.defaults = cache
		}
		cache.rewriteForCache(&v.request)
	}
	defer x.finish(v)
	next.ServeHTTP(&v.response, &v.request)
	v.response.commit(http.StatusOK)
}

func (x *exchange) observe() {
	if x.policy.observe != nil {
		x.decision.KnownGood = x.policy.knownGood != nil && x.policy.knownGood(x.request)
		x.policy.observe(x.request, x.decision)
	}
}
