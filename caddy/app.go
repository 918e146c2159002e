package caddybudget

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"
)

// process is what outlasts a Caddy config. Its lock also covers every site, and is never taken
// on a request's way.
var process = struct {
	sync.Mutex
	// inForce is the app of the config that is running, and next that of one which has started
	// and may yet fail.
	inForce, next *app
	engines       map[storeID]*engine
	adminServers  map[string]*adminServer
}{engines: map[storeID]*engine{}, adminServers: map[string]*adminServer{}}

// An app is the policies of one Caddy config. The first handler loads it.
//
// Caddy tells a module of no config's success. But it cleans up the old config after a success
// and the new one after a failure, so a policy comes into force when the old app is cleaned up.
type app struct {
	config  context.Context
	log     *slog.Logger
	metrics prometheus.Registerer
	sites   []*site
	// settled is closed once each site has its engine or never will. Caddy starts its apps in any
	// order, so a request can come first.
	settled chan struct{}
	settle  func()
}

func (*app) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: name, New: func() caddy.Module { return new(app) }}
}

func (a *app) Provision(ctx caddy.Context) error {
	a.config, a.log, a.metrics = ctx, ctx.Slogger(), ctx.GetMetricsRegistry()
	a.settled = make(chan struct{})
	a.settle = sync.OnceFunc(func() { close(a.settled) })
	process.Lock()
	defer process.Unlock()
	if process.inForce == nil {
		caddyLog.Store(a.log)
	}
	return nil
}

// siteOf returns nil if the app is nil or lacks the policy.
func (a *app) siteOf(path string) *site {
	if a == nil {
		return nil
	}
	if i := slices.IndexFunc(a.sites, func(s *site) bool { return s.path == path }); i >= 0 {
		return a.sites[i]
	}
	return nil
}

// add returns the site of a handler's policy.
func (a *app) add(h *Handler) (*site, error) {
	s := a.siteOf(h.Policy)
	if s == nil {
		s = &site{path: h.Policy, modified: h.PolicyModified}
		a.sites = append(a.sites, s)
		if err := s.load(); err != nil {
			return nil, err
		}
	}
	if h.isZero() {
		return s, nil
	}
	if !s.isZero() && !s.equal(h.Settings) {
		return nil, fmt.Errorf("the policy %s has two blocks that differ; write its block once", s.path)
	}
	s.Settings = h.Settings
	for _, other := range a.sites {
		if other == s {
			continue
		}
		if err := s.collidesWith(other); err != nil {
			return nil, err
		}
	}
	return s, s.storage().Check()
}

func (a *app) Start() error {
	defer a.settle()
	process.Lock()
	defer process.Unlock()
	// This comes first so that, if the config fails, the requests that it has taken meanwhile are
	// served under the old policy.
	for _, s := range a.sites {
		s.engine, s.reuses = process.engines[s.store()]
		if s.reuses {
			s.engine.users.Add(1)
		}
	}
	for _, s := range a.sites {
		if err := s.prepare(a.metrics); err != nil {
			return fmt.Errorf("%s: %w", s.path, err)
		}
	}
	if process.inForce == nil {
		a.commit()
	} else {
		process.next = a
	}
	return nil
}

// Stop leaves the work to Cleanup, which comes after every app has stopped.
func (*app) Stop() error { return nil }

func (a *app) commit() {
	process.inForce, process.next = a, nil
	caddyLog.Store(a.log)
	for _, s := range a.sites {
		s.commit()
	}
}

func (a *app) Cleanup() error {
	a.settle()
	process.Lock()
	defer process.Unlock()
	switch {
	case a != process.inForce:
		process.next = nil
		a.reportFailure()
	case process.next != nil:
		process.next.commit()
	default:
		process.inForce = nil
		caddyLog.Store(nil) // the config's logs are closing
	}
	for _, s := range a.sites {
		s.release()
	}
	a.sites = nil
	if caddy.Exiting() {
		closeEngines()
	}
	return nil
}

// reportFailure tells of each running policy that is no longer the one in its file.
func (a *app) reportFailure() {
	for _, s := range a.sites {
		running := process.inForce.siteOf(s.path)
		if running != nil && (s.faulty || !s.modified.Equal(running.modified)) {
			running.engine.ReloadFailed(context.Cause(a.config))
		}
	}
}

var (
	_ caddy.App          = (*app)(nil)
	_ caddy.Provisioner  = (*app)(nil)
	_ caddy.CleanerUpper = (*app)(nil)
)
