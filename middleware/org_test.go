package middleware_test

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

func teamPolicy(store limiter.Store) middleware.Config {
	return middleware.Config{
		Store: store, StoreTimeout: 20 * time.Second,
		Account: func(r *http.Request) (middleware.Account, error) {
			return middleware.Account{ID: "of " + r.Header.Get("Org"), Org: r.Header.Get("Org")}, nil
		},
		Guards: []middleware.Guard{{Name: "team", Limits: []middleware.Limit{
			{Name: "pool", Quota: 3, Window: 300 * 24 * time.Hour, By: []string{"org"}},
		}}},
	}
}

func member(org string) func(int) *http.Request {
	return func(int) *http.Request { return request(http.MethodGet, "/", client, "Org", org) }
}

func TestOrgsAreExact(t *testing.T) {
	operatedStores(t, func(t *testing.T, store limiter.Store) {
		g := newRig(t, teamPolicy(store), nil)
		replica := g
		if store != nil {
			replica = newRig(t, teamPolicy(store), nil)
		}
		for _, orgs := range [][2]string{{"org_aB3x", "org_Ab3X"}, {"Straße", "strasse"}, {"acme", "acme "}, {"Bolt", "bolt"}} {
			first, second := g.named("org:"+orgs[0]), g.named("org:"+strconv.Quote(orgs[1]))
			assert.Equal(t, 2, g.served(2, member(orgs[0])), orgs)
			assert.Equal(t, 3, replica.served(5, member(orgs[1])), orgs)
			assert.Equal(t, 1, replica.served(5, member(orgs[0])), orgs)

			require.NoError(t, g.m.Reset(t.Context(), second))
			assert.EqualValues(t, 0, g.usageOf(first.Caller)["pool"].Remaining, orgs)
			assert.EqualValues(t, 3, g.usageOf("org:" + strconv.Quote(orgs[1]))["pool"].Remaining, orgs)

			for _, blocked := range []identity.Identity{second, first} {
				require.NoError(t, g.m.Block(t.Context(), blocked, time.Hour))
				for _, org := range orgs {
					assert.Equal(t, org == blocked.Org, g.do(member(org)(0)).Reason == middleware.ReasonBlocked, org)
					usage, err := g.m.Usage(t.Context(), g.named("org:"+strconv.Quote(org)))
					require.NoError(t, err)
					assert.Equal(t, org == blocked.Org, usage.BlockedFor > 0, org)
				}
				listed, err := g.m.Blocks(t.Context())
				require.NoError(t, err)
				require.Len(t, listed, 1)
				require.Equal(t, blocked, g.named(listed[0].Caller))
				require.NoError(t, g.m.Unblock(t.Context(), blocked))
			}
		}
	})
}

func TestByFuncKeepsTheCallersOwnIDsExact(t *testing.T) {
	cfg := teamPolicy(nil)
	limit := &cfg.Guards[0].Limits[0]
	limit.By, limit.ByFunc = nil, func(_ *http.Request, id identity.Identity) string { return id.Subject }
	g := newRig(t, cfg, nil)
	assert.Equal(t, []int{3, 3}, []int{g.served(5, member("aB")), g.served(5, member("Ab"))})
}

// A distantStore stands for one outside the process, on the requests' clock.
type distantStore struct {
	*limiter.Memory
	takes atomic.Int64
	down  atomic.Bool
}

func (s *distantStore) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	s.takes.Add(1)
	if s.down.Load() {
		return limiter.Result{}, assert.AnError
	}
	return s.Memory.Take(ctx, req)
}

func newDistantStore() *distantStore {
	return &distantStore{Memory: limiter.NewMemory(limiter.MemoryConfig{})}
}

func TestAnOrgInUseKeepsItsName(t *testing.T) {
	store := newDistantStore()
	cfg := teamPolicy(store)
	cfg.Guards[0].Limits[0].Window, cfg.Guards[0].Limits[0].Resets = 0, middleware.Month
	g := newRig(t, cfg, nil)
	g.usageOf("org:ACME") // claims nothing
	require.Equal(t, 1, g.served(1, member("Acme")))
	assert.EqualValues(t, 3, g.usageOf("org:ACME")["pool"].Remaining)

	before := store.takes.Load()
	g.served(2, member("Acme"))
	assert.EqualValues(t, 4, store.takes.Load()-before, "a hold and a settlement each")

	for day := range 1200 {
		g.clock.Step(24 * time.Hour)
		want := g.usageOf("org:acme")["pool"].Remaining
		require.EqualValues(t, want, g.served(4, member("acme")), day)
		require.Zero(t, g.usageOf("org:acme")["pool"].Remaining, day)
		require.Equal(t, want == 3, g.clock.Now().UTC().Day() == 1 || day == 0, day)
	}
}

func TestOrgsStayApartWhileTheStoreFails(t *testing.T) {
	store := newDistantStore()
	store.down.Store(true)
	g := newRig(t, teamPolicy(store), nil)
	assert.Equal(t, []int{3, 3}, []int{g.served(5, member("Acme")), g.served(5, member("acme"))})
}

func TestAFoldedBlockGoesToTheFirstSpelling(t *testing.T) {
	g := newRig(t, teamPolicy(newDistantStore()), nil)
	asStored := identity.Identity{Caller: "org:acme"}
	require.NoError(t, g.m.Block(t.Context(), asStored, time.Hour))
	assert.Equal(t, []int{0, 3}, []int{g.served(5, member("Acme")), g.served(5, member("acme"))})

	require.NoError(t, g.m.Unblock(t.Context(), g.named("org:Acme")))
	assert.Equal(t, 3, g.served(5, member("Acme")))
}
