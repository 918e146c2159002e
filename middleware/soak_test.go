package middleware_test

import (
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/prommetrics"
	"github.com/botbudget/botbudget/middleware/statuspage"
)

var soakRounds = flag.Int("soak", 14, "rounds of TestSoak, at 1,000 requests each")

const soakWorkers, soakPerWorker = 8, 125

// A soak is one middleware under every kind of traffic.
type soak struct {
	*rig
	agent   *agent
	store   *moodyStore
	passes  [soakCallers]atomic.Pointer[string]
	page    http.Handler
	metrics *prometheus.Registry

	mu   sync.Mutex
	seen map[string]int
	// kept holds checks of what the application kept, to run once others have been served.
	kept []func()
}

// TestSoak mixes every feature with reloads, operators' calls and store faults. It is
// meant for the race detector.
func TestSoak(t *testing.T) {
	s := newSoak(t)
	var settled int64
	for round := range *soakRounds {
		if round == *soakRounds/2 {
			settled = liveHeap()
		}
		var wg sync.WaitGroup
		for worker := range soakWorkers {
			wg.Go(func() { s.work(round, worker) })
		}
		wg.Wait()
		for _, check := range s.kept {
			check()
		}
		s.kept = nil
		s.assertIdle()
		require.False(t, t.Failed(), "in round %d", round)
	}
	grown := liveHeap() - settled
	t.Logf("the heap grew by %d bytes in the second half; seen: %v", grown, s.seen)
	assert.Less(t, grown, int64(2<<20))
	assert.Equal(t, *soakRounds*soakWorkers*soakPerWorker, s.observed)
	for label := range strings.FieldsSeq(`account T0 T1 T2 visitor exempt would-refuse degraded
		quota-exceeded retry-budget-exceeded kind-denied denied blocked over-capacity too-many-in-flight ambiguous-request
		limit=tries limit=lookups limit=team route=facets mcp-failed tool-context queued
		page grpc-refusal panic hijack status=499 own-quota tokens
		kept=account kept=resolver kept=guard kept=route kept=key kept=estimate`) {
		assert.Positive(t, s.seen[label], label)
	}

	require.NoError(t, s.m.Close())
	assert.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, ourGoroutines()) }, 10*time.Second, 10*time.Millisecond)
}

func newSoak(t *testing.T) *soak {
	s := &soak{agent: newAgent(t), seen: map[string]int{}, metrics: prometheus.NewRegistry()}
	s.store = &moodyStore{Memory: limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 500})}
	cfg, _ := withCrawlers(t)
	cfg = s.agent.reachable(cfg)
	cfg.Store, cfg.MaxCallers, cfg.Signatures.CheckReplays = s.store, 500, true
	page, metrics := statuspage.New(statuspage.Config{}), prommetrics.New(prommetrics.Config{})
	log := slog.New(slog.NewJSONHandler(io.Discard, nil))
	cfg.Observe = middleware.Observers(middleware.LogObserver(log), page.Observe, metrics.Observe, s.observe)
	s.rig = newRig(t, cfg, s.serve)
	s.page = page.Handler(s.m)
	s.metrics.MustRegister(metrics.Collector(s.m))
	return s
}

// work sends one worker's requests. Three of the workers also make trouble.
func (s *soak) work(round, worker int) {
	rng := rand.New(rand.NewPCG(uint64(round), uint64(worker)))
	for i := range soakPerWorker {
		switch {
		case worker == 0 && i%50 == 0:
			assert.NoError(s.t, s.m.Reload(s.policy(round, i == 100, rng)))
		case worker == 1 && i == 40:
			s.store.mood.Store(int32(1 + round%3))
		case worker == 1 && i == 50:
			s.store.mood.Store(0)
		case worker == 2 && i%10 == 0:
			s.operate(rng)
		case worker == 2 && i == 61:
			w := httptest.NewRecorder()
			s.page.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
			assert.Equal(s.t, 200, w.Code)
			_, err := s.metrics.Gather()
			assert.NoError(s.t, err)
		}
		s.send(s.traffic(rng), fmt.Sprint(round, "-", worker, "-", i), rng)
		s.clock.Step(20 * time.Millisecond)
	}
}

// operate acts on a caller as an operator does. Only the store may make that fail.
func (s *soak) operate(rng *rand.Rand) {
	ctx := s.t.Context()
	id, err := s.m.Caller(nth("198.18", rng.IntN(soakCallers)))
	assert.NoError(s.t, err)
	switch rng.IntN(4) {
	case 0:
		_, err = s.m.Usage(ctx, id)
	case 1:
		err = s.m.Reset(ctx, id)
	case 2:
		err = s.m.Block(ctx, id, 10*time.Second)
	case 3:
		err = s.m.Unblock(ctx, id)
	}
	if err != nil {
		assert.Positive(s.t, s.m.Health().StoreFailures, err)
	}
}

func (s *soak) assertIdle() {
	for _, p := range s.m.Load().Priorities {
		assert.Zero(s.t, p.InUse, "slots of %s", p.Priority)
		assert.Zero(s.t, p.Waiting, "queue of %s", p.Priority)
	}
	assert.Zero(s.t, s.m.OwnersInFlight())
	assert.Zero(s.t, middleware.OpenCalls())
}

func (s *soak) note(label string, happened bool) {
	if happened {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.seen[label]++
	}
}

// later runs a check now, and again at the end of the round.
func (s *soak) later(check func()) {
	check()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = append(s.kept, check)
}

// ourGoroutines returns the stacks of goroutines that the library, or an HTTP
// client of its, has running.
func ourGoroutines() (stacks []string) {
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2)
	for stack := range strings.SplitSeq(dump.String(), "\n\n") {
		ours := strings.Contains(stack, "botbudget/botbudget/") && !strings.Contains(stack, "_test.") && !strings.Contains(stack, "/testenv.") && !strings.Contains(stack, "_testmain")
		if ours || strings.Contains(stack, "persistConn") {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}
