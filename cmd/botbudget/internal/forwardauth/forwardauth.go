// Package forwardauth is the server behind the auth command. It decides the requests
// that another proxy describes, and sees neither their bodies nor their answers.
package forwardauth

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/internal/logsink"
	"github.com/botbudget/botbudget/middleware"
)

// The path chooses the form of the answer, because callers can add header fields to what
// a proxy asks. On any other path a refusal is sent as it is.
const (
	nginxPath        = "/nginx"
	nginxRefusalPath = "/nginx/refusal"
)

// lookupTime bounds all of a request's waits for keys and DNS together. It is under the
// snippets' 2 s, so that a caller with a slow directory cannot make a proxy fail open.
const lookupTime = 1250 * time.Millisecond

// A Server answers a proxy's questions. It is safe for concurrent use.
type Server struct {
	budget *middleware.Middleware
	peers  atomic.Pointer[peers]
	now    func() time.Time
	log    *slog.Logger
	faults *slog.Logger // paced
}

// New returns a Server for as much of cfg as works without bodies and answers, and warns
// of the rest.
func New(cfg middleware.Config) (*Server, error) {
	log := cmp.Or(cfg.Logger, slog.Default())
	s := &Server{log: log, faults: logsink.Paced(log), now: cfg.Now}
	if s.now == nil {
		s.now = time.Now
	}
	err := s.install(cfg, func(fitted middleware.Config) (err error) {
		s.budget, err = middleware.New(fitted)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Reload puts a new policy in force, as [middleware.Middleware.Reload] does.
func (s *Server) Reload(cfg middleware.Config) error { return s.install(cfg, s.budget.Reload) }

func (s *Server) install(cfg middleware.Config, use func(middleware.Config) error) error {
	fitted, warnings := fit(cfg)
	for _, warning := range warnings {
		s.log.Warn("botbudget: " + warning)
	}
	if err := use(fitted); err != nil {
		return err
	}
	peers := newPeers(fitted, s.budget)
	s.peers.Store(peers)
	if _, local := peers.Client(&http.Request{RemoteAddr: "127.0.0.1:1"}); !local && !slices.Contains(fitted.TrustedProxies, "unix") {
		s.log.Warn("botbudget: trusted_proxies lacks 127.0.0.1; if your proxy asks from there, its requests get 403, " +
			"or in shadow mode go unmetered")
	}
	return nil
}

// Budget returns what decides, for the admin address.
func (s *Server) Budget() *middleware.Middleware { return s.budget }

// Close stops the middleware's background work.
func (s *Server) Close() error { return s.budget.Close() }

func (s *Server) ServeHTTP(w http.ResponseWriter, ask *http.Request) {
	switch refused := s.answer(w.Header(), ask); {
	case refused == nil:
		w.WriteHeader(http.StatusOK)
	case ask.URL.Path == nginxPath:
		refused.sendPacked(w)
	default:
		refused.send(w)
	}
}

// answer returns the refusal, or else puts an admitted request's fields in h.
func (s *Server) answer(h http.Header, ask *http.Request) *refusal {
	peers := s.peers.Load()
	if !peers.mayAsk(ask, s.now) {
		s.faults.Error("botbudget: a peer that is not in trusted_proxies asked for a decision", "peer", ask.RemoteAddr)
		if peers.shadow && ask.URL.Path != nginxRefusalPath {
			nameCaller(h, unknownCaller)
			return nil
		}
		return plain(http.StatusForbidden, "the proxy that asked is not in trusted_proxies; the log has its address")
	}
	if ask.URL.Path == nginxRefusalPath {
		return unpack(ask.Header.Get(parcelField))
	}
	r, err := described(ask)
	if err != nil {
		s.faults.Warn("botbudget: a proxy's description of a request was not usable", "peer", ask.RemoteAddr, "error", err)
		if peers.refusesNobody { // a caller can cause this, so it must lift no rule that is enforced
			nameCaller(h, unknownCaller)
			return nil
		}
		return plain(http.StatusBadRequest, err.Error())
	}
	ctx, cancel := context.WithTimeout(decisionlog.EnsureRequestID(r), lookupTime)
	defer cancel()
	a := s.budget.Admit(r.WithContext(ctx))
	if a.Refused() {
		return refusalOf(a, r)
	}
	maps.Copy(h, a.Header())
	nameCaller(h, a.Decision().Identity)
	a.Done(assumedAnswer(r))
	return nil
}

// unknownCaller sends the requests that shadow mode lets through without a decision.
var unknownCaller = identity.Identity{Tier: identity.TierAnonymous, Caller: identity.AddressCaller(netip.Addr{})}

func nameCaller(h http.Header, id identity.Identity) {
	h.Set("Botbudget-Tier", string(id.Tier))
	h.Set("Botbudget-Caller", id.Caller)
	h.Set("Botbudget-Org", url.PathEscape(id.Org)) // Caddy would copy a placeholder for one that is missing
	h.Set("Cache-Control", "no-store")
}

// assumedAnswer is the success that the request asks for. With 200, each range of a
// document would be charged as a download of all of it.
func assumedAnswer(r *http.Request) middleware.Answer {
	if r.Header["Range"] != nil {
		return middleware.Answer{Status: http.StatusPartialContent}
	}
	return middleware.Answer{Status: http.StatusOK}
}
