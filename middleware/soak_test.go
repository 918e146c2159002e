package middleware_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

var soakRounds = flag.Int("soak", 12, "rounds of TestSoak, at 1,000 requests each")

// TestSoak mixes every kind of traffic with reloads and store faults. It is
// meant for the race detector.
func TestSoak(t *testing.T) {
	const workers, perWorker = 8, 125
	a, store := newAgent(t), newFaultyStore()
	store.memory = limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 500})
	cfg, _ := withCrawlers(t)
	cfg = a.reachable(cfg)
	cfg.Store, cfg.MaxCallers, cfg.Account, cfg.Signatures.CheckReplays = store, 500, apiKeys, true
	cfg.Routes = []middleware.Route{{Name: "scan", Match: []string{"/scan/"}, Cost: 5, Deny: []identity.Kind{identity.KindSEOBot}}}
	seen := map[string]int{}
	var mu sync.Mutex
	cfg.Observe = func(_ *http.Request, d middleware.Decision) {
		mu.Lock()
		defer mu.Unlock()
		for _, label := range []string{string(d.Identity.Tier), string(d.Reason), fmt.Sprint("degraded=", d.Degraded)} {
			seen[label]++
		}
	}
	g := newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		middleware.ReportCost(r.Context(), int64(len(r.URL.Path)%4))
		if r.URL.Path == "/broken" {
			_, _ = io.WriteString(w, `{"error":"broken"}`)
		}
	})
	traffic := func(rng *rand.Rand) *http.Request {
		addr, target := nth("198.18", rng.IntN(40)), []string{"/", "/scan/1", "/broken", "/app.js"}[rng.IntN(4)]
		switch rng.IntN(16) {
		case 0:
			return g.signed(a, target, addr)
		case 1:
			return g.forged(a)
		case 2, 3:
			return request("GET", target, "192.0.2."+fmt.Sprint(1+rng.IntN(3)), "User-Agent", exampleBot)
		case 4:
			return request("GET", target, "198.51.100.5", "User-Agent", gptBot)
		case 5, 6, 7:
			return request("GET", target, addr, "X-Api-Key", "key-a")
		case 8:
			return request("GET", target, addr, "User-Agent", seoBot)
		case 9, 10:
			return request("GET", target, flooder(rng.IntN(1<<20)))
		}
		return request("GET", target, addr, "User-Agent", browser)
	}

	var settled int64
	for round := range *soakRounds {
		if round == *soakRounds/2 {
			settled = liveHeap()
		}
		var wg sync.WaitGroup
		for worker := range workers {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(uint64(round), uint64(worker)))
				for i := range perWorker {
					w := httptest.NewRecorder()
					g.handler.ServeHTTP(w, traffic(rng))
					assert.Less(t, w.Code, 500)
					g.clock.Step(20 * time.Millisecond)
					switch {
					case worker == 0 && i%50 == 0:
						reloaded := g.cfg
						reloaded.Tiers = perMinute(5 + rng.Int64N(20)).Tiers
						assert.NoError(t, g.m.Reload(reloaded))
					case worker == 1 && i == 40:
						store.failWith(errors.New("down"))
					case worker == 1 && i == 80:
						store.fault.Store(nil)
					}
				}
			})
		}
		wg.Wait()
	}
	grown := liveHeap() - settled
	t.Logf("the heap grew by %d bytes in the second half", grown)
	assert.Less(t, grown, int64(2<<20))
	assert.Equal(t, *soakRounds*workers*perWorker, g.observed)
	for _, label := range []string{"account", "T0", "T1", "T2", "quota-exceeded", "retry-budget-exceeded", "kind-denied", "degraded=true"} {
		assert.Positive(t, seen[label], label)
	}

	require.NoError(t, g.m.Close())
	assert.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, ourGoroutines()) }, 10*time.Second, 10*time.Millisecond)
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
