package limitertest

import (
	"math"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

func adjustRules() []rule {
	return []rule{
		{"Refund", "a refund gives tokens back, keeps partial refill, and never fills above the quota", func(c *trial) {
			b := c.bucket("tokens", 10, 10*time.Minute)
			c.adjusts(costing(-5, b)).leaving(limiter.State{Remaining: 10})
			c.admits(costing(8, b))
			c.step(30 * time.Second)
			c.adjusts(costing(-3, b)).leaving(limiter.State{Remaining: 5, Reset: 270 * time.Second})
			c.adjusts(costing(-6, b)).leaving(limiter.State{Remaining: 10})
			c.admits(costing(10, b)).leaving(limiter.State{Reset: 10 * time.Minute})
		}},
		{"StopsAtEmpty", "without Debt an adjustment stops at empty", func(c *trial) {
			b := c.bucket("tokens", 10, 10*time.Minute)
			c.adjusts(costing(4, b)).leaving(limiter.State{Remaining: 6, Reset: 4 * time.Minute})
			c.adjusts(costing(15, b)).leaving(limiter.State{Reset: 10 * time.Minute})
			c.admitsAfter(time.Minute, b)
		}},
		{"Debt", "a debt refuses every cost until it is repaid, and is one quota at most", func(c *trial) {
			b := c.bucket("tokens", 10, 10*time.Minute)
			b.Debt = true
			c.adjusts(costing(13, b)).leaving(limiter.State{Reset: 13 * time.Minute})
			c.refuses(costing(0, b)).leaving(limiter.State{Wait: 3 * time.Minute, Reset: 13 * time.Minute})
			c.adjusts(costing(100, b)).leaving(limiter.State{Reset: 20 * time.Minute})
			c.refuses(b).leaving(limiter.State{Wait: 11 * time.Minute, Reset: 20 * time.Minute})
			c.admitsAfter(11*time.Minute, b)
		}},
		{"DebtOnlyAdjusts", "only an adjustment may overdraw", func(c *trial) {
			b := costing(6, c.bucket("tokens", 10, 10*time.Minute))
			b.Debt = true
			c.admits(b)
			c.refuses(b).leaving(limiter.State{Remaining: 4, Wait: 2 * time.Minute, Reset: 6 * time.Minute})
		}},
		{"DebtStays", "a charge without Debt does not forgive a debt, and a refund repays it first", func(c *trial) {
			b := c.bucket("tokens", 10, 10*time.Minute)
			owing := costing(15, b)
			owing.Debt = true
			c.adjusts(owing)
			c.adjusts(b).leaving(limiter.State{Reset: 15 * time.Minute})
			c.adjusts(costing(-7, b)).leaving(limiter.State{Remaining: 2, Reset: 8 * time.Minute})
		}},
		{"HugeAdjustments", "adjustments of any size and either sign do not overflow", func(c *trial) {
			up, down := c.bucket("up", limiter.MaxQuota, limiter.MaxWindow), c.bucket("down", 3, time.Hour)
			up.Debt = true
			for range 2 {
				c.adjusts(costing(math.MaxInt64, up), costing(math.MinInt64, down)).leaving(
					limiter.State{Reset: 2 * limiter.MaxWindow}, limiter.State{Remaining: 3})
			}
			c.adjusts(costing(math.MinInt64, up), costing(math.MaxInt64, down)).leaving(
				limiter.State{Remaining: limiter.MaxQuota}, limiter.State{Reset: time.Hour})
		}},
	}
}
