package caddybudget

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/service"
	"github.com/botbudget/botbudget/middleware"
)

// An engine is a store and the middleware on it. It lasts while a config or a request uses it.
// All but enter and leave need the process's lock.
type engine struct {
	*service.Service[enforcer]
	store storeID
	users atomic.Int64

	decisions     *service.DecisionLog
	decisionsPath string
}

// An enforcer is the middleware as a [service.Enforcer].
type enforcer struct{ *middleware.Middleware }

func (e enforcer) Budget() *middleware.Middleware { return e.Middleware }

func (e enforcer) UntrustedProxy() string { return e.Health().UntrustedProxy }

func newEnforcer(policy middleware.Config) (enforcer, error) {
	m, err := middleware.New(policy)
	return enforcer{m}, err
}

// startEngine returns an engine whose one user is s.
func startEngine(s *site) (*engine, error) {
	decisions, err := s.openDecisionLog()
	if err != nil {
		return nil, err
	}
	started, err := service.Start(service.Config{Storage: s.storage(), Decisions: decisions, Reports: true}, s.policy, newEnforcer)
	if err != nil {
		decisions.Close()
		return nil, err
	}
	e := &engine{Service: started, store: s.store(), decisions: decisions, decisionsPath: s.DecisionLog}
	e.users.Add(1)
	process.engines[e.store] = e
	logger.Info("botbudget: the policy was loaded", "policy", s.path, "mode", string(s.policy.Mode), "store", e.Store())
	return e, nil
}

// rotate changes to the decision log next, which is at path, or reopens its own if that is nil.
func (e *engine) rotate(path string, next *service.DecisionLog) {
	if next == nil {
		e.decisions.Reopen()
		return
	}
	e.LogTo(next)
	e.decisions.Close()
	e.decisions, e.decisionsPath = next, path
}

func (e *engine) enter() { e.users.Add(1) }

func (e *engine) leave() {
	if e.users.Add(-1) > 0 {
		return
	}
	go func() {
		process.Lock()
		defer process.Unlock()
		e.closeIfUnused()
	}()
}

func (e *engine) closeIfUnused() {
	if e.users.Load() == 0 && process.engines[e.store] == e {
		e.close()
	}
}

func (e *engine) close() {
	delete(process.engines, e.store)
	e.Close()
	e.decisions.Close()
}

// exiting ends when Caddy has given up waiting for requests.
var exiting, endRequests = context.WithCancel(context.Background())

// closeEngines cuts the requests that are left, and lets them be charged before the stores close.
func closeEngines() {
	endRequests()
	deadline := time.Now().Add(service.SettleGrace)
	for _, e := range process.engines {
		for e.users.Load() > 0 && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
		}
		e.close()
	}
}
