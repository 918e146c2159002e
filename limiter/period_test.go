package limiter_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
)

func TestMonthlyBucketOutlastsPassersBy(t *testing.T) {
	m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 32})
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	take := func(owner string, p limiter.Period) int64 {
		b := limiter.Bucket{Owner: owner, Quota: 1000, Window: 24 * time.Hour, Period: p, Cost: 1}
		res, err := m.Take(t.Context(), limiter.Request{Now: now, Buckets: []limiter.Bucket{b}})
		require.NoError(t, err)
		return res.Buckets[0].Remaining
	}
	take("customer", limiter.Monthly)
	take("customer", limiter.Monthly)
	for range 30 {
		now = now.Add(24 * time.Hour)
		for i := range 1000 {
			take(strconv.Itoa(i), limiter.Rolling)
		}
	}
	require.True(t, m.Pressure(now).Full)
	require.EqualValues(t, 997, take("customer", limiter.Monthly))
}

func TestNothingEvictsAPayersMonth(t *testing.T) {
	m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 32})
	month := func(account int) limiter.Bucket {
		payer := "account:" + strconv.Itoa(account)
		return limiter.Bucket{Owner: payer, Payer: payer, Quota: 1000, Period: limiter.Monthly, Billing: limiter.Billing{Day: 1}, Cost: 1}
	}
	for account := range 1000 {
		take(t, m, start(), month(account))
	}
	flood(t, m, start(), 0, 10_000, hourly("", 2, 2))
	for account := range 1000 {
		require.EqualValues(t, 2, take(t, m, start(), month(account)).Buckets[0].Spent)
	}
}
