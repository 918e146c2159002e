package middleware_test

import (
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/prommetrics"
	"github.com/botbudget/botbudget/middleware/statuspage"
)

var soakRounds = flag.Int("soak", 7, "rounds of TestSoak on each store, at 1,000 requests each")

const soakWorkers, soakPerWorker = 8, 125

// A soak is one middleware under every kind of traffic.
type soak struct {
	*rig
	agent   *agent
	users   *soakUsers
	store   soakStore
	passes  [soakCallers]atomic.Pointer[string]
	page    http.Handler
	metrics *prometheus.Registry
	sent    atomic.Int64

	mu   sync.Mutex
	seen map[string]int
	// kept holds checks of what the application kept, to run once others have been served.
	kept []func()
	// tokens has what each account's decisions were charged today.
	tokens map[string]int64
	// crossings has the IDs of the quotas' events.
	crossings map[string]bool
}

// soakLabels are what a run must have seen, on any store.
const soakLabels = `account T0 T1 T2 visitor exempt would-refuse jwt lookup own-quota
	quota-exceeded retry-budget-exceeded kind-denied denied blocked over-capacity too-many-in-flight ambiguous-request
	sign-in-required lookup-failed pass-required status=307
	limit=tries limit=lookups limit=team limit=again limit=tokens route=facets
	mcp-failed tool-context operation=tasks/get operation=tasks/result paid-round
	tokens holding billed billing-day quota.crossed overload.began
	queued auto slow-upload slow-download cut-upload
	page grpc-refusal panic hijack status=499
	kept=account kept=resolver kept=guard kept=route kept=key kept=estimate`

// TestSoak mixes every feature with reloads, operators' calls and store faults. It is
// meant for the race detector.
func TestSoak(t *testing.T) {
	t.Run("memory", func(t *testing.T) { newSoak(t, soakOnMemory()).run() })
	t.Run("redis", func(t *testing.T) { newSoak(t, soakOnRedis(t)).run() })
	t.Run("file", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "state.db")
		s := newSoak(t, soakOnFile(t, path))
		statements := s.run()

		restarted := newRig(t, middleware.Config{Store: soakOnFile(t, path).Store, Now: s.clock.Now}, nil)
		assert.Equal(t, spendsOf(statements), spendsOf(statementsOf(restarted)), "after a restart")
	})
}

func newSoak(t *testing.T, store soakStore) *soak {
	s := &soak{
		agent: newAgent(t), store: store, metrics: prometheus.NewRegistry(),
		seen: map[string]int{}, tokens: map[string]int64{}, crossings: map[string]bool{},
	}
	cfg, _ := withCrawlers(t)
	cfg = s.agent.reachable(cfg)
	cfg.Store, cfg.StoreTimeout = store.Store, store.timeout
	cfg.MaxCallers, cfg.Signatures.CheckReplays, cfg.Notify = soakMaxCallers, true, s.notify
	page, metrics := statuspage.New(statuspage.Config{}), prommetrics.New(prommetrics.Config{})
	log := slog.New(slog.NewJSONHandler(io.Discard, nil))
	cfg.Observe = middleware.Observers(middleware.LogObserver(log), page.Observe, metrics.Observe, s.observe)
	s.rig = newRig(t, cfg, s.serve)
	s.users = newSoakUsers(t, s.clock.Now)
	s.page = page.Handler(s.m)
	s.metrics.MustRegister(metrics.Collector(s.m))
	return s
}

// run ends with the middleware and its store closed, and returns the last statements.
func (s *soak) run() []middleware.Statement {
	var settled int64
	for round := range *soakRounds {
		if round == *soakRounds/2 {
			settled = liveHeap()
		}
		s.runRound(round)
		require.False(s.t, s.t.Failed(), "in round %d", round)
	}
	grown := liveHeap() - settled
	statements := statementsOf(s.rig)
	require.NoError(s.t, s.m.Close())
	require.NoError(s.t, s.store.close())

	s.t.Logf("the heap grew by %d bytes in the second half; seen: %v", grown, s.seen)
	assert.Less(s.t, grown, int64(2<<20))
	assert.EqualValues(s.t, s.sent.Load(), s.observed)
	for label := range strings.FieldsSeq(soakLabels + " " + s.store.labels) {
		assert.Positive(s.t, s.seen[label], label)
	}
	assert.EventuallyWithT(s.t, func(t *assert.CollectT) { assert.Empty(t, ourGoroutines()) }, 10*time.Second, 10*time.Millisecond)
	return statements
}

// runRound is one day's traffic.
func (s *soak) runRound(round int) {
	s.clock.Step(24*time.Hour - s.clock.Now().Sub(s.clock.Now().Truncate(24*time.Hour)))
	clear(s.tokens)
	failures := s.m.Health().StoreFailures
	require.NoError(s.t, s.m.Reload(s.policy(round, fixedSlots, nil)))

	var wg sync.WaitGroup
	for worker := range soakWorkers {
		wg.Go(func() { s.work(round, worker) })
	}
	if round%3 == 0 {
		s.dawdle(&wg, round)
	}
	wg.Wait()
	for _, check := range s.kept {
		check()
	}
	s.kept = nil
	s.assertIdle()

	s.awaitStore()
	require.NoError(s.t, s.m.Reload(s.policy(round, fixedSlots, nil)))
	s.assertBills()
	// What was on its way to a store that failed may be held until its lease ends.
	if s.m.Health().StoreFailures == failures {
		s.assertNothingIsHeld()
	}
}

// work sends one worker's requests. Three of the workers also make trouble.
func (s *soak) work(round, worker int) {
	rng := rand.New(rand.NewPCG(uint64(round), uint64(worker)))
	isFaulty := round%2 == 1
	for i := range soakPerWorker {
		switch {
		case worker == 0 && i == 50:
			assert.NoError(s.t, s.m.Reload(s.policy(round, middleware.AutoInFlight, nil)))
			s.note("auto", s.m.Load().Auto)
		case worker == 0 && i == 100:
			assert.NoError(s.t, s.m.Reload(s.policy(round, fixedSlots, rng)))
		case worker == 1 && i == 40 && isFaulty:
			s.store.fail(round)
		case worker == 1 && i == 50:
			s.store.mend()
		case worker == 2 && i%10 == 0:
			s.operate(rng)
		case worker == 2 && i == 61:
			w := httptest.NewRecorder()
			s.page.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
			assert.Equal(s.t, 200, w.Code)
			_, err := s.metrics.Gather()
			assert.NoError(s.t, err)
		}
		s.send(s.traffic(rng), fmt.Sprint(round, "-", worker, "-", i), mannerOf(rng))
		s.clock.Step(20 * time.Millisecond)
	}
}

// dawdle adds callers who are slow enough to lose their slots. They are few, so one that is shed
// comes back.
func (s *soak) dawdle(wg *sync.WaitGroup, round int) {
	for i, m := range []manner{{slowUpload: true}, {slowUpload: true, cutUpload: true}, {slowDownload: true}} {
		m.act = actPlainly
		wg.Go(func() {
			for try := range 50 {
				r := s.users.withToken(posted("/upload", nth("198.19", i), "text/plain", "a long file"), soakCallers-1-i)
				if refused := s.send(r, fmt.Sprint(round, "-slow-", i, "-", try), m); !refused {
					return
				}
			}
		})
	}
}

// awaitStore waits until the store answers again. Asking for statements also sends it what it has
// missed, which would otherwise be billed to the next day.
func (s *soak) awaitStore() {
	require.Eventually(s.t, func() bool {
		_, err := s.m.Statements(s.t.Context())
		return err == nil && !s.m.Health().Degraded
	}, 30*time.Second, 10*time.Millisecond)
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
// or Redis client of its, has running.
func ourGoroutines() (stacks []string) {
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2)
	for stack := range strings.SplitSeq(dump.String(), "\n\n") {
		ours := strings.Contains(stack, "botbudget/botbudget/") && !strings.Contains(stack, "_test.") && !strings.Contains(stack, "/testenv") && !strings.Contains(stack, "_testmain")
		if ours || strings.Contains(stack, "persistConn") || strings.Contains(stack, "rueidis") {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}
