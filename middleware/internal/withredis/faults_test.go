package withredis

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/middleware"
)

const (
	outageBegins = "the store failed"
	outageEnds   = "the store answers again"

	// outageTimeout is the StoreTimeout of tests that wait it out.
	outageTimeout = time.Second
	outageQuota   = 20
)

func outageReplica(t *testing.T, url string) *replica {
	t.Helper()
	cfg := yearlyPolicy(outageQuota)
	cfg.StoreTimeout = outageTimeout
	return newReplica(t, url, cfg)
}

// awaitRedis sends requests, each from a new caller, until Redis has decided
// enough in a row to have used every connection and shard. All must be served.
func (p *replica) awaitRedis(t *testing.T) {
	t.Helper()
	deadline := time.Now().Add(45 * time.Second)
	for streak := 0; streak < 30; {
		require.True(t, time.Now().Before(deadline), "Redis is still not in use:\n%s", &p.log)
		p.probes++
		got := p.get("/", fmt.Sprintf("10.0.%d.%d", p.probes/256, p.probes%256))
		require.Equal(t, http.StatusOK, got.Code)
		streak++
		if got.Degraded {
			streak = 0
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// checkOutage spends a new caller's whole budget at once while Redis is away.
func (p *replica) checkOutage(t *testing.T, addr string) {
	t.Helper()
	var callers sync.WaitGroup
	for range outageQuota {
		callers.Go(func() {
			got := p.get("/", addr)
			assert.Equal(t, http.StatusOK, got.Code)
			assert.True(t, got.Degraded)
			assert.Empty(t, got.Header().Get("RateLimit"))
		})
	}
	callers.Wait()
	assert.Equal(t, http.StatusTooManyRequests, p.get("/", addr).Code, "local limits hold")
}

func TestOutageIsRiddenOut(t *testing.T) {
	t.Parallel()
	type step = func(*redistest.Server)
	for name, tc := range map[string]struct {
		atStart    bool
		begin, end step
	}{
		"killed":          {false, (*redistest.Server).Kill, (*redistest.Server).Restart},
		"frozen":          {false, (*redistest.Server).Freeze, (*redistest.Server).Thaw},
		"down at start":   {true, (*redistest.Server).Kill, (*redistest.Server).Restart},
		"frozen at start": {true, (*redistest.Server).Freeze, (*redistest.Server).Thaw},
		"out of memory": {
			false,
			func(s *redistest.Server) { s.Must("CONFIG", "SET", "maxmemory", "1") },
			func(s *redistest.Server) { s.Must("CONFIG", "SET", "maxmemory", "0") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			if tc.atStart {
				tc.begin(server)
			}
			p := outageReplica(t, server.URL())
			if !tc.atStart {
				p.awaitRedis(t)
				tc.begin(server)
			}
			before := p.log.Count(outageBegins)
			p.checkOutage(t, alice)
			assert.Equal(t, before+1, p.log.Count(outageBegins))

			tc.end(server)
			p.awaitRedis(t)
			assert.Equal(t, p.log.Count(outageBegins), p.log.Count(outageEnds))
			assert.Equal(t, outageQuota, admitted(2*outageQuota, bob, p, outageReplica(t, server.URL())))
		})
	}
}

// Had the request waited for the connection to time out, the log would give that
// as the cause.
func TestSilentRedisIsLeftAtTheStoreTimeout(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	cfg := yearlyPolicy(outageQuota)
	cfg.StoreTimeout = 50 * time.Millisecond
	p := newReplica(t, server.URL(), cfg)
	p.awaitRedis(t)
	const cause = "no answer from Redis: context deadline exceeded"
	before := p.log.Count(cause)
	server.Freeze()
	require.True(t, p.get("/", alice).Degraded)
	assert.Equal(t, before+1, p.log.Count(cause), "%s", &p.log)
	server.Thaw()
}

func TestRestartBetweenRequestsRefusesNobody(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := outageReplica(t, server.URL())
	p.awaitRedis(t)
	server.Restart()
	p.awaitRedis(t)
	assert.NotEqual(t, "0", server.Must("DBSIZE"))
}

func TestForgottenScriptsGoUnnoticed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := newReplica(t, server.URL(), yearlyPolicy(5))
	served := 0
	for range 8 {
		served += admitted(1, alice, p)
		server.Must("SCRIPT", "FLUSH")
	}
	assert.Equal(t, 5, served)
	assert.Zero(t, p.log.Count(outageBegins))
}

func TestTimedOutChargeIsAppliedAtMostOnce(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	p := outageReplica(t, server.URL())
	p.awaitRedis(t)
	server.Freeze()
	require.True(t, p.get("/", alice).Degraded)
	server.Thaw()
	p.awaitRedis(t)
	left := admitted(outageQuota, alice, newReplica(t, server.URL(), yearlyPolicy(outageQuota)))
	assert.GreaterOrEqual(t, left, outageQuota-1)
}

func TestClusterNodeComesBack(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	p := outageReplica(t, cluster.URL())
	p.awaitRedis(t)
	cluster.Nodes[1].Kill()
	for i := range 50 {
		require.Equal(t, http.StatusOK, p.get("/", fmt.Sprint("192.0.2.", i)).Code)
	}
	require.Positive(t, p.log.Count(outageBegins))
	cluster.Nodes[1].Restart()
	p.awaitRedis(t)
	assert.NotEqual(t, "0", cluster.Nodes[1].Must("DBSIZE"))
}

func TestSentinelFailoverKeepsBudgets(t *testing.T) {
	t.Parallel()
	group := redistest.StartFailover(t)
	p := outageReplica(t, group.Sentinel.URL()+"?sentinel_master="+redistest.MasterSet)
	p.awaitRedis(t)
	require.Equal(t, outageQuota, admitted(outageQuota, alice, p))
	group.Master.Must("SET", "copied", "yes")
	group.Replica.Await("yes", "GET", "copied")

	group.Master.Kill()
	p.awaitRedis(t)
	assert.Contains(t, group.Replica.Must("INFO", "replication"), "role:master")
	got := p.get("/", alice)
	assert.False(t, got.Degraded)
	assert.Equal(t, middleware.ReasonQuota, got.Reason)
}

// storeGoroutines returns the stacks that are in the store or its client, by id.
func storeGoroutines() map[string]string {
	buf := make([]byte, 8<<20)
	stacks := map[string]string{}
	for stack := range strings.SplitSeq(string(buf[:runtime.Stack(buf, true)]), "\n\n") {
		if strings.Contains(stack, "/rueidis") || strings.Contains(stack, "/redisstore.") {
			stacks[strings.Fields(stack)[1]] = stack
		}
	}
	return stacks
}

// This test is not parallel, because it looks at every goroutine.
func TestCloseDuringAnOutageLeavesNoGoroutine(t *testing.T) {
	before := storeGoroutines()
	killed, frozen := redistest.Start(t), redistest.Start(t)
	replicas := []*replica{outageReplica(t, killed.URL()), outageReplica(t, frozen.URL())}
	for _, p := range replicas {
		p.awaitRedis(t)
	}
	killed.Kill()
	frozen.Freeze()
	replicas = append(replicas, outageReplica(t, killed.URL()), outageReplica(t, frozen.URL()))
	started := func() (stacks []string) {
		for id, stack := range storeGoroutines() {
			if before[id] == "" {
				stacks = append(stacks, stack)
			}
		}
		return stacks
	}
	require.NotEmpty(t, started())

	var closing sync.WaitGroup
	for _, p := range replicas {
		closing.Go(func() {
			p.checkOutage(t, alice)
			assert.NoError(t, p.budget.Close())
			assert.NoError(t, p.store.Close())
		})
	}
	closing.Wait()
	assert.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, started()) }, 20*time.Second, 50*time.Millisecond)
}
