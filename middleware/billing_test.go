package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

func monthly(name string, quota int64, unit middleware.Unit) middleware.Limit {
	return middleware.Limit{Name: name, Quota: quota, Resets: middleware.Month, Unit: unit}
}

func plan(limits ...middleware.Limit) middleware.Config {
	return withCustomer(middleware.Config{Tiers: tiers{"account": {Limits: limits}}})
}

func asAnn(target string) *http.Request { return request("GET", target, client, "X-Key", "ann") }

// answerAsAsked takes its status and its reported cost from the query.
func answerAsAsked(w http.ResponseWriter, r *http.Request) {
	if cost, err := strconv.ParseInt(r.URL.Query().Get("cost"), 10, 64); err == nil {
		middleware.ReportCost(r.Context(), cost)
	}
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		w.WriteHeader(status)
	}
}

func TestWhatIsHeldIsNotSpent(t *testing.T) {
	cfg := plan(monthly("month", 200_000, ""))
	cfg.Routes = []middleware.Route{{Name: "chat", Match: []string{"/"}, Cost: 32_000}}
	cfg.Tiers["T2"], cfg.Tiers["T1"], cfg.Tiers["T0"] = middleware.Tier{Unmetered: true}, middleware.Tier{Unmetered: true}, middleware.Tier{Unmetered: true}
	g := newRig(t, cfg, answerAsAsked)
	var streams []*middleware.Admission
	for range 6 {
		streams = append(streams, g.m.Admit(asAnn("/")))
	}
	waits := map[time.Duration]bool{}
	for range 20 {
		got := g.do(asAnn("/"))
		require.Equal(t, http.StatusTooManyRequests, got.Code)
		require.Equal(t, middleware.ReasonHeld, got.Reason)
		assert.LessOrEqual(t, got.Wait, 5*time.Second)
		assert.Empty(t, got.Header().Get("X-Should-Retry"))
		assert.Contains(t, got.Header().Get("RateLimit"), "r=200000;")
		waits[got.Wait] = true
	}
	assert.Len(t, waits, 20, "they do not all come back at once")
	usage := g.usageOf("ann")["month"]
	assert.Equal(t, [3]int64{200_000, 192_000, 0}, [3]int64{usage.Remaining, usage.Held, usage.Spent})

	for _, a := range streams {
		a.Done(middleware.Answer{Cost: new(int64(110))})
	}
	usage = g.usageOf("ann")["month"]
	assert.Equal(t, [3]int64{199_340, 0, 660}, [3]int64{usage.Remaining, usage.Held, usage.Spent})
}

func TestOnlyACallersOwnFailuresLockItOut(t *testing.T) {
	g := newRig(t, plan(middleware.Limit{Name: "tries", Quota: 5, Window: time.Hour, Unit: middleware.UnitFailures, Block: time.Hour}), answerAsAsked)
	var open []*middleware.Admission
	for range 6 {
		open = append(open, g.m.Admit(asAnn("/")))
	}
	assert.Equal(t, middleware.ReasonHeld, open[5].Decision().Reason)
	for _, a := range open {
		a.Done(middleware.Answer{})
	}
	for i := range 8 {
		require.Equal(t, http.StatusBadGateway, g.do(asAnn(fmt.Sprint("/?status=502&", i))).Code)
	}
	for range 5 {
		require.Equal(t, http.StatusUnauthorized, g.do(asAnn("/?status=401")).Code)
	}
	assert.Equal(t, middleware.ReasonBlocked, g.do(asAnn("/")).Reason)
}

func TestACalendarQuotaRecordsWhatWasReallySpent(t *testing.T) {
	for target, want := range map[string]int64{
		"/": 1, "/?status=400": 1, "/?status=503": 0, "/?status=503&cost=7": 7, "/?cost=100100": 100_100,
	} {
		g := newRig(t, plan(monthly("month", 20_000, "")), answerAsAsked)
		g.do(asAnn(target))
		assert.Equal(t, want, g.usageOf("ann")["month"].Spent, target)
	}
}

func TestAMonthNeedsAStore(t *testing.T) {
	cfg := plan(monthly("month", 5, ""))
	cfg.Mode = middleware.Enforce
	require.NoError(t, cfg.Validate())
	_, err := middleware.New(cfg)
	require.Error(t, err)
	assert.Regexp(t, `filestore\.Open.*Redis.*limiter\.NewMemory`, err.Error())
}

// A basicStore has calendar quotas, and no other optional interface.
type basicStore struct {
	t      *testing.T
	memory *limiter.Memory
}

func (basicStore) KeepsPeriods() {}

func (s basicStore) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	for _, b := range req.Buckets {
		assert.Zero(s.t, b.Hold)
		assert.Zero(s.t, b.Billing)
	}
	return s.memory.Take(ctx, req)
}

func TestAStoreWithoutHoldsIsChargedAndRefunded(t *testing.T) {
	cfg := plan(monthly("month", 100, ""))
	cfg.Routes = []middleware.Route{{Name: "dear", Match: []string{"/"}, Cost: 60}}
	cfg.Store, cfg.StoreTimeout = basicStore{t, limiter.NewMemory(limiter.MemoryConfig{})}, time.Minute
	g := newRig(t, cfg, answerAsAsked)
	first := g.m.Admit(asAnn("/"))
	assert.Equal(t, middleware.ReasonQuota, g.do(asAnn("/")).Reason)
	first.Done(middleware.Answer{Cost: new(int64(5))})
	assert.EqualValues(t, 5, g.usageOf("ann")["month"].Spent)
	_, err := g.m.Statements(t.Context())
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestABillingDayStartsTheMonthOfAnAccountAndItsOrg(t *testing.T) {
	team := monthly("team", 50, middleware.UnitRequests)
	team.By = []string{"org"}
	cfg := plan(monthly("month", 3, ""))
	cfg.Guards = []middleware.Guard{{Name: "g", Limits: []middleware.Limit{team}}}
	cfg.Account = func(*http.Request) (middleware.Account, error) {
		return middleware.Account{ID: "ann b", Org: "Acme", BillingDay: 17}, nil
	}
	g := newRig(t, cfg, nil)
	turn := func(month time.Month) time.Time { return time.Date(2026, month, 17, 0, 0, 0, 0, time.UTC) }
	require.Equal(t, 3, g.served(5, getting("/")))
	got := g.get("/", client)
	assert.Equal(t, turn(time.March), g.clock.Now().Add(got.Wait).UTC())
	assert.Contains(t, got.Body.String(), "per billing month")
	g.clock.Step(got.Wait)
	require.Equal(t, 2, g.served(2, getting("/")))

	current := middleware.Spend{From: turn(time.March), Until: turn(time.April), Spent: 2}
	previous := middleware.Spend{From: turn(time.February), Until: turn(time.March), Spent: 3}
	statements, err := g.m.Statements(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []middleware.Statement{
		{Kind: "account", ID: "ann b", Limit: "month", Unit: middleware.UnitCost, Quota: 3, Current: current, Previous: previous},
		{Kind: "org", ID: "Acme", Limit: "team", Guard: "g", Unit: middleware.UnitRequests, Quota: 50, Current: current, Previous: previous},
	}, statements)
}

func TestEachMarkIsToldOnceAPeriod(t *testing.T) {
	var (
		mu   sync.Mutex
		told []string
	)
	limit := monthly("month", 10, "")
	limit.NotifyAt = []float64{1, 0.8}
	cfg := plan(limit)
	cfg.Store = limiter.NewMemory(limiter.MemoryConfig{})
	cfg.Notify = func(_ context.Context, e middleware.Event) error {
		mu.Lock()
		defer mu.Unlock()
		q := e.Quota
		told = append(told, fmt.Sprintln(e.Type, q.Kind, q.ID, q.Limit, q.Mark, q.Spent, q.Resets.Month()))
		return nil
	}
	process := func(later time.Duration, targets ...string) {
		g := newRig(t, cfg, answerAsAsked)
		g.clock.Step(later)
		for _, target := range targets {
			g.do(asAnn(target))
		}
		require.NoError(t, g.m.Close())
	}
	process(0, "/?cost=7", "/?status=503")
	require.Empty(t, told, "a hold is not spent")
	process(0, "/")
	process(0, "/", "/", "/")
	process(31*24*time.Hour, "/?cost=25")
	assert.Equal(t, []string{
		"quota.crossed account ann month 0.8 8 April\n", "quota.crossed account ann month 1 10 April\n",
		"quota.crossed account ann month 0.8 25 May\n", "quota.crossed account ann month 1 25 May\n",
	}, told)
}

func TestAnEventThatWasNotDeliveredIsSentAfterARestart(t *testing.T) {
	limit := monthly("month", 10, "")
	limit.NotifyAt = []float64{0.5}
	cfg := plan(limit)
	cfg.Store = limiter.NewMemory(limiter.MemoryConfig{})
	process := func(target string, fault error) (ids []string) {
		cfg.Notify = func(_ context.Context, e middleware.Event) error {
			ids = append(ids, e.ID)
			return fault
		}
		g := newRig(t, cfg, answerAsAsked)
		g.do(asAnn(target))
		require.NoError(t, g.m.Close())
		return ids
	}
	tried := process("/?cost=10", errors.New("the receiver is down"))
	require.NotEmpty(t, tried)
	assert.Equal(t, tried[:1], process("/", nil))
	assert.Empty(t, process("/", nil))
}

func TestAChangeOfPlanLeavesTheMonthsBillWhole(t *testing.T) {
	for name, other := range map[string]middleware.Limit{
		"a window": {Name: "calls", Quota: 5, Window: time.Second},
		"a day":    {Name: "calls", Quota: 5, Resets: middleware.Day},
		"tokens":   monthly("calls", 5, middleware.UnitTokens),
	} {
		t.Run(name, func(t *testing.T) {
			account := middleware.Account{ID: "ann", Tier: "pro"}
			g := newRig(t, middleware.Config{
				Tiers:   tiers{"pro": {Limits: []middleware.Limit{monthly("calls", 100, "")}}, "free": {Limits: []middleware.Limit{other}}},
				Account: func(*http.Request) (middleware.Account, error) { return account, nil },
			}, answerAsAsked)
			g.do(asAnn("/?cost=40"))
			account.Tier = "free"
			assert.Equal(t, http.StatusOK, g.do(asAnn("/")).Code)
			g.clock.Step(25 * time.Hour)
			assert.Equal(t, http.StatusOK, g.do(asAnn("/")).Code)
			account.Tier = "pro"
			g.do(asAnn("/"))

			statements, err := g.m.Statements(t.Context())
			require.NoError(t, err)
			i := slices.IndexFunc(statements, func(s middleware.Statement) bool { return s.Quota == 100 })
			require.GreaterOrEqual(t, i, 0)
			assert.Equal(t, "calls", statements[i].Limit)
			assert.EqualValues(t, 41, statements[i].Current.Spent)
		})
	}
}

func TestOnlyACostThatMattersIsHeld(t *testing.T) {
	cfg := plan(
		middleware.Limit{Name: "slight", Quota: 600, Window: time.Minute},
		middleware.Limit{Name: "large", Quota: 100, Window: time.Second},
		middleware.Limit{Name: "slow", Quota: 600, Window: time.Hour},
		middleware.Limit{Name: "blocking", Quota: 600, Window: time.Minute, Block: time.Hour},
	)
	cfg.Routes = []middleware.Route{{Name: "search", Match: []string{"/"}, Cost: 2}}
	g := newRig(t, cfg, answerAsAsked)
	defer g.m.Admit(asAnn("/")).Done(middleware.Answer{})
	held := map[string]int64{}
	for name, usage := range g.usageOf("ann") {
		held[name] = usage.Held
	}
	assert.Subset(t, held, map[string]int64{"slight": 0, "large": 2, "slow": 2, "blocking": 2})
}
