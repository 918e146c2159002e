package limiter_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/limiter"
)

func TestFloodRefillsNoSharedBucket(t *testing.T) {
	for _, shared := range []string{"*all:T2", "*network:hosting", "*prefix:2001:db8::/48"} {
		m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 32})
		served := 0
		for n := range 20_000 {
			if take(t, m, start(), hourly(strconv.Itoa(n), 2, 1), hourly(shared, 10_000, 1)).Allowed {
				served++
			}
		}
		assert.Equal(t, 10_000, served, shared)
	}
}

func TestMintedOwnersDisplaceNeitherEveryoneNorALimitedCaller(t *testing.T) {
	for _, kind := range []string{"", "*nonce:", "*prefix:", "*by:"} {
		for _, quota := range []int64{1, 2, 1000} {
			m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 32})
			early, late, limited := hourly("*all:T1", 1000, 1), hourly("*all:T2", 1000, 1), hourly("limited", 5, 5)
			take(t, m, start(), early, limited)
			for n := range 4000 {
				take(t, m, start(), hourly(kind+strconv.Itoa(n/2), quota, 1))
			}
			take(t, m, start(), late)
			for _, state := range take(t, m, start(), early, late).Buckets {
				assert.EqualValues(t, 998, state.Remaining, kind)
			}
			assert.False(t, take(t, m, start(), limited).Allowed, kind)
		}
	}
}

func TestPressureCountsOnlyWhatWasLost(t *testing.T) {
	m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 300})
	flood(t, m, start(), 0, 300, hourly("", 10, 1))
	assert.Zero(t, m.Pressure(start()))
	flood(t, m, start(), 300, 350, hourly("", 10, 1))
	assert.Equal(t, limiter.Pressure{Full: true, Forgotten: 50}, m.Pressure(start()))
	later := start().Add(time.Hour)
	flood(t, m, later, 350, 400, hourly("", 10, 1))
	assert.Equal(t, limiter.Pressure{Forgotten: 50}, m.Pressure(later))
}

func TestDelayedRequestsEarnNothing(t *testing.T) {
	m, now, b := limiter.NewMemory(limiter.MemoryConfig{}), time.Now(), hourly("caller", 10, 10)
	take(t, m, now, b)
	assert.Equal(t, 2*time.Hour, take(t, m, now.Add(-time.Hour), b).Buckets[0].Wait)
	assert.False(t, take(t, m, now, b).Allowed)
}
