package limiter_test

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/botbudget/botbudget/limiter"
)

// BenchmarkTake charges three windows of callers that are always admitted.
func BenchmarkTake(b *testing.B) {
	for _, callers := range []int{1, 10_000, 500_000} {
		b.Run("callers="+strconv.Itoa(callers), func(b *testing.B) {
			m, now, buckets := limiter.NewMemory(limiter.MemoryConfig{}), time.Now(), threeWindows("")
			flood(b, m, now, 0, callers, buckets...)
			owners := make([]string, callers)
			for i := range owners {
				owners[i] = strconv.Itoa(i * 7919 % callers)
			}
			b.ReportAllocs()
			next := 0
			for b.Loop() {
				for i := range buckets {
					buckets[i].Owner, buckets[i].Quota = owners[next], 1e9
				}
				if next++; next == callers {
					next, now = 0, now.Add(time.Microsecond)
				}
				take(b, m, now, buckets...)
			}
		})
	}
}

func BenchmarkTakeParallel(b *testing.B) {
	m := limiter.NewMemory(limiter.MemoryConfig{})
	var workers atomic.Int64
	b.RunParallel(func(pb *testing.PB) {
		now, buckets := time.Now(), threeWindows(strconv.FormatInt(workers.Add(1), 10))
		for pb.Next() {
			take(b, m, now, buckets...)
		}
	})
}

// BenchmarkFlood charges a new caller each time to a store at its cap.
func BenchmarkFlood(b *testing.B) {
	const callers = 100_000
	m := limiter.NewMemory(limiter.MemoryConfig{MaxCallers: callers})
	flood(b, m, start(), 0, 2*callers, threeWindows("")...)
	b.ResetTimer()
	flood(b, m, start(), 2*callers, 2*callers+b.N, threeWindows("")...)
}

// BenchmarkRate is the yardstick: three x/time/rate limiters already in hand,
// with no lookup and no atomicity between them.
func BenchmarkRate(b *testing.B) {
	now := start()
	limiters := []*rate.Limiter{rate.NewLimiter(1e9/60, 1e9), rate.NewLimiter(1e9/3600, 1e9), rate.NewLimiter(1e9/86400, 1e9)}
	for b.Loop() {
		now = now.Add(time.Microsecond)
		for _, l := range limiters {
			l.AllowN(now, 1)
		}
	}
}
