package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

// A faultyStore is a memory store that can be made to misbehave.
type faultyStore struct {
	memory *limiter.Memory
	fault  atomic.Pointer[func() (limiter.Result, error)]
	calls  atomic.Int64
}

func newFaultyStore() *faultyStore {
	return &faultyStore{memory: limiter.NewMemory(limiter.MemoryConfig{})}
}

func (s *faultyStore) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	s.calls.Add(1)
	if fault := s.fault.Load(); fault != nil {
		return (*fault)()
	}
	if err := ctx.Err(); err != nil {
		return limiter.Result{}, err
	}
	return s.memory.Take(ctx, req)
}

func (s *faultyStore) failWith(err error) {
	s.fault.Store(new(func() (limiter.Result, error) { return limiter.Result{}, err }))
}

func TestStoreFailureFallsBackAndRecovers(t *testing.T) {
	for name, fault := range map[string]func() (limiter.Result, error){
		"error":        func() (limiter.Result, error) { return limiter.Result{}, errors.New("down") },
		"panic":        func() (limiter.Result, error) { panic("bug") },
		"empty result": func() (limiter.Result, error) { return limiter.Result{}, nil },
		"ignores its deadline": func() (limiter.Result, error) {
			time.Sleep(time.Hour)
			return limiter.Result{}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer time.Sleep(2 * time.Hour)
				store, cfg := newFaultyStore(), perMinute(2)
				cfg.Store = store
				g := newRig(t, cfg, nil)
				store.fault.Store(&fault)

				start := time.Now()
				got := g.get("/", client)
				assert.Equal(t, 200, got.Code)
				assert.True(t, got.Degraded)
				assert.Empty(t, got.Header())
				assert.Equal(t, 1, g.served(5, from(client)), "the local store holds the caller's limit")
				refusal := g.get("/", client).Header()
				assert.Equal(t, "30", refusal.Get("Retry-After"))
				assert.Empty(t, refusal.Get("RateLimit"))
				assert.LessOrEqual(t, time.Since(start), 50*time.Millisecond)
				assert.EqualValues(t, 1, store.calls.Load(), "a failed store is skipped")

				g.clock.Step(time.Second)
				g.served(3, from(client))
				assert.EqualValues(t, 2, store.calls.Load(), "and probed once a second")

				store.fault.Store(nil)
				g.clock.Step(time.Second)
				assert.False(t, g.get("/", client).Degraded)
				assert.Equal(t, 1, g.log.Count("the store failed"))
				assert.Equal(t, 1, g.log.Count("the store answers again"))
			})
		})
	}
}

func TestFallbackNoneLimitsNobody(t *testing.T) {
	store, cfg := newFaultyStore(), perMinute(2)
	cfg.Store, cfg.StoreFallback = store, middleware.FallbackNone
	store.failWith(errors.New("down"))
	g := newRig(t, cfg, nil)
	assert.Equal(t, 10, g.served(10, from(client)))
	assert.True(t, g.last().Degraded)
}

func TestCorruptOwnerIsNoOutage(t *testing.T) {
	store, cfg := newFaultyStore(), perMinute(2)
	cfg.Store, cfg.StoreTimeout = store, time.Minute
	g := newRig(t, cfg, nil)
	store.failWith(fmt.Errorf("key k: %w", limiter.ErrCorrupt))
	assert.True(t, g.get("/", client).Degraded)
	store.fault.Store(nil)
	assert.False(t, g.get("/", "203.0.113.8").Degraded)
	assert.Equal(t, 1, g.log.Count("key k"))
}

func TestHangingUpIsStillCharged(t *testing.T) {
	cfg := perMinute(1)
	cfg.Store, cfg.StoreTimeout = newFaultyStore(), time.Minute
	g := newRig(t, cfg, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.False(t, g.do(request("GET", "/", client).WithContext(ctx)).Degraded)
	assert.Equal(t, 429, g.get("/", client).Code)
}

func TestFullMemoryShowsInHealth(t *testing.T) {
	cfg := perMinute(10)
	cfg.MaxCallers = 32
	g := newRig(t, cfg, nil)
	assert.False(t, g.m.Health().StoreFull)
	for i := range 200 {
		g.get("/", fmt.Sprint("198.51.100.", i))
	}
	assert.True(t, g.m.Health().StoreFull)
	g.clock.Step(time.Minute)
	assert.False(t, g.m.Health().StoreFull)
	assert.EqualValues(t, 200-32, g.m.Health().StoreEvictions)
}
