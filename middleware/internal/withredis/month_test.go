package withredis

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/model"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/filestore"
	"github.com/botbudget/botbudget/middleware"
)

func openFile(t *testing.T, path string) *filestore.Store {
	t.Helper()
	store, err := filestore.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

type closingStore interface {
	limiter.Store
	Close() error
}

// A vendor sells a model by the month, from some processes on one stepped clock.
type vendor struct {
	t       *testing.T
	clock   testenv.Clock
	open    func() closingStore
	stores  []closingStore
	budgets []*middleware.Middleware
	// tally is the handler's own, by "ACCOUNT LIMIT".
	tally map[string]int64

	mu     sync.Mutex
	events []string
}

const monthsCalls, monthsTokens = 400, 30_000

func newVendor(t *testing.T, processes int, open func() closingStore) *vendor {
	v := &vendor{t: t, open: open, tally: map[string]int64{}}
	v.stores, v.budgets = make([]closingStore, processes), make([]*middleware.Middleware, processes)
	for i := range processes {
		v.start(i)
	}
	t.Cleanup(v.stopAll)
	return v
}

func (v *vendor) start(i int) {
	marks := []float64{0.8, 1}
	v.stores[i] = v.open()
	m, err := middleware.New(middleware.Config{
		Mode: middleware.Enforce, Store: v.stores[i], StoreTimeout: 100 * time.Millisecond,
		Now: v.clock.Now, Logger: slog.New(slog.DiscardHandler), Crawlers: middleware.Crawlers{Disabled: true},
		Account: func(r *http.Request) (middleware.Account, error) {
			return middleware.Account{ID: r.Header.Get("Key")}, nil
		},
		Routes: []middleware.Route{{Name: "chat", Match: []string{"/v1/"}, LLM: true, IgnoreRetries: true}},
		Tiers: map[identity.Tier]middleware.Tier{identity.TierAccount: {Limits: []middleware.Limit{
			{Name: "calls", Quota: monthsCalls, Resets: middleware.Month, NotifyAt: marks},
			{Name: "tokens", Quota: monthsTokens, Resets: middleware.Month, Unit: middleware.UnitTokens, NotifyAt: marks},
		}}},
		Notify: func(_ context.Context, e middleware.Event) error {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.events = append(v.events, fmt.Sprint(e.Quota.ID, " ", e.Quota.Limit, " ", e.Quota.Mark))
			return nil
		},
	})
	require.NoError(v.t, err)
	v.budgets[i] = m
}

func (v *vendor) stop(i int) {
	require.NoError(v.t, v.budgets[i].Close())
	require.NoError(v.t, v.stores[i].Close())
}

func (v *vendor) stopAll() {
	for i := range v.budgets {
		v.stop(i)
	}
}

// A call is streamed unless it is plain. One that is cut ends half way.
type call struct {
	account, kind string
	words         int
}

// prompt is as long as its estimate needs to be true, so that a cut stream is counted exactly.
var prompt = strings.Repeat(model.Word, model.Input)

func (v *vendor) serve(process int, c call) (served bool) {
	ctx, hangUp := context.WithCancel(v.t.Context())
	defer hangUp()
	body := fmt.Sprintf(`{"prompt":%q,"max_tokens":32000,"stream":%t}`, prompt, c.kind != "plain")
	path := "/v1/chat/completions"
	if c.kind == "anthropic" {
		path = "/v1/messages"
	}
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Key", c.account)
	v.budgets[process].Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		served = true
		if c.kind == "down" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		written := c.words
		model.Server{Words: c.words, BeforeWord: func(_ *http.Request, n int) bool {
			if c.kind == "cut" && n > c.words/2 {
				written = n
				hangUp()
			}
			return r.Context().Err() == nil
		}}.ServeHTTP(w, r)
		v.tally[c.account+" calls"]++
		v.tally[c.account+" tokens"] += int64(model.Input + written)
	})).ServeHTTP(httptest.NewRecorder(), r)
	return served
}

// sellForAMonth calls outage with some calls to make during it.
func (v *vendor) sellForAMonth(outage func(meanwhile func())) {
	random := rand.New(rand.NewPCG(1, 2))
	oneCall := func() {
		v.serve(random.IntN(len(v.budgets)), call{
			account: fmt.Sprint("a", min(random.IntN(6), random.IntN(6))),
			kind:    []string{"plain", "plain", "openai", "anthropic", "cut", "down"}[random.IntN(6)],
			words:   2 + random.IntN(40),
		})
	}
	for day := range 28 {
		for range 60 {
			oneCall()
		}
		if day%5 == 4 {
			process := random.IntN(len(v.budgets))
			v.stop(process)
			v.start(process)
		}
		if day == 12 || day == 17 {
			outage(func() {
				for range 100 {
					oneCall()
				}
			})
		}
		v.clock.Step(24 * time.Hour)
	}
}

// spent restarts every process, and reads what is billed.
func (v *vendor) spent(period func(middleware.Statement) middleware.Spend) map[string]int64 {
	v.stopAll()
	for i := range v.budgets {
		v.start(i)
	}
	statements, err := v.budgets[0].Statements(v.t.Context())
	require.NoError(v.t, err)
	spent := map[string]int64{}
	for _, s := range statements {
		spent[s.ID+" "+s.Limit] = period(s).Spent
	}
	return spent
}

func current(s middleware.Statement) middleware.Spend  { return s.Current }
func previous(s middleware.Statement) middleware.Spend { return s.Previous }

func (v *vendor) checkBills() {
	assert.Equal(v.t, v.tally, v.spent(current))
	v.clock.Step(5 * 24 * time.Hour)
	assert.Equal(v.t, v.tally, v.spent(previous))

	var due []string
	for name, spent := range v.tally {
		quota := int64(monthsCalls)
		if strings.HasSuffix(name, "tokens") {
			quota = monthsTokens
		}
		for _, mark := range []float64{0.8, 1} {
			if float64(spent) >= mark*float64(quota) {
				due = append(due, fmt.Sprint(name, " ", mark))
			}
		}
	}
	require.GreaterOrEqual(v.t, len(due), 5)
	assert.ElementsMatch(v.t, due, v.events)
}

func TestAMonthOnTwoReplicasIsBilledExactly(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	v := newVendor(t, 2, func() closingStore { return openTrusting(t, server.URL()) })
	v.sellForAMonth(func(meanwhile func()) {
		server.Freeze()
		meanwhile()
		server.Thaw()
	})
	v.checkBills()
}

func TestAMonthOnTheFileStoreIsBilledExactly(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "state.db")
	v := newVendor(t, 1, func() closingStore { return openFile(t, path) })
	v.sellForAMonth(func(meanwhile func()) { meanwhile() })
	v.checkBills()
}

func TestAnOutageGoesOnFromTheLastFigure(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	v := newVendor(t, 2, func() closingStore { return openTrusting(t, server.URL()) })
	served := func(n int, account string) (served int) {
		for i := range n {
			if v.serve(i%2, call{account, "plain", monthsTokens/10 - model.Input}) {
				served++
			}
		}
		return served
	}
	require.Equal(t, 10, served(12, "spent"))
	require.Equal(t, 2, served(2, "new"))

	server.Freeze()
	assert.Zero(t, served(20, "spent"))
	assert.Equal(t, 6, served(6, "new"))
	id, err := v.budgets[0].Caller("new")
	require.NoError(t, err)
	_, err = v.budgets[0].Usage(t.Context(), id)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	server.Thaw()
	assert.Equal(t, v.tally, v.spent(current))
}
