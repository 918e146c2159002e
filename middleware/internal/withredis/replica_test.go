// Package withredis tests the middleware on real Redis servers. It has only tests.
package withredis

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/storeclock"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/redisstore"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

const (
	replicaOrigin = "https://api.example.com"
	alice         = "203.0.113.7"
	bob           = "203.0.113.8"
)

// A replica is one instance of a service: the middleware with a store of its
// own, around a handler that reports the cost named in the query.
type replica struct {
	store     *redisstore.Store
	budget    *middleware.Middleware
	handler   http.Handler
	log       testenv.Log
	decisions sync.Map
	probes    int
}

func newReplica(t *testing.T, url string, cfg middleware.Config) *replica {
	t.Helper()
	return newReplicaWith(t, url, redisstore.Config{}, cfg)
}

func newReplicaWith(t *testing.T, url string, storeCfg redisstore.Config, cfg middleware.Config) *replica {
	t.Helper()
	p := new(replica)
	var err error
	storeCfg.Logger = p.log.Logger()
	p.store, err = redisstore.Open(url, storeCfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.store.Close()) })

	cfg.Mode, cfg.Origins, cfg.Logger = middleware.Enforce, []string{replicaOrigin}, p.log.Logger()
	cfg.Crawlers.Disabled, cfg.Signatures.PinnedOnly = true, true
	cfg.Store, cfg.StoreTimeout = p.store, cmp.Or(cfg.StoreTimeout, 20*time.Second)
	cfg.Observe = func(r *http.Request, d middleware.Decision) { p.decisions.Store(r.RemoteAddr, d) }
	p.budget, err = middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.budget.Close()) })
	p.handler = p.budget.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if cost, err := strconv.ParseInt(r.URL.Query().Get("cost"), 10, 64); err == nil {
			middleware.ReportCost(r.Context(), cost)
		}
	}))
	return p
}

// openTrusting returns a store that follows the middleware's clock.
func openTrusting(t *testing.T, url string) *redisstore.Store {
	t.Helper()
	store, err := redisstore.Open(url, redisstore.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	storeclock.TrustNow(store)
	return store
}

// A verdict is what the caller got, with the last decision about its address.
type verdict struct {
	*httptest.ResponseRecorder
	middleware.Decision
}

func (p *replica) serve(r *http.Request, addr string) verdict {
	r.RemoteAddr = addr + ":4000"
	w := httptest.NewRecorder()
	p.handler.ServeHTTP(w, r)
	d, _ := p.decisions.Load(r.RemoteAddr)
	decision, _ := d.(middleware.Decision)
	return verdict{w, decision}
}

func (p *replica) get(target, addr string) verdict {
	return p.serve(httptest.NewRequest(http.MethodGet, target, nil), addr)
}

// admitted sends n requests from addr to the replicas in turn.
func admitted(n int, addr string, replicas ...*replica) (served int) {
	for i := range n {
		if replicas[i%len(replicas)].get("/", addr).Code == http.StatusOK {
			served++
		}
	}
	return served
}

// yearly is a limit that refills too slowly for a test to notice.
func yearly(per middleware.Per, quota int64) middleware.Limit {
	return middleware.Limit{Name: "year-" + string(per), Per: per, Quota: quota, Window: limiter.MaxWindow}
}

func anonymousPolicy(limits ...middleware.Limit) middleware.Config {
	return middleware.Config{Tiers: map[identity.Tier]middleware.Tier{identity.TierAnonymous: {Limits: limits}}}
}

func yearlyPolicy(quota int64) middleware.Config {
	return anonymousPolicy(yearly(middleware.PerCaller, quota))
}

func TestReplicasShareBudgetsOnOneServer(t *testing.T) {
	t.Parallel()
	checkSharedBudgets(t, redistest.Start(t).URL())
}

func TestReplicasShareBudgetsOnACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	checkSharedBudgets(t, cluster.URL())
	for _, node := range cluster.Nodes {
		assert.NotEqual(t, "0", node.Must("DBSIZE"), "owners spread over every shard")
		assert.NotContains(t, node.Must("INFO", "errorstats"), "CROSSSLOT")
	}
}

// checkSharedBudgets gives each check callers of its own.
func checkSharedBudgets(t *testing.T, url string) {
	pair := func(t *testing.T, cfg middleware.Config) (a, b *replica) {
		return newReplica(t, url, cfg), newReplica(t, url, cfg)
	}

	t.Run("four replicas admit exactly the quota", func(t *testing.T) {
		var served atomic.Int64
		var callers sync.WaitGroup
		for range 4 {
			p := newReplica(t, url, yearlyPolicy(1000))
			for range 8 {
				callers.Go(func() { served.Add(int64(admitted(50, "192.0.2.1", p))) })
			}
		}
		callers.Wait()
		assert.EqualValues(t, 1000, served.Load())
	})

	t.Run("caller and network limits", func(t *testing.T) {
		cfg := anonymousPolicy(yearly(middleware.PerCaller, 2), yearly(middleware.PerNetwork, 100))
		cfg.Networks.Lookup = func(netip.Addr) string { return "hosting" }
		a, b := pair(t, cfg)
		for i := range 50 {
			require.Equal(t, 2, admitted(3, fmt.Sprint("198.51.100.", i), a, b), "a refusal costs the network nothing")
		}
		got := a.get("/", "198.51.100.200")
		assert.Equal(t, http.StatusTooManyRequests, got.Code)
		assert.Equal(t, middleware.PerNetwork, got.Per)
		assert.Equal(t, 2, admitted(3, "198.51.100.200", newReplica(t, url, yearlyPolicy(2))), "nor the caller")
	})

	t.Run("block", func(t *testing.T) {
		limit := middleware.Limit{Name: "hour", Quota: 2, Window: time.Hour, Block: 24 * time.Hour}
		a, b := pair(t, anonymousPolicy(limit))
		require.Equal(t, 2, admitted(3, "192.0.2.2", a))
		first, second := a.get("/", "192.0.2.2"), b.get("/", "192.0.2.2")
		assert.Equal(t, http.StatusTooManyRequests, second.Code)
		assert.Greater(t, second.Wait, 23*time.Hour)
		assert.Less(t, second.Wait, first.Wait, "asking does not extend a block")
	})

	t.Run("debt and refund", func(t *testing.T) {
		a, b := pair(t, anonymousPolicy(middleware.Limit{Name: "slow", Quota: 10, Window: 10 * time.Hour}))
		require.Equal(t, http.StatusOK, a.get("/?cost=15", "192.0.2.3").Code)
		got := b.get("/", "192.0.2.3")
		assert.Equal(t, http.StatusTooManyRequests, got.Code)
		assert.InDelta(t, 6, got.Wait.Hours(), 0.1, "five tokens owed and one asked for")

		require.Equal(t, http.StatusOK, a.get("/?cost=0", "192.0.2.4").Code)
		assert.Equal(t, 10, admitted(11, "192.0.2.4", b))
	})

	t.Run("retry floor", func(t *testing.T) {
		a, b := pair(t, yearlyPolicy(1000))
		served := 0
		for i := range 20 {
			r := httptest.NewRequest(http.MethodGet, "/", nil)
			r.Header.Set("X-Stainless-Retry-Count", "1")
			if []*replica{a, b}[i%2].serve(r, "192.0.2.5").Code == http.StatusOK {
				served++
			}
		}
		assert.Equal(t, 10, served)
		assert.Equal(t, 2, admitted(2, "192.0.2.5", a, b), "first attempts go on")
	})

	t.Run("nonce", func(t *testing.T) {
		const agent = "https://agent.example"
		key, err := signature.GenerateKey()
		require.NoError(t, err)
		signer, err := signature.NewSigner(signature.SignerConfig{Key: key, Agent: agent})
		require.NoError(t, err)
		a, b := pair(t, middleware.Config{Signatures: middleware.Signatures{
			CheckReplays: true,
			Operators:    []identity.Operator{{URL: agent, Keys: []*signature.Key{key.Public()}}},
		}})
		for range 2 {
			r := httptest.NewRequest(http.MethodGet, replicaOrigin+"/", nil)
			require.NoError(t, signer.Sign(r, time.Now()))
			require.Equal(t, identity.TierSigned, a.serve(r, "192.0.2.6").Identity.Tier)
			again := b.serve(r, "192.0.2.6")
			assert.Equal(t, identity.TierAnonymous, again.Identity.Tier)
			assert.Equal(t, signature.ReasonReplayed, again.Identity.Signature.Reason)
		}
	})
}

func TestCorruptKeyLeavesOtherCallersShared(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for name, spoil := range map[string]func(key string){
		"a list":  func(key string) { server.Must("RPUSH", key, "x") },
		"garbage": func(key string) { server.Must("SET", key, "\xff garbage") },
	} {
		server.Must("FLUSHALL")
		a, b := newReplica(t, server.URL(), yearlyPolicy(3)), newReplica(t, server.URL(), yearlyPolicy(3))
		require.False(t, a.get("/", alice).Degraded)
		for key := range strings.SplitSeq(server.Must("KEYS", "*"), "\n") {
			server.Must("DEL", key)
			spoil(key)
		}

		got := a.get("/", alice)
		assert.Equal(t, http.StatusOK, got.Code, name)
		assert.True(t, got.Degraded, name)
		assert.Equal(t, 2, admitted(5, alice, a), "%s: local limits hold its owner", name)
		assert.Equal(t, 3, admitted(6, bob, a, b), name)
		assert.Equal(t, 1, a.log.Count("cannot read one owner's budget"), name)
		assert.Zero(t, a.log.Count(outageBegins), name)
	}
}

func TestReplicasShareBudgetsOverTLS(t *testing.T) {
	t.Parallel()
	server := redistest.StartTLS(t, "--requirepass", "hunter2")
	url := "rediss://:hunter2@" + server.TLSAddr
	trusting := redisstore.Config{TLS: server.ClientConfig()}
	a, b := newReplicaWith(t, url, trusting, yearlyPolicy(3)), newReplicaWith(t, url, trusting, yearlyPolicy(3))
	assert.Equal(t, 3, admitted(6, alice, a, b))

	for cause, p := range map[string]*replica{
		"certificate": newReplica(t, url, yearlyPolicy(3)),
		"WRONGPASS":   newReplicaWith(t, "rediss://:hunter3@"+server.TLSAddr, trusting, yearlyPolicy(3)),
	} {
		got := p.get("/", alice)
		assert.Equal(t, http.StatusOK, got.Code, cause)
		assert.True(t, got.Degraded, cause)
		assert.Contains(t, p.log.String(), cause)
		assert.NotContains(t, p.log.String(), "hunter")
	}
}
