package middleware

import (
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/botbudget/botbudget/directory"
)

// Middleware holds callers to their budgets. It is safe for concurrent use.
type Middleware struct {
	policy atomic.Pointer[policy]
	services

	log *slog.Logger
	// Requests can cause these warnings, so each kind is paced.
	untrustedHeader sync.Once
	resolverErrors  rate.Sometimes
}

// services is the state that outlives any one policy.
type services struct {
	store       *guardedStore
	directories *directory.Cache
}

// New checks cfg and returns the middleware. Its error names every fault in
// cfg. Nothing touches the network until a request calls for it.
func New(cfg Config) (*Middleware, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	m := &Middleware{log: cfg.logger(), resolverErrors: rate.Sometimes{Interval: 10 * time.Second}}
	m.store = newGuardedStore(cfg)
	m.directories = directory.NewCache(directory.CacheConfig{
		InsecureAllowPrivate: cfg.Signatures.InsecureAllowPrivate,
		RootCAs:              cfg.Signatures.RootCAs,
		DNS:                  cfg.DNS,
		Logger:               m.log,
	})
	if err := m.install(cfg); err != nil {
		_ = m.Close()
		return nil, err
	}
	return m, nil
}

// install puts cfg's policy in force.
func (m *Middleware) install(cfg Config) error {
	p, err := compile(cfg, &m.services)
	if err != nil {
		return err
	}
	if len(cfg.Origins) == 0 {
		m.log.Warn("botbudget: no signature will verify, because Origins (origins) is empty and the Host header is the caller's choice; list the service's public origins")
	}
	m.policy.Store(p)
	return nil
}

// Close stops background work and waits for it. It leaves Config.Store open.
// Requests are still decided afterwards, from what is already known. The error
// is always nil.
func (m *Middleware) Close() error {
	m.directories.Close()
	return nil
}

// Handler wraps next. Every handler that one Middleware wraps shares its
// budgets.
func (m *Middleware) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := newExchange(m, w, r)
		defer x.removeUploads(r)
		x.decide()
		if x.decision.Outcome == OutcomeRefused {
			x.refuse()
			x.observe()
			return
		}
		x.serve(next)
	})
}
