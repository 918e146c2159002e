package middleware_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/filestore"
	"github.com/botbudget/botbudget/middleware"
)

func autoPasses(t *testing.T, store limiter.Store) *rig {
	return newRig(t, middleware.Config{Store: store, VisitorSecrets: []string{middleware.AutoSecret}}, serveHTML)
}

func (g *rig) issue() string { return passIn(g.do(navigation("/", client, "")).Header()) }

func (g *rig) honours(pass string) bool {
	g.clock.Step(time.Minute)
	return g.do(navigation("/", client, pass)).Identity.Tier == identity.TierVisitor
}

func TestAGeneratedSecretOutlastsARestartAndAReload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	store, err := filestore.Open(path)
	require.NoError(t, err)
	before := autoPasses(t, store)
	pass := before.issue()
	require.NoError(t, before.m.Reload(before.cfg))
	assert.True(t, before.honours(pass))
	require.NoError(t, errors.Join(before.m.Close(), store.Close()))

	store, err = filestore.Open(path)
	require.NoError(t, err)
	defer store.Close()
	assert.True(t, autoPasses(t, store).honours(pass))
	assert.False(t, autoPasses(t, nil).honours(pass))
}

// A flakySecrets loses its secrets when its Memory is replaced, and is away while that is nil.
type flakySecrets struct {
	limiter.Store
	secrets atomic.Pointer[limiter.Memory]
}

func (s *flakySecrets) Secret(ctx context.Context, name string, fresh []byte) ([]byte, error) {
	if memory := s.secrets.Load(); memory != nil {
		return memory.Secret(ctx, name, fresh)
	}
	return nil, errors.New("away")
}

func TestReplicasAgreeOnASecretOnceTheStoreIsBackAndPutItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &flakySecrets{Store: limiter.NewMemory(limiter.MemoryConfig{})}
		a, b := autoPasses(t, store), autoPasses(t, store)
		ofA, ofB := a.issue(), b.issue()
		require.False(t, b.honours(ofA))

		store.secrets.Store(limiter.NewMemory(limiter.MemoryConfig{}))
		time.Sleep(6 * time.Second)
		assert.True(t, a.honours(ofA) && b.honours(ofB), "each keeps what it issued")
		shared := a.issue()
		assert.True(t, b.honours(shared))
		a.clock.Step(time.Hour)
		assert.True(t, a.honours(b.issue()))

		store.secrets.Store(limiter.NewMemory(limiter.MemoryConfig{}))
		time.Sleep(6 * time.Second)
		late := autoPasses(t, store)
		late.clock.Step(time.Hour)
		assert.True(t, late.honours(shared))
	})
}

func TestAStoreThatKeepsNoSecretIsAFault(t *testing.T) {
	plain := struct{ limiter.Store }{limiter.NewMemory(limiter.MemoryConfig{})}
	cfg := middleware.Config{Mode: middleware.Enforce, Store: plain, VisitorSecrets: []string{middleware.AutoSecret}}
	assert.ErrorContains(t, cfg.Validate(), "limiter.SecretStore")
}
