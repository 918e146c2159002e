package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/filestore"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
)

// A state is where a command keeps its budgets.
type state struct {
	store limiter.Store
	// name is for the log: "redis", "memory" or the file's path.
	name string
	// fault says why the default file is not being used, or is nil.
	fault error
}

func (f *ServiceFlags) openState(maxCallers int, log *slog.Logger) (state, error) {
	inMemory := func() limiter.Store { return limiter.NewMemory(limiter.MemoryConfig{MaxCallers: maxCallers}) }
	files := filestore.Config{MaxCallers: maxCallers, Logger: log}
	switch {
	case f.Redis != "" && f.State != "" && f.State != "off":
		return state{}, wrongCall{errors.New("--state and --redis (or BOTBUDGET_REDIS) both say where budgets are kept; give one")}
	case f.Redis != "":
		store, err := redisstore.Open(f.Redis, redisstore.Config{Logger: log})
		if err != nil {
			return state{}, wrongCall{fmt.Errorf("--redis or BOTBUDGET_REDIS: %w", err)}
		}
		return state{store: store, name: "redis"}, nil
	case f.State == "off":
		return state{store: inMemory(), name: "memory"}, nil
	case f.State != "":
		store, err := files.Open(f.State)
		return state{store: store, name: f.State}, err
	}
	path, err := f.makeDefaultStatePath()
	if err != nil {
		return state{store: inMemory(), name: "memory", fault: fmt.Errorf("there is no folder for a state file: %w", err)}, nil
	}
	store, err := files.Open(path)
	if err != nil {
		return state{store: inMemory(), name: "memory", fault: err}, nil
	}
	return state{store: store, name: path}, nil
}

// makeDefaultStatePath creates the folder, and names a file for this policy and this address,
// so that two commands on one machine do not meet.
func (f *ServiceFlags) makeDefaultStatePath() (string, error) {
	folder, err := stateFolder()
	if err != nil {
		return "", err
	}
	policy, err := filepath.Abs(f.Config)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(policy + "\x00" + f.Listen))
	name := strings.TrimSuffix(filepath.Base(policy), filepath.Ext(policy))
	return filepath.Join(folder, fmt.Sprintf("%.40s-%x.db", name, sum[:6])), os.MkdirAll(folder, 0o700)
}

func stateFolder() (string, error) {
	if given := filepath.SplitList(os.Getenv("STATE_DIRECTORY")); len(given) > 0 {
		return given[0], nil
	}
	if given := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(given) {
		return filepath.Join(given, "botbudget"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "botbudget"), err
}

// suits fails for a policy that needs the file which could not be used.
func (s state) suits(cfg *middleware.Config) error {
	var needs string
	switch {
	case s.fault == nil:
		return nil
	case hasCalendarQuota(cfg):
		needs = "a calendar quota, which a restart must not refill"
	case slices.Contains(cfg.VisitorSecrets, middleware.AutoSecret):
		needs = "visitor_secrets: auto, whose secret a restart must not lose"
	default:
		return nil
	}
	return fmt.Errorf("the policy has %s, but %w. Give --state FILE or --redis URL, or --state off if it may be forgotten", needs, s.fault)
}

func hasCalendarQuota(cfg *middleware.Config) bool {
	var all []middleware.Limit
	for _, t := range cfg.Tiers {
		all = append(all, t.Limits...)
	}
	for _, r := range cfg.Routes {
		all = append(all, r.Limits...)
		for _, t := range r.Tiers {
			all = append(all, t.Limits...)
		}
	}
	for _, g := range cfg.Guards {
		all = append(all, g.Limits...)
	}
	return slices.ContainsFunc(all, func(l middleware.Limit) bool { return l.Resets != limiter.Rolling })
}

func (s state) faultText() string {
	if s.fault == nil {
		return ""
	}
	return s.fault.Error()
}

func (s state) close(log *slog.Logger) {
	closer, ok := s.store.(io.Closer)
	if !ok {
		return
	}
	if err := closer.Close(); err != nil {
		log.Error("botbudget: the latest spending was not saved", "error", err)
	}
}
