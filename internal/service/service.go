// Package service is the wiring around the middleware that the command and the Caddy module
// share: the policy file, the store, the decision log and the admin address.
package service

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/botbudget/botbudget/internal/service/internal/admin"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

// A SettingError is a fault in what the operator wrote, which no second try would mend.
type SettingError struct{ error }

// Load reads a policy file. The result is for [Start], [Service.Check] and [Service.Reload].
func Load(path string, log *slog.Logger) (middleware.Config, error) {
	policy, err := configfile.Load(path)
	policy.Logger = log
	return policy, err
}

// An Enforcer decides requests under a policy.
type Enforcer interface {
	admin.Enforcer
	Reload(middleware.Config) error
	Close() error
}

// Config configures [Start].
type Config struct {
	Storage Storage
	// Decisions is required, and stays the caller's to close.
	Decisions *DecisionLog
	// Reports turns on what [Service.AdminHandler], [Service.Collectors] and [Service.LogTo] need.
	Reports bool
}

// A Service is an Enforcer with its store and its observers. It must not be reloaded from two
// goroutines at once.
type Service[E Enforcer] struct {
	enforcer  E
	storage   Storage
	kept      state
	decisions atomic.Pointer[DecisionLog]
	admin     *admin.Admin
	log       *slog.Logger
	// policy is the one in force.
	policy middleware.Config
}

// Start opens the store, and calls start with that and the observers added to the policy.
func Start[E Enforcer](cfg Config, policy middleware.Config, start func(middleware.Config) (E, error)) (*Service[E], error) {
	log := policy.Logger
	kept, err := cfg.Storage.open(policy.MaxCallers, log)
	if err != nil {
		return nil, err
	}
	if err := kept.suits(&policy, cfg.Storage); err != nil {
		kept.close(log)
		return nil, err
	}
	if kept.fault != nil {
		const warning = "botbudget: a restart will refill budgets and lift blocks; give %s FILE, or %[1]s off"
		log.Warn(fmt.Sprintf(warning, cfg.Storage.FileSetting), "error", kept.fault)
	}

	s := &Service[E]{storage: cfg.Storage, kept: kept, log: log, policy: policy}
	s.decisions.Store(cfg.Decisions)
	s.admin = admin.New(admin.Config{
		Dropped: func() uint64 { return s.decisions.Load().dropped() }, StateFault: kept.faultText(), Log: log,
	})
	policy.Store = kept.store
	policy.Observe = cfg.Decisions.observe // nil without a log, which spares each request a copy of its header
	if cfg.Reports {
		policy.Observe = s.observe
	}
	s.enforcer, err = start(policy)
	if err != nil {
		kept.close(log)
		return nil, SettingError{err}
	}
	return s, nil
}

func (s *Service[E]) observe(r *http.Request, d middleware.Decision) {
	if write := s.decisions.Load().observe; write != nil {
		write(r, d)
	}
	s.admin.Observe(r, d)
}

// Enforcer returns what start returned.
func (s *Service[E]) Enforcer() E { return s.enforcer }

// Store returns "redis", "memory" or the path of the state file.
func (s *Service[E]) Store() string { return s.kept.name }

// LogTo sends later decisions to another log.
func (s *Service[E]) LogTo(decisions *DecisionLog) { s.decisions.Store(decisions) }

// AdminHandler returns what an admin address serves. The status page answers to hosts, and
// starts afresh if they differ from those of the last call. A token turns on the operator's calls.
func (s *Service[E]) AdminHandler(hosts []string, token string) http.Handler {
	return s.admin.Handler(s.enforcer, hosts, token)
}

// Collectors returns the service's metrics, for another's registry.
func (s *Service[E]) Collectors() []prometheus.Collector { return s.admin.Collectors(s.enforcer) }

// Check returns the fault that Reload would find in a policy, and changes nothing.
func (s *Service[E]) Check(policy middleware.Config) error {
	if err := s.kept.suits(&policy, s.storage); err != nil {
		return err
	}
	// Only a middleware knows which settings it cannot replace, so a spare one is asked.
	spare := s.policy
	spare.Store = limiter.NewMemory(limiter.MemoryConfig{})
	spare.Logger = slog.New(slog.DiscardHandler)
	m, err := middleware.New(spare)
	if err != nil {
		return err
	}
	defer m.Close()
	return m.Reload(policy)
}

// Reload puts a policy in force, and tells the log and the admin address how that went.
func (s *Service[E]) Reload(policy middleware.Config) {
	err := s.kept.suits(&policy, s.storage)
	if err == nil {
		err = s.enforcer.Reload(policy)
	}
	if err != nil {
		s.ReloadFailed(err)
		return
	}
	s.policy = policy
	s.admin.Reloaded(nil)
	s.log.Info("botbudget: the policy was reloaded", "mode", policy.Mode)
}

// ReloadFailed tells the log and the admin address that the file's policy is not in force.
func (s *Service[E]) ReloadFailed(why error) {
	s.admin.Reloaded(why)
	s.log.Error("botbudget: the policy was not reloaded, and the old one stays in force", "error", why)
}

// Close stops the Enforcer, and saves and releases the store.
func (s *Service[E]) Close() {
	_ = s.enforcer.Close() // a middleware's error is always nil
	s.kept.close(s.log)
}
