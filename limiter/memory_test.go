package limiter_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/limiter/limitertest"
)

func start() time.Time { return time.Unix(1_800_000_000, 0) }

func threeWindows(owner string) []limiter.Bucket {
	return []limiter.Bucket{
		{Owner: owner, Name: "minute", Quota: 20, Window: time.Minute, Cost: 1},
		{Owner: owner, Name: "hour", Quota: 600, Window: time.Hour, Cost: 1},
		{Owner: owner, Name: "day", Quota: 5000, Window: 24 * time.Hour, Cost: 1},
	}
}

func hourly(owner string, quota, cost int64) limiter.Bucket {
	return limiter.Bucket{Owner: owner, Name: "hour", Quota: quota, Window: time.Hour, Cost: cost}
}

func take(t testing.TB, s limiter.Store, now time.Time, buckets ...limiter.Bucket) limiter.Result {
	res, err := s.Take(context.Background(), limiter.Request{Now: now, Buckets: buckets})
	if err != nil {
		t.Fatal(err)
	}
	return res
}

// flood sends the buckets once for each owner numbered from first up to end.
func flood(t testing.TB, s limiter.Store, now time.Time, first, end int, buckets ...limiter.Bucket) {
	for n := first; n < end; n++ {
		owner := strconv.Itoa(n)
		for i := range buckets {
			buckets[i].Owner = owner
		}
		if !take(t, s, now, buckets...).Allowed {
			t.Fatalf("new owner %s was refused", owner)
		}
	}
}

func heapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestMemoryFollowsTheRules(t *testing.T) {
	for _, callers := range []int{-1, 0, 1} {
		t.Run(strconv.Itoa(callers), func(t *testing.T) {
			limitertest.Run(t, func(*testing.T) limiter.Store {
				return limiter.NewMemory(limiter.MemoryConfig{MaxCallers: callers})
			})
		})
	}
}

func TestMemoryRejectsAnImplausibleTime(t *testing.T) {
	for _, now := range []time.Time{{}, time.Unix(-1, 0), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)} {
		_, err := limiter.NewMemory(limiter.MemoryConfig{}).Take(t.Context(), limiter.Request{Now: now})
		assert.ErrorContains(t, err, "Now is")
	}
}

// skipUnderRace skips a test that floods a store from one goroutine.
func skipUnderRace(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("slow under the race detector, and not concurrent")
	}
}

func TestMemorySize(t *testing.T) {
	skipUnderRace(t)
	before := heapBytes()
	m := limiter.NewMemory(limiter.MemoryConfig{})
	assert.Less(t, heapBytes()-before, 32e3, "idle")
	seen := 0
	for _, callers := range []int{100_000, 1_000_000} {
		flood(t, m, start(), seen, callers, threeWindows("")...)
		seen = callers
		each := (heapBytes() - before) / float64(callers)
		t.Logf("%d callers: %.1f bytes each", callers, each)
		assert.LessOrEqual(t, each, 100.0)
	}
	runtime.KeepAlive(m)
}

func TestMemoryKeepsEveryCallerBelowItsCap(t *testing.T) {
	m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 25_000})
	for round := range int64(2) {
		for n := range 20_000 {
			res := take(t, m, start(), threeWindows(strconv.Itoa(n))...)
			got := [3]int64{res.Buckets[0].Remaining, res.Buckets[1].Remaining, res.Buckets[2].Remaining}
			require.Equal(t, [3]int64{19 - round, 599 - round, 4999 - round}, got)
		}
	}
}

func TestMemoryReusesRefilledBuckets(t *testing.T) {
	skipUnderRace(t)
	const callers = 20_000
	before := heapBytes()
	m := limiter.NewMemory(limiter.MemoryConfig{})
	for day := range 10 {
		flood(t, m, start().AddDate(0, 0, day), day*callers, (day+1)*callers, threeWindows("")...)
	}
	assert.Less(t, heapBytes()-before, 2.0*callers*100)
	runtime.KeepAlive(m)
}

func TestFloodFreesNoLimitedCaller(t *testing.T) {
	skipUnderRace(t)
	for name, tc := range map[string]struct {
		keys    int
		buckets []limiter.Bucket
	}{
		"one-off callers":   {1_000_000, []limiter.Bucket{hourly("", 600, 1)}},
		"three windows":     {50_000, threeWindows("")},
		"nonces":            {100_000, []limiter.Bucket{hourly("", 1, 1)}},
		"exhausted callers": {50_000, []limiter.Bucket{hourly("", 10, 10)}},
	} {
		t.Run(name, func(t *testing.T) {
			m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 5000})
			exhausted, costly, single := hourly("exhausted", 20, 20), hourly("costly", 15, 10), hourly("single", 1, 1)
			blocked := limiter.Bucket{Owner: "blocked", Quota: 2, Window: time.Second, Block: time.Hour, Cost: 2}
			take(t, m, start(), exhausted, costly, single, blocked)
			take(t, m, start(), single, blocked)
			indebted := hourly("indebted", 1, 2)
			indebted.Debt = true
			_, err := m.Take(t.Context(), limiter.Request{Now: start(), Buckets: []limiter.Bucket{indebted}, Adjust: true})
			require.NoError(t, err)

			now := start().Add(time.Minute)
			flood(t, m, now, 0, 25_000, tc.buckets...)
			atCap := heapBytes()
			flood(t, m, now, 25_000, tc.keys, tc.buckets...)
			assert.Less(t, heapBytes()-atCap, 16e3, "growth beyond the cap")

			exhausted.Cost, indebted.Cost = 1, 1
			for _, b := range []limiter.Bucket{exhausted, costly, single, blocked, indebted} {
				assert.False(t, take(t, m, now, b).Allowed, b.Owner)
			}
		})
	}
}

func TestFloodLeavesHeavyAndNewCallersMetered(t *testing.T) {
	for _, quota := range []int64{1, 600} {
		m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 1000})
		take(t, m, start(), hourly("heavy", 100, 40))
		take(t, m, start(), hourly("heavy", 100, 1))
		flood(t, m, start(), 0, 50_000, hourly("", quota, 1))
		assert.EqualValues(t, 59, take(t, m, start(), hourly("heavy", 100, 0)).Buckets[0].Remaining)

		served := 0
		for n := range 30 {
			if take(t, m, start(), hourly("new", 20, 1)).Allowed {
				served++
			}
			flood(t, m, start(), 50_000+n, 50_001+n, hourly("", quota, 1))
		}
		assert.Equal(t, 20, served)
	}
}

func TestMemoryFullOfLimitedCallersRecovers(t *testing.T) {
	m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: 100})
	flood(t, m, start(), 0, 300, hourly("", 2, 2))
	late := hourly("late", 2, 2)
	take(t, m, start(), late)
	assert.True(t, take(t, m, start(), late).Allowed, "there is no room to remember it")

	now := start().Add(65 * time.Minute)
	take(t, m, now, late)
	assert.False(t, take(t, m, now, late).Allowed)
}

func TestTakeAllocatesOnlyItsResult(t *testing.T) {
	m := limiter.NewMemory(limiter.MemoryConfig{})
	for _, buckets := range [][]limiter.Bucket{threeWindows("a"), append(threeWindows("b"), threeWindows("c")...)} {
		assert.EqualValues(t, 1, testing.AllocsPerRun(100, func() { take(t, m, start(), buckets...) }))
	}
}
