package middleware_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/storeclock"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/filestore"
	"github.com/botbudget/botbudget/limiter/redisstore"
)

// soakMaxCallers is low enough that a round's new addresses push old ones out.
const soakMaxCallers = 500

// A soakStore is a store, and the way to make trouble for it.
type soakStore struct {
	limiter.Store
	timeout time.Duration
	// fail begins a round's fault, and mend ends any.
	fail  func(round int)
	mend  func()
	close func() error
	// labels are what a run must have seen, besides soakLabels.
	labels string
}

func soakOnMemory() soakStore {
	store := &moodyStore{Memory: limiter.NewMemory(limiter.MemoryConfig{MaxCallers: soakMaxCallers})}
	return soakStore{
		Store: store, labels: "degraded",
		fail:  func(round int) { store.mood.Store(int32(1 + round%3)) },
		mend:  func() { store.mood.Store(0) },
		close: func() error { return nil },
	}
}

// soakOnRedis has Redis refuse scripts and drop its connections, with calls on their way.
func soakOnRedis(t *testing.T) soakStore {
	server := redistest.Start(t)
	store, err := redisstore.Open(server.URL(), redisstore.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	storeclock.TrustNow(store)
	do := func(command ...string) {
		_, err := server.Do(command...)
		assert.NoError(t, err)
	}
	return soakStore{
		Store: store, timeout: 5 * time.Second, close: store.Close, labels: "degraded",
		fail: func(int) {
			do("ACL", "SETUSER", "default", "-@scripting")
			do("CLIENT", "KILL", "TYPE", "normal")
		},
		mend: func() { do("ACL", "SETUSER", "default", "+@all") },
	}
}

// soakOnFile has no faults, since the file store decides in memory.
func soakOnFile(t *testing.T, path string) soakStore {
	store, err := filestore.Config{MaxCallers: soakMaxCallers}.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return soakStore{Store: store, fail: func(int) {}, mend: func() {}, close: store.Close}
}

// A moodyStore fails, panics or answers after its deadline, in the moods 1 to 3. It spares
// calls about holds, since Memory has no lease that would end a lost one.
type moodyStore struct {
	*limiter.Memory
	mood atomic.Int32
}

func (s *moodyStore) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	hasHold := slices.ContainsFunc(req.Buckets, func(b limiter.Bucket) bool { return b.Hold != limiter.Hold{} })
	switch mood := s.mood.Load(); {
	case hasHold:
	case mood == 1:
		return limiter.Result{}, errors.New("down")
	case mood == 2:
		panic("bug")
	case mood == 3:
		<-ctx.Done()
	}
	return s.Memory.Take(context.WithoutCancel(ctx), req)
}
