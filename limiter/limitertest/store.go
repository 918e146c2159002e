package limitertest

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

func storeRules() []rule {
	return []rule{
		{"DistinctKeys", "buckets that differ in Owner or Name are separate, whatever bytes those hold", distinctKeys},
		{"BucketCounts", "a request may have from none to MaxBuckets buckets", bucketCounts},
		{"InvalidRequest", "a request that fails Validate is an error and changes nothing", invalidRequest},
		{"ResultIsKept", "a Result is not changed by later requests", func(c *trial) {
			b := c.bucket("minute", 2, time.Minute)
			first := c.admits(b)
			c.admits(b)
			first.leaving(limiter.State{Remaining: 1, Reset: 30 * time.Second})
		}},
		{"Concurrent", "concurrent requests are atomic, across owners and in any order", concurrent},
	}
}

func distinctKeys(c *trial) {
	long := strings.Repeat("x", 2000)
	keys := [][2]string{
		{"", ""}, {"a", ""}, {"", "a"}, {"", "A"}, {"ab", "c"}, {"a", "bc"},
		{"\xff", "a"}, {"\xfe", "a"}, {"a", "\xff"}, {"a", "\xfe"},
		{long + "1", "a"}, {long + "2", "a"}, {"a", long + "1"}, {"a", long + "2"},
	}
	for _, separator := range []string{":", "/", "|", " ", "\x00", "\r\n", "{", "}"} {
		keys = append(keys, [2]string{"a" + separator + "b", "c"}, [2]string{"a", "b" + separator + "c"})
	}
	for _, allowed := range []bool{true, false} {
		for _, key := range keys {
			b := c.bucket(key[1], 1, time.Hour)
			b.Owner += key[0]
			c.expect(allowed, false, []limiter.Bucket{b})
		}
	}
}

func (c *trial) manyBuckets(n int) []limiter.Bucket {
	buckets := make([]limiter.Bucket, n)
	for i := range buckets {
		buckets[i] = c.bucket(strconv.Itoa(i), int64(i+1), time.Duration(i+1)*time.Minute)
		buckets[i].Owner += strconv.Itoa(i % 5)
	}
	return buckets
}

func bucketCounts(c *trial) {
	c.admits()
	want := make([]limiter.State, limiter.MaxBuckets)
	for i := range want {
		want[i] = limiter.State{Remaining: int64(i), Reset: time.Minute}
	}
	c.admits(c.manyBuckets(limiter.MaxBuckets)...).leaving(want...)
}

func invalidRequest(c *trial) {
	good := c.bucket("good", 1, time.Hour)
	for fault, others := range map[string][]limiter.Bucket{
		"no quota":              {c.bucket("bad", 0, time.Hour)},
		"too large a quota":     {c.bucket("bad", limiter.MaxQuota+1, time.Hour)},
		"no window":             {c.bucket("bad", 1, 0)},
		"too long a window":     {c.bucket("bad", 1, limiter.MaxWindow+tick)},
		"a negative block":      {c.blocking(-time.Second)},
		"a negative cost":       {costing(-1, c.bucket("bad", 1, time.Hour))},
		"a bucket listed twice": {good},
		"too many buckets":      c.manyBuckets(limiter.MaxBuckets),
	} {
		req := limiter.Request{Now: c.now, Buckets: append([]limiter.Bucket{good}, others...)}
		if _, err := c.store.Take(c.t.Context(), req); err == nil {
			c.failf("no error for %s", fault)
		}
	}
	c.admits(good)
}

func concurrent(c *trial) {
	const workers, each, quota = 8, 50, 150
	tight, roomy := c.bucket("tight", quota, day), c.bucket("roomy", 1000, 1000*time.Hour)
	roomy.Owner += ":other"
	var (
		wg       sync.WaitGroup
		admitted atomic.Int64
		errs     [workers]error
	)
	for w := range workers {
		buckets := []limiter.Bucket{tight, roomy}
		if w%2 == 1 {
			slices.Reverse(buckets)
		}
		wg.Go(func() {
			for range each {
				res, err := c.store.Take(c.t.Context(), limiter.Request{Now: c.now, Buckets: buckets})
				if err != nil {
					errs[w] = err
					return
				}
				if res.Allowed {
					admitted.Add(1)
				}
			}
		})
	}
	wg.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		c.failf("Take failed: %v", err)
	}
	if n := admitted.Load(); n != quota {
		c.failf("%d admitted under a quota of %d", n, quota)
	}
	c.admits(costing(0, roomy)).leaving(limiter.State{Remaining: 1000 - quota, Reset: quota * time.Hour})
}
