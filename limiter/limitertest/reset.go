package limitertest

import (
	"time"

	"github.com/botbudget/botbudget/limiter"
)

func resetRules() []rule {
	return []rule{
		{"Reset", "a reset fills the buckets that it names, and ends their blocks and debts", func(c *trial) {
			blocked := c.bucket("blocked", 1, time.Hour)
			owing := c.bucket("owing", 2, time.Hour)
			kept := c.bucket("kept", 1, time.Hour)
			blocked.Block = day
			owing.Debt = true
			owing.Owner += ":other"
			c.admits(blocked, kept)
			c.refuses(blocked)
			c.adjusts(costing(4, owing))
			c.resets(c.bucket("blocked", 1, time.Hour), owing, c.bucket("unused", 1, time.Hour))
			c.admits(blocked, owing).leaving(limiter.State{Reset: time.Hour}, limiter.State{Remaining: 1, Reset: 30 * time.Minute})
			c.refuses(kept)
		}},
		{"ResetPeriod", "a reset fills a period's bucket", func(c *trial) {
			b := c.periodic("month", 2, limiter.Monthly)
			c.admits(costing(2, b))
			c.resets(b)
			c.admits(b).leaving(limiter.State{Remaining: 1, Reset: 31 * day})
		}},
		{"ResetCounts", "a reset may have from none to MaxBuckets buckets", func(c *trial) {
			c.resets()
			c.resets(c.manyBuckets(limiter.MaxBuckets)...)
			if optional[limiter.Resetter](c).Reset(c.t.Context(), c.now, c.manyBuckets(limiter.MaxBuckets+1)) == nil {
				c.failf("no error for too many buckets")
			}
		}},
	}
}

func (c *trial) resets(buckets ...limiter.Bucket) {
	c.t.Helper()
	if err := optional[limiter.Resetter](c).Reset(c.t.Context(), c.now, buckets); err != nil {
		c.failf("Reset(%+v) failed: %v", buckets, err)
	}
}
