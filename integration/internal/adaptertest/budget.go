package adaptertest

import (
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

// A Budget is a middleware with a stopped clock, which keeps its decisions.
type Budget struct {
	*middleware.Middleware
	Clock testenv.Clock

	t         *testing.T
	decisions chan middleware.Decision
}

// NewBudget enforces a quota of cost per hour on anonymous callers, after any
// changes to the Config. The test fails if it ends with a decision unread, which
// is how a request that is settled twice shows.
func NewBudget(t *testing.T, quota int64, changes ...func(*middleware.Config)) *Budget {
	t.Helper()
	b := &Budget{t: t, decisions: make(chan middleware.Decision, 1024)}
	cfg := middleware.Config{
		Mode: middleware.Enforce,
		Tiers: map[identity.Tier]middleware.Tier{
			identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "hour", Quota: quota, Window: time.Hour}}},
		},
		Crawlers: middleware.Crawlers{Disabled: true},
		DNS:      testenv.NewDNS(t).Resolver(),
		Now:      b.Clock.Now,
		Logger:   slog.New(slog.DiscardHandler),
		Observe:  func(_ *http.Request, d middleware.Decision) { b.decisions <- d },
	}
	for _, change := range changes {
		change(&cfg)
	}
	var err error
	b.Middleware, err = middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, b.Close())
		assert.Zero(t, len(b.decisions), "more decisions than requests")
	})
	return b
}

// FailingAccounts is a change after which no account can be looked up.
func FailingAccounts(cfg *middleware.Config) {
	cfg.Account = func(*http.Request) (middleware.Account, error) { return middleware.Account{}, errors.New("down") }
}

// Decision waits for the next decision, which may come after the caller's reply.
func (b *Budget) Decision() middleware.Decision {
	b.t.Helper()
	select {
	case d := <-b.decisions:
		return d
	case <-time.After(30 * time.Second):
		require.FailNow(b.t, "the request was never settled")
		return middleware.Decision{}
	}
}
