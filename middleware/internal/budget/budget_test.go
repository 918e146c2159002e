package budget_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/advertise"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/retrybudget"
	"github.com/botbudget/botbudget/signature"
)

var (
	start  = time.Unix(1_800_000_000, 0)
	caller = &identify.Caller{Payer: limits.Payer{Identity: identity.Identity{Caller: "account:a"}}}
)

type rig struct {
	budget.Meter
	req request.Request
}

func newRig() *rig {
	g := &rig{req: request.Request{HTTP: httptest.NewRequest(http.MethodGet, "/", nil), Now: start}}
	g.Ledger, g.Retries = ledger.New(ledger.Config{}), retrybudget.New(retrybudget.Config{})
	g.Now = func() time.Time { return g.req.Now }
	return g
}

// spend is a request that is served at once, at its estimate.
func (g *rig) spend(claim budget.Claim) (*budget.Receipt, *refusal.Refusal) {
	receipt, why := g.charge(claim)
	g.Settle(&g.req, &caller.Payer, receipt, budget.Result{Outcome: limits.Outcome{Cost: claim.Cost}})
	return receipt, why
}

func (g *rig) charge(claim budget.Claim) (*budget.Receipt, *refusal.Refusal) {
	receipt, why := g.Charge(&g.req, caller, claim)
	g.Record(&g.req, caller, &receipt, why)
	return &receipt, why
}

// left returns the RateLimit field of a request that costs 1.
func (g *rig) left() string {
	receipt, _ := g.charge(claim(1))
	fields, h := receipt.Fields(advertise.Style{}, g.req.Now), http.Header{}
	fields.AddTo(h)
	return h.Get("RateLimit")
}

func under(c budget.Claim, terms budget.Terms, stated ...limits.Limit) budget.Claim {
	plan := limits.NewPlan(limits.Tier{Limits: limits.ListOf(stated)}, limits.Route{})
	_ = c.Add(limits.NewSets().For(plan, &caller.Payer), terms, nil, &caller.Payer, nil) // no limit has a key
	return c
}

// claim asks for cost, under limits of 10 a minute and 12 an hour.
func claim(cost int64) budget.Claim {
	return under(budget.Claim{Cost: cost}, budget.Terms{},
		limits.Limit{Name: "minute", Quota: 10, Window: time.Minute}, limits.Limit{Name: "hour", Quota: 12, Window: time.Hour})
}

func TestChargeTakesFromAllLimitsOrNone(t *testing.T) {
	g := newRig()
	for i, step := range []struct {
		cost            int64
		reason          refusal.Reason
		limit, violated string
	}{
		{11, refusal.CostTooHigh, "minute", "minute"},
		{cost: 8},
		{3, refusal.Quota, "minute", "minute"},
		{5, refusal.Quota, "hour", "minute,hour"},
		{cost: 2},
	} {
		receipt, why := g.spend(claim(step.cost))
		require.Equal(t, step.reason == "", receipt.Granted(), i)
		if step.reason == "" {
			require.Nil(t, why, i)
			continue
		}
		require.Equal(t, step.reason, why.Reason, i)
		require.Equal(t, step.limit, why.Limit.Name, i)
		require.Equal(t, step.violated, why.Violated, i)
		require.Equal(t, step.reason == refusal.Quota, why.Wait > 0, i)
	}
}

func TestALimitOnTrialNeitherFreesNorCountsARequest(t *testing.T) {
	g := newRig()
	both := func(cost int64) budget.Claim {
		return under(claim(cost), budget.Terms{Trial: true}, limits.Limit{Name: "trial", Quota: 11, Window: 24 * time.Hour})
	}
	_, why := g.spend(both(8))
	require.Nil(t, why)
	_, why = g.spend(both(3))
	require.True(t, why.Enforced())

	g.req.Now = start.Add(time.Hour)
	_, why = g.spend(both(3))
	require.Nil(t, why, "the refusal took nothing from the limit on trial")
	receipt, why := g.spend(both(3))
	require.True(t, why.Trial)
	require.True(t, receipt.Granted())
	require.Contains(t, g.left(), `"minute";r=3;`)
}

func TestSettleReplacesTheEstimate(t *testing.T) {
	for actual, left := range map[int64]string{0: ";r=9;", 5: ";r=4;", 8: ";r=1;"} {
		g := newRig()
		receipt, _ := g.charge(claim(5))
		g.Settle(&g.req, &caller.Payer, receipt, budget.Result{Outcome: limits.Outcome{Cost: actual}})
		require.Contains(t, g.left(), left, "actual cost %d", actual)
	}
}

func TestCancelGivesAllBack(t *testing.T) {
	g := newRig()
	receipt, _ := g.charge(claim(5))
	g.Cancel(&g.req, &caller.Payer, receipt)
	require.Contains(t, g.left(), ";r=9;")
}

func TestANonceIsSpentOnlyByAGrantedClaim(t *testing.T) {
	g, signed := newRig(), claim(5)
	signed.Once = &signature.Result{Nonce: "n", Created: start, Expires: start.Add(24 * time.Hour)}
	g.spend(claim(10))
	_, why := g.charge(signed)
	require.Equal(t, refusal.Quota, why.Reason)

	g.req.Now = start.Add(time.Hour)
	first, why := g.charge(signed)
	require.Nil(t, why)
	require.False(t, first.Replayed)
	second, _ := g.charge(signed)
	require.True(t, second.Replayed)
	require.False(t, second.Granted())
}
