package limitertest

import (
	"math"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

func takeRules() []rule {
	return []rule{
		{"StartsFull", "a bucket starts full and admits exactly its quota", func(c *trial) {
			b := c.bucket("minute", 2, time.Minute)
			c.admits(b).leaving(limiter.State{Remaining: 1, Reset: 30 * time.Second})
			c.admits(b).leaving(limiter.State{Reset: time.Minute})
			c.refuses(b).leaving(limiter.State{Wait: 30 * time.Second, Reset: time.Minute})
		}},
		{"RefillsEvenly", "a bucket refills evenly, and is remembered until it is full", func(c *trial) {
			b := c.bucket("slow", 5, 100*time.Second)
			c.admits(costing(5, b))
			c.step(25 * time.Second)
			c.admits(b).leaving(limiter.State{Reset: 95 * time.Second})
			for range 4 {
				c.refuses(b).leaving(limiter.State{Wait: 15 * time.Second, Reset: 95 * time.Second})
			}
		}},
		{"StopsAtFull", "a full bucket saves up nothing, not even part of a token", func(c *trial) {
			b := c.bucket("minute", 2, time.Minute)
			for _, idle := range []time.Duration{0, 70 * time.Second, 3000 * day} {
				c.step(idle)
				c.admits(costing(2, b)).leaving(limiter.State{Reset: time.Minute})
			}
		}},
		{"TrueWait", "a refused cost fits after exactly its Wait", func(c *trial) {
			b := costing(2, c.bucket("minute", 2, time.Minute))
			c.admits(b)
			c.step(45 * time.Second)
			c.refuses(b).leaving(limiter.State{Remaining: 1, Wait: 15 * time.Second, Reset: 15 * time.Second})
			c.admitsAfter(15*time.Second, b)
		}},
		{"NoDrift", "waits round up to a microsecond, and the rounding never adds up", func(c *trial) {
			b := c.bucket("sevenths", 7, time.Minute)
			c.admits(costing(7, b))
			start := c.now
			for range 21 {
				c.admitsAfter(c.refuses(b).states[0].Wait, b)
			}
			if took := c.now.Sub(start); took != 3*time.Minute {
				c.failf("21 tokens at 7 a minute took %v", took)
			}
		}},
		{"PartialRefill", "refusals lose no partial refill", func(c *trial) {
			b := c.bucket("slow", 10, 90*time.Second)
			c.admits(costing(10, b))
			served := 0
			for range 90 {
				if c.step(time.Second); c.take(b).Allowed {
					served++
				}
			}
			if served != 10 {
				c.failf("%d served in 90s at one token every 9s, want 10", served)
			}
		}},
		{"AllOrNone", "a request is charged to all of its buckets or to none, and only those that refuse have a Wait", func(c *trial) {
			roomy := c.bucket("roomy", 10, 10*time.Minute)
			tight := c.bucket("tight", 1, time.Hour)
			shared := c.bucket("shared", 5, 5*time.Minute)
			shared.Owner += ":other"
			c.admits(roomy, tight, shared)
			for range 2 {
				c.refuses(roomy, tight, shared).leaving(
					limiter.State{Remaining: 9, Reset: time.Minute},
					limiter.State{Wait: time.Hour, Reset: time.Hour},
					limiter.State{Remaining: 4, Reset: time.Minute})
			}
			c.refuses(costing(5, shared), roomy, tight).leaving(
				limiter.State{Remaining: 4, Wait: time.Minute, Reset: time.Minute},
				limiter.State{Remaining: 9, Reset: time.Minute},
				limiter.State{Wait: time.Hour, Reset: time.Hour})
			c.admits(costing(4, shared), costing(9, roomy))
		}},
		{"NeverFits", "a cost above the quota waits Never and is not charged", func(c *trial) {
			b := c.bucket("minute", 100, 100*time.Second)
			for _, cost := range []int64{101, 5000, math.MaxInt64} {
				c.refuses(costing(cost, b)).leaving(limiter.State{Remaining: 100, Wait: limiter.Never})
			}
			c.admits(b).leaving(limiter.State{Remaining: 99, Reset: time.Second})
		}},
		{"ZeroCost", "a cost of 0 takes nothing, and an empty bucket admits it", func(c *trial) {
			b := c.bucket("minute", 1, time.Minute)
			c.admits(costing(0, b)).leaving(limiter.State{Remaining: 1})
			c.admits(b)
			c.admits(costing(0, b)).leaving(limiter.State{Reset: time.Minute})
		}},
		{"Nonce", "a bucket of quota 1 admits once in each window", func(c *trial) {
			b := c.bucket("nonce", 1, 5*time.Minute)
			c.admits(b)
			c.admitsAfter(5*time.Minute, b)
		}},
		{"LargeQuota", "large quotas are counted to the token", func(c *trial) {
			b := c.bucket("day", 5_000_000_000, day)
			c.admits(b).leaving(limiter.State{Remaining: 4_999_999_999, Reset: 18 * tick})
			c.admits(costing(4_999_999_999, b))
			c.step(time.Hour) // earns 208,333,333 and a third
			c.refuses(costing(208_333_334, b)).leaving(limiter.State{Remaining: 208_333_333, Wait: 12 * tick, Reset: 23 * time.Hour})
			c.admits(costing(208_333_333, b))
			c.step(2 * time.Hour)
			c.admits(costing(416_666_667, b)).leaving(limiter.State{Reset: day})
		}},
		{"Extremes", "the arithmetic is exact at the bounds of quota and window", func(c *trial) {
			const quota = limiter.MaxQuota - 11 // a prime, so nothing cancels
			long := c.bucket("long", quota, limiter.MaxWindow)
			c.admits(costing(quota, long)).leaving(limiter.State{Reset: limiter.MaxWindow})
			c.step(limiter.MaxWindow - tick)
			c.admits(costing(0, long)).leaving(limiter.State{Remaining: quota - 1, Reset: tick})
			c.step(tick)
			c.admits(costing(quota, long))

			// The slow bucket keeps the owner alive in a store that expires keys.
			slow, fast := c.bucket("slow", 1, limiter.MaxWindow), c.bucket("fast", limiter.MaxQuota, tick)
			c.admits(slow, fast).leaving(
				limiter.State{Reset: limiter.MaxWindow},
				limiter.State{Remaining: limiter.MaxQuota - 1, Reset: tick})
			c.step(365 * day)
			c.refuses(slow, fast).leaving(limiter.State{Wait: day, Reset: day}, limiter.State{Remaining: limiter.MaxQuota})
		}},
		{"ClockStepsBack", "a request from before a bucket's last change is treated as made at that change", func(c *trial) {
			b := c.bucket("minute", 2, time.Minute)
			c.admits(b)
			c.step(-time.Hour)
			c.admits(b).leaving(limiter.State{Reset: time.Minute})
			c.step(time.Hour)
			c.refuses(b).leaving(limiter.State{Wait: 30 * time.Second, Reset: time.Minute})
		}},
		{"QuotaLowered", "under a lower quota what was spent stays spent, up to a debt of one quota", func(c *trial) {
			c.admits(costing(80, c.bucket("minute", 100, time.Minute)))
			b := c.bucket("minute", 10, time.Minute)
			c.refuses(b).leaving(limiter.State{Wait: 66 * time.Second, Reset: 2 * time.Minute})
			c.step(45 * time.Second) // the store may forget the bucket at 48s
			c.refuses(b).leaving(limiter.State{Wait: 21 * time.Second, Reset: 75 * time.Second})
			c.step(21 * time.Second)
			c.admits(b)
		}},
		{"QuotaRaised", "under a higher quota what was spent stays spent", func(c *trial) {
			b := c.bucket("minute", 100, time.Minute)
			c.admits(costing(80, b))
			c.step(30 * time.Second)
			c.admits(costing(50, b))
			c.admits(costing(0, c.bucket("minute", 1000, time.Minute))).leaving(limiter.State{Remaining: 920, Reset: 4800 * time.Millisecond})
		}},
		{"WindowChanged", "under another window what was spent stays spent, and refills at the new rate", func(c *trial) {
			b := c.bucket("limit", 10, 10*time.Hour)
			c.admits(costing(9, b))
			c.step(30 * time.Minute)
			c.admits(b)
			b.Window = 10 * time.Minute
			wait := c.refuses(b).states[0].Wait
			if wait > time.Minute {
				c.failf("Wait is %v at one token a minute", wait)
			}
			c.admitsAfter(wait, b)
			b.Window = 10 * day
			c.step(5 * time.Minute)
			c.refuses(b)
		}},
	}
}
