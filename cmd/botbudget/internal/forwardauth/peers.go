package forwardauth

import (
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware"
)

// remembered is how long an untrusted proxy is reported after its last question.
const remembered = 10 * time.Minute

// peers is who may ask under one policy, and who has.
type peers struct {
	*clientaddr.Finder
	// shadow is the policy's own mode. refusesNobody adds that no rule overrides it.
	shadow, refusesNobody bool

	trustedAsked atomic.Bool
	untrusted    atomic.Pointer[sighting]
}

type sighting struct {
	addr netip.Addr
	at   time.Time
}

// newPeers takes the policy that is in force in budget.
func newPeers(cfg middleware.Config, budget *middleware.Middleware) *peers {
	p := &peers{Finder: clientaddr.New(forField), shadow: cfg.Mode == middleware.Shadow}
	for _, trusted := range cfg.TrustedProxies {
		_ = p.Trust(trusted) // the middleware has checked it
	}
	ruleEnforces := func(r middleware.Rule) bool { return r.Mode == middleware.Enforce }
	guardEnforces := func(g middleware.GuardRule) bool { return g.Mode == middleware.Enforce && !g.Exempt }
	enforces := slices.ContainsFunc(budget.Rules(), ruleEnforces) || slices.ContainsFunc(budget.Guards(), guardEnforces)
	p.refusesNobody = p.shadow && !enforces
	return p
}

// mayAsk reports whether the peer is trusted. It remembers one that is not and that asks
// as a proxy does, unless it could be any stranger and the real proxy is known.
func (p *peers) mayAsk(ask *http.Request, now func() time.Time) bool {
	addr, trusted := p.Client(ask)
	if trusted {
		p.trustedAsked.Store(true)
		return true
	}
	stranger := clientaddr.IsPublic(addr) && p.trustedAsked.Load()
	if !stranger && checkDescription(ask.Header) == nil {
		p.untrusted.Store(&sighting{addr, now()})
	}
	return false
}

// UntrustedProxy returns the address of a proxy that has lately asked and may not, or
// else of an untrusted one further out, or "".
func (s *Server) UntrustedProxy() string {
	last := s.peers.Load().untrusted.Load()
	if last == nil || s.now().Sub(last.at) >= remembered {
		return s.budget.Health().UntrustedProxy
	}
	return clientaddr.Name(last.addr)
}

// Proxies returns whom the policy in force trusts.
func (s *Server) Proxies() *clientaddr.Finder { return s.peers.Load().Finder }
