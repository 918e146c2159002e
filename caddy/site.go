package caddybudget

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/botbudget/botbudget/internal/operator"
	"github.com/botbudget/botbudget/internal/service"
	"github.com/botbudget/botbudget/middleware"
)

// A site is one policy file in one Caddy config, however many handlers name it.
type site struct {
	Settings
	path     string
	modified time.Time
	policy   middleware.Config
	// faulty says that the policy is why the config failed.
	faulty bool

	// These are set when the config starts.
	engine *engine
	admin  *adminServer
	token  string
	// reuses says that the engine has yet to be given this policy.
	reuses bool
	// decisions is a log that the engine has yet to be given.
	decisions *service.DecisionLog
}

func (s *site) load() (err error) {
	log := logger.With("policy", s.path)
	s.policy, err = service.Load(s.path, log)
	if err != nil {
		s.faulty = true
		return err
	}
	if len(s.policy.TrustedProxies) > 0 || s.policy.ClientIPHeader != "" {
		log.Warn("botbudget: the policy's trusted_proxies and client_ip_header do nothing in Caddy; " +
			"use the server options trusted_proxies and client_ip_headers")
	}
	trustCaddyAlone(&s.policy)
	return nil
}

func (s *site) storage() service.Storage {
	return service.Storage{
		Redis: s.Redis, RedisSetting: "redis",
		File: s.State, FileSetting: "state",
		Policy: s.path, Instance: "caddy",
		// Operators keep this folder for its certificates. In Caddy's image the home is no volume.
		Folder: filepath.Join(caddy.AppDataDir(), name),
	}
}

// A storeID tells apart the places where budgets are kept.
type storeID struct{ redis, file, policy string }

func (s *site) store() storeID {
	switch {
	case s.Redis != "":
		return storeID{redis: s.Redis}
	case s.State != "" && s.State != service.NoFile:
		return storeID{file: s.State}
	}
	return storeID{file: s.State, policy: s.path}
}

// collidesWith fails if two policies would use one thing.
func (s *site) collidesWith(other *site) error {
	var remedy string
	switch sameStore := s.store() == other.store(); {
	case sameStore && s.Redis != "":
		remedy = "give each its own ?prefix= in the redis URL"
	case sameStore:
		remedy = "give each its own state file"
	case s.Admin != "" && s.Admin == other.Admin:
		remedy = "give each its own admin address"
	default:
		return nil
	}
	return fmt.Errorf("the policies %s and %s would collide; %s", other.path, s.path, remedy)
}

// prepare does all that can fail, and changes nothing that is in force.
func (s *site) prepare(metrics prometheus.Registerer) (err error) {
	if s.reuses {
		err = s.prepareReload()
	} else {
		s.engine, err = startEngine(s)
	}
	if err != nil {
		return err
	}
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{"policy": s.path}, metrics)
	for _, collector := range s.engine.Collectors() {
		if err := labelled.Register(collector); err != nil {
			return err
		}
	}
	if s.Admin == "" {
		return nil
	}
	s.token, err = operator.Token()
	if err != nil {
		return err
	}
	s.admin, err = useAdminServer(s.Admin)
	return err
}

func (s *site) prepareReload() (err error) {
	if err := s.engine.Check(s.policy); err != nil {
		s.faulty = true
		return err
	}
	if s.DecisionLog != s.engine.decisionsPath {
		s.decisions, err = s.openDecisionLog()
	}
	return err
}

func (s *site) openDecisionLog() (*service.DecisionLog, error) {
	decisions, err := service.OpenDecisionLog(s.DecisionLog, os.Stdout, logger)
	if err != nil {
		return nil, fmt.Errorf("decision_log: %w", err)
	}
	return decisions, nil
}

// commit puts a prepared site in force.
func (s *site) commit() {
	if s.reuses {
		s.engine.Reload(s.policy)
		s.engine.rotate(s.DecisionLog, s.decisions)
		s.decisions = nil
	}
	if s.admin != nil {
		s.admin.serve(s.engine.AdminHandler(append([]string{s.Admin}, s.AdminHosts...), s.token))
	}
}

// release gives up what the site holds, however far it got.
func (s *site) release() {
	if s.admin != nil {
		s.admin.release()
	}
	if s.decisions != nil {
		s.decisions.Close()
	}
	if s.engine != nil {
		s.engine.users.Add(-1)
		s.engine.closeIfUnused()
	}
}
