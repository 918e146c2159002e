package withredis

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

func TestPoliciesHoldOnEveryStore(t *testing.T) {
	t.Parallel()
	server, cluster := redistest.Start(t), redistest.StartCluster(t)
	onRedis := func(url string, nodes ...*redistest.Server) func(*testing.T) limiter.Store {
		return func(t *testing.T) limiter.Store {
			for _, node := range nodes {
				node.Must("FLUSHALL")
			}
			return openTrusting(t, url)
		}
	}
	for kind, open := range map[string]func(*testing.T) limiter.Store{
		"memory":  func(*testing.T) limiter.Store { return limiter.NewMemory(limiter.MemoryConfig{}) },
		"file":    func(t *testing.T) limiter.Store { return openFile(t, filepath.Join(t.TempDir(), "state.db")) },
		"server":  onRedis(server.URL(), server),
		"cluster": onRedis(cluster.URL(), cluster.Nodes...),
	} {
		for name, check := range policyChecks {
			t.Run(kind+"/"+name, func(t *testing.T) { check(t, &fleet{t: t, store: open(t)}) })
		}
	}
}

// A fleet is two replicas on one store and one stepped clock, which take requests
// in turn. The header "Key: ID ORG" signs in, and the account "big" has more a day.
type fleet struct {
	t        *testing.T
	store    limiter.Store
	clock    testenv.Clock
	replicas []*middleware.Middleware
	turn     atomic.Int64
	during   func() // runs in the handler
}

// load starts the replicas, or reloads them.
func (f *fleet) load(policy string) {
	path := filepath.Join(f.t.TempDir(), "policy.yaml")
	require.NoError(f.t, os.WriteFile(path, []byte("mode: enforce\norigins: ["+replicaOrigin+"]\n"+policy), 0o600))
	cfg, err := configfile.Load(path)
	require.NoError(f.t, err)
	cfg.Store, cfg.StoreTimeout, cfg.Now, cfg.Crawlers.Disabled = f.store, 20*time.Second, f.clock.Now, true
	cfg.Observe = func(_ *http.Request, d middleware.Decision) { assert.False(f.t, d.Degraded) }
	cfg.Account = func(r *http.Request) (a middleware.Account, _ error) {
		if a.ID, a.Org, _ = strings.Cut(r.Header.Get("Key"), " "); a.ID == "big" {
			a.Quotas = identity.NewQuotas(map[string]int64{"day": 50})
		}
		return a, nil
	}
	for _, m := range f.replicas {
		require.NoError(f.t, m.Reload(cfg))
	}
	for len(f.replicas) < 2 {
		m, err := middleware.New(cfg)
		require.NoError(f.t, err)
		f.t.Cleanup(func() { assert.NoError(f.t, m.Close()) })
		f.replicas = append(f.replicas, m)
	}
}

// send sends n requests, eight at a time, and counts those that reach the handler.
func (f *fleet) send(n int, target, addr string, headers ...string) int {
	return f.sendEach(n, func(int) (string, string) { return target, addr }, headers...)
}

func (f *fleet) sendEach(n int, nth func(int) (target, addr string), headers ...string) int {
	var served atomic.Int64
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if served.Add(1); f.during != nil {
			f.during()
		}
		if r.FormValue("password") == "wrong" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	var senders sync.WaitGroup
	for first := range 8 {
		senders.Go(func() {
			for i := first; i < n; i += 8 {
				target, addr := nth(i)
				r := httptest.NewRequest(http.MethodGet, target, nil)
				r.RemoteAddr = addr + ":4000"
				for h := 0; h < len(headers); h += 2 {
					r.Header.Set(headers[h], headers[h+1])
				}
				f.replicas[f.turn.Add(1)%2].Handler(handler).ServeHTTP(httptest.NewRecorder(), r)
			}
		})
	}
	senders.Wait()
	return int(served.Load())
}

func (f *fleet) as(key string, n int, target string) int { return f.send(n, target, alice, "Key", key) }

func (f *fleet) stepTo(month time.Month, day int, offset time.Duration) {
	f.clock.Step(time.Date(2026, month, day, 0, 0, 0, 0, time.UTC).Add(offset).Sub(f.clock.Now()))
}

func manyGuards(n int) (policy string) {
	for i := range n {
		policy += fmt.Sprintf("\n  - {name: g%d, limits: [{name: n, quota: 10, resets: day}]}", i)
	}
	return policy
}
