package service

import (
	"crypto/sha256"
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

// A state is where a service keeps its budgets.
type state struct {
	store limiter.Store
	// name is for the log: "redis", "memory" or the file's path.
	name string
	// fault says why the default file is not being used, or is nil.
	fault error
}

// A Storage says where a service keeps its budgets. With neither Redis nor File, that is a
// file in the default place.
type Storage struct {
	// Redis is a URL. File is the state file, or [NoFile].
	Redis, File string
	// RedisSetting and FileSetting are what the operator calls those two, for messages.
	RedisSetting, FileSetting string
	// Policy is the path of the policy. The default file is named for it and for Instance, so
	// that two services on one machine do not meet.
	Policy, Instance string
	// Folder is for the default file. Empty means the one that systemd or XDG gives for state.
	Folder string
}

// NoFile is the File that keeps nothing across a restart.
const NoFile = "off"

// Check fails if the settings contradict each other.
func (s Storage) Check() error {
	if s.Redis != "" && s.File != "" && s.File != NoFile {
		return SettingError{fmt.Errorf("%s says where budgets are kept, and so does %s; give one", s.FileSetting, s.RedisSetting)}
	}
	return nil
}

func (s Storage) open(maxCallers int, log *slog.Logger) (state, error) {
	if err := s.Check(); err != nil {
		return state{}, err
	}
	inMemory := func() limiter.Store { return limiter.NewMemory(limiter.MemoryConfig{MaxCallers: maxCallers}) }
	files := filestore.Config{MaxCallers: maxCallers, Logger: log}
	switch {
	case s.Redis != "":
		store, err := redisstore.Open(s.Redis, redisstore.Config{Logger: log})
		if err != nil {
			return state{}, SettingError{fmt.Errorf("%s: %w", s.RedisSetting, err)}
		}
		return state{store: store, name: "redis"}, nil
	case s.File == NoFile:
		return state{store: inMemory(), name: "memory"}, nil
	case s.File != "":
		store, err := files.Open(s.File)
		return state{store: store, name: s.File}, err
	}
	path, err := s.makeDefaultPath()
	if err != nil {
		return state{store: inMemory(), name: "memory", fault: fmt.Errorf("there is no folder for a state file: %w", err)}, nil
	}
	store, err := files.Open(path)
	if err != nil {
		return state{store: inMemory(), name: "memory", fault: err}, nil
	}
	return state{store: store, name: path}, nil
}

// makeDefaultPath creates the default file's folder.
func (s Storage) makeDefaultPath() (string, error) {
	folder, err := s.folder()
	if err != nil {
		return "", err
	}
	policy, err := filepath.Abs(s.Policy)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(policy + "\x00" + s.Instance))
	name := strings.TrimSuffix(filepath.Base(policy), filepath.Ext(policy))
	return filepath.Join(folder, fmt.Sprintf("%.40s-%x.db", name, sum[:6])), os.MkdirAll(folder, 0o700)
}

func (s Storage) folder() (string, error) {
	if s.Folder != "" {
		return s.Folder, nil
	}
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
func (s state) suits(cfg *middleware.Config, given Storage) error {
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
	return fmt.Errorf("the policy has %s, but %w. Give %s FILE, or %s, or %[3]s off if it may be forgotten",
		needs, s.fault, given.FileSetting, given.RedisSetting)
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
