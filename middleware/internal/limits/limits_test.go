package limits_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

func minute(per limits.Per) limits.Limit {
	return limits.Limit{Name: "minute", Quota: 10, Window: time.Minute, Per: per, Unit: limits.UnitCost}
}

// Replicas of two releases share a store, so these names must not change.
func TestWhichBucketsACallerPaysInto(t *testing.T) {
	ofTier := limits.ListOf([]limits.Limit{minute(limits.PerAll), minute(limits.PerNetwork), minute(limits.PerDomain), minute(limits.PerCaller)})
	anonymous := limits.Tier{Name: identity.TierAnonymous, Groups: limits.OfAnonymous, Limits: ofTier}
	signed := limits.Tier{Name: identity.TierSigned, Groups: limits.OfSigners, Limits: ofTier}
	for name, c := range map[string]struct {
		tier    limits.Tier
		groups  *limits.Groups
		ofRoute []limits.Limit
		want    []string
	}{
		"IPv4": {anonymous, nil, nil, []string{"me minute", "*all:T2 minute"}},
		"hosted IPv6": {anonymous, &limits.Groups{Prefix: "*prefix", Network: "*network"}, nil,
			[]string{"me minute", "*prefix minute", "*network minute", "*all:T2 minute"}},
		"listed signer": {signed, nil, nil, []string{"me minute", "*all:T0 minute"}},
		"unlisted signer": {signed, &limits.Groups{Domain: "*domain", SignersAt: "*signers"}, nil,
			[]string{"me minute", "*domain minute", "*signers minute", "*all:T0 minute"}},
		"a route's own": {anonymous, nil, []limits.Limit{minute(limits.PerCaller)}, []string{"me search/minute", "*all:T2 minute"}},
	} {
		payer := &limits.Payer{Identity: identity.Identity{Caller: "me"}, Groups: c.groups}
		var got []string
		for _, l := range limits.NewSets().For(limits.NewPlan(c.tier, limits.Route{Name: "search", Limits: limits.ListOf(c.ofRoute)}), payer).Limits {
			var b limiter.Bucket
			(&limits.Line{Compiled: l, Owner: l.Owner(payer)}).Describe(&b, payer, false)
			got = append(got, b.Owner+" "+b.Name)
			require.Equal(t, b.Owner == "me", b.Debt, "only a caller's own bucket runs into debt")
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestOwnQuotasAreWorkedOutOnceForEachSet(t *testing.T) {
	sets := limits.NewSets()
	plan := limits.NewPlan(limits.Tier{Limits: limits.ListOf([]limits.Limit{minute(limits.PerCaller)})}, limits.Route{})
	with := func(quota int64) *limits.Set {
		quotas := identity.NewQuotas(map[string]int64{"minute": quota, "other": 1})
		return sets.For(plan, &limits.Payer{Identity: identity.Identity{Quotas: quotas}})
	}
	require.Same(t, with(20), with(20))
	require.Equal(t, `"minute";q=30;w=60`, with(30).Field)
	require.Equal(t, `"minute";q=10;w=60`, sets.For(plan, new(limits.Payer)).Field)
}

func TestCheckNamesTheField(t *testing.T) {
	for field, spoil := range map[string]func(*limits.Limit){
		"Name":   func(s *limits.Limit) { s.Name = "Retry" },
		"Quota":  func(s *limits.Limit) { s.Quota = 0 },
		"Window": func(s *limits.Limit) { s.Window = 1500 * time.Millisecond },
		"Per":    func(s *limits.Limit) { s.Per = limits.PerDomain },
		"Unit":   func(s *limits.Limit) { s.Unit = "bytes" },
		"Block":  func(s *limits.Limit) { s.Per, s.Block = limits.PerAll, time.Minute },
	} {
		spec := minute(limits.PerCaller)
		spoil(&spec)
		var faults fault.List
		limits.Check(&faults, fault.At("Limits"), []limits.Limit{spec}, limits.OfAnonymous)
		require.Len(t, faults, 1, field)
		require.ErrorContains(t, faults.Err(), "Limits[0]."+field)
	}
}

func TestATiersIssuerCeilingDoesNotLoosenARoute(t *testing.T) {
	tier := limits.Visitors(false)
	tier.Limits = limits.ListOf([]limits.Limit{{Name: "office", Quota: 5000, Window: time.Minute, Per: limits.PerIssuer}}).Over(tier.Limits)
	login := []limits.Limit{{Name: "tries", Quota: 3, Window: time.Minute, Per: limits.PerCaller}}
	var ceilings []int64
	for _, l := range limits.NewPlan(tier, limits.Route{Name: "login", Limits: limits.ListOf(login)}).Stated() {
		if l.Per == limits.PerIssuer {
			ceilings = append(ceilings, l.Quota)
		}
	}
	require.Equal(t, []int64{15}, ceilings)
}
