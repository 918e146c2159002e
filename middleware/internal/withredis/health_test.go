package withredis

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/middleware"
)

// degradedOf sends one request from each of n callers.
func (p *replica) degradedOf(n int) (degraded int) {
	for i := range n {
		if p.get("/", fmt.Sprintf("10.1.%d.%d", i/256, i%256)).Degraded {
			degraded++
		}
	}
	return degraded
}

// keyOf returns the key of owner's buckets, by the layout in redisstore's overview.
func keyOf(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return "botbudget:v1:" + base64.RawURLEncoding.EncodeToString(sum[:18])
}

func TestRedisThatWasNeverReachedIsDegraded(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Kill()
	p := outageReplica(t, server.URL())
	assert.True(t, p.budget.Health().Degraded)
	server.Restart()
	assert.Eventually(t, func() bool { return !p.budget.Health().Degraded }, 30*time.Second, 10*time.Millisecond)
}

func TestLostShardDegradesOnlyItsShare(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*redistest.Server){"killed": (*redistest.Server).Kill, "frozen": (*redistest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := redistest.StartCluster(t)
			cfg := anonymousPolicy(yearly(middleware.PerCaller, 10), yearly(middleware.PerAll, 1e6))
			cfg.StoreTimeout = 200 * time.Millisecond
			p := newReplica(t, cluster.URL(), cfg)
			p.awaitRedis(t)
			require.Zero(t, p.degradedOf(600))
			lost := cluster.Nodes[1]
			if _, err := lost.Do("EXISTS", keyOf("*all:T2")); err == nil {
				lost = cluster.Nodes[2]
			}
			before := p.budget.Health().StoreFailures
			lose(lost)
			defer lost.Kill()
			degraded := p.degradedOf(600)
			t.Logf("%d of 600 degraded", degraded)
			assert.InDelta(t, 200, degraded, 40)
			health := p.budget.Health()
			assert.True(t, health.Degraded)
			assert.Less(t, health.StoreFailures-before, uint64(50), "the lost shard is skipped")
		})
	}
}

func TestSlowRepliesDegradeOnlyThemselves(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	cfg := yearlyPolicy(1000)
	cfg.StoreTimeout = 50 * time.Millisecond
	p := newReplica(t, server.URL(), cfg)
	p.awaitRedis(t)
	degraded := 0
	for range 10 {
		server.Freeze()
		degraded += p.degradedOf(1)
		server.Thaw()
		degraded += p.degradedOf(99)
	}
	t.Logf("%d of 1000 degraded", degraded)
	assert.InDelta(t, 20, degraded, 10)
}

// This test is not parallel, because it starves the whole process.
func TestBusyProcessKeepsSharedLimits(t *testing.T) {
	server := redistest.Start(t)
	cfg := anonymousPolicy(yearly(middleware.PerAll, 130))
	cfg.StoreTimeout = 50 * time.Millisecond
	p := newReplica(t, server.URL(), cfg)
	p.awaitRedis(t) // spends 30

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var done atomic.Bool
	var hogs sync.WaitGroup
	for range 6 {
		hogs.Go(func() {
			for !done.Load() {
			}
		})
	}
	served := p.crowd(100, 4)
	done.Store(true)
	hogs.Wait()
	t.Logf("%d served", served)
	assert.InDelta(t, 100, served, 10)
}
