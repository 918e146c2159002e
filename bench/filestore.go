package main

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/filestore"
	"github.com/botbudget/botbudget/middleware"
)

// storedAccounts sets the file store against memory, for 1,000 accounts with three windows
// and a monthly quota. Each month's figure changes, and is saved, every second.
func storedAccounts() ([]side, func(), error) {
	addresses := make([]string, 1000)
	for i := range addresses {
		addresses[i] = address(i)
	}
	cfg := threeWindows(identity.TierAccount, int64(admitAll.quota))
	month := middleware.Limit{Name: "month", Quota: int64(admitAll.quota), Resets: middleware.Month}
	cfg.Guards = []middleware.Guard{{Name: "plan", Limits: []middleware.Limit{month}}}
	cfg.Account = func(r *http.Request) (middleware.Account, error) { return middleware.Account{ID: r.RemoteAddr}, nil }

	dir, err := os.MkdirTemp("", "botbudget-bench")
	if err != nil {
		return nil, nil, err
	}
	file, err := filestore.Open(filepath.Join(dir, "state.db"))
	if err != nil {
		return nil, nil, err
	}
	cfg.Store = file
	stored, err1 := middleware.New(cfg)
	cfg.Store = limiter.NewMemory(limiter.MemoryConfig{})
	inMemory, err2 := middleware.New(cfg)
	if err := errors.Join(err1, err2); err != nil {
		return nil, nil, err
	}
	sides := []side{
		httpSide("botbudget", stored.Handler(ok), addresses, http.StatusOK),
		httpSide("memory store", inMemory.Handler(ok), addresses, http.StatusOK),
	}
	return sides, func() { _ = errors.Join(stored.Close(), inMemory.Close(), file.Close(), os.RemoveAll(dir)) }, nil
}
