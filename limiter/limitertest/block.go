package limitertest

import (
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// blocking returns a bucket of 2 a minute with a block.
func (c *trial) blocking(block time.Duration) limiter.Bucket {
	b := c.bucket("minute", 2, time.Minute)
	b.Block = block
	return b
}

func blockedFor(d time.Duration) limiter.State {
	return limiter.State{Wait: d, Reset: d, Blocked: true}
}

func blockRules() []rule {
	return []rule{
		{"BlockLasts", "a block starts at a refusal, outlasts the refill, and is not extended by requests", func(c *trial) {
			b := c.blocking(10 * time.Minute)
			c.admits(costing(2, b)).leaving(limiter.State{Reset: time.Minute})
			c.refuses(b).leaving(blockedFor(10 * time.Minute))
			c.step(time.Second)
			c.refuses(b).leaving(blockedFor(10*time.Minute - time.Second))
			c.step(5*time.Minute - time.Second)
			c.refuses(costing(0, b)).leaving(blockedFor(5 * time.Minute))
			c.admitsAfter(5*time.Minute, costing(2, b))
			c.refuses(b).leaving(blockedFor(10 * time.Minute))
		}},
		{"ShortBlock", "Wait covers both the block and the refill", func(c *trial) {
			b := c.blocking(10 * time.Second)
			c.admits(costing(2, b))
			c.refuses(b).leaving(limiter.State{Wait: 30 * time.Second, Reset: time.Minute, Blocked: true})
			c.step(30 * time.Second)
			c.admits(b).leaving(limiter.State{Reset: time.Minute})
		}},
		{"LongestBlock", "a block may last MaxWindow", func(c *trial) {
			b := c.blocking(limiter.MaxWindow)
			c.admits(costing(2, b))
			c.refuses(b).leaving(blockedFor(limiter.MaxWindow))
			c.admitsAfter(limiter.MaxWindow, b)
		}},
		{"BlockIsOwn", "only a bucket that itself lacks tokens is blocked, and its block charges no other", func(c *trial) {
			tight, roomy := c.blocking(time.Hour), c.bucket("roomy", 10, time.Minute)
			roomy.Block = day
			c.admits(costing(2, tight))
			for range 2 {
				c.refuses(roomy, tight).leaving(limiter.State{Remaining: 10}, blockedFor(time.Hour))
			}
			c.admits(costing(10, roomy))
		}},
		{"NeverDoesNotBlock", "a cost that can never fit starts no block, and waits Never during one", func(c *trial) {
			b := c.blocking(time.Hour)
			c.refuses(costing(3, b)).leaving(limiter.State{Remaining: 2, Wait: limiter.Never})
			c.admits(costing(2, b))
			c.refuses(b)
			c.refuses(costing(3, b)).leaving(limiter.State{Wait: limiter.Never, Reset: time.Hour, Blocked: true})
		}},
		{"AdjustAndBlock", "an adjustment neither starts nor ends a block, and is not refused by one", func(c *trial) {
			b := c.blocking(time.Hour)
			c.adjusts(costing(5, b)).leaving(limiter.State{Reset: time.Minute})
			c.refuses(b)
			c.adjusts(costing(-2, b)).leaving(limiter.State{Reset: time.Hour, Blocked: true})
			c.refuses(b).leaving(blockedFor(time.Hour))
		}},
		{"BlockRemoved", "a request that gives the bucket no Block neither sees nor ends a block", func(c *trial) {
			b := c.blocking(time.Hour)
			c.admits(costing(2, b))
			c.refuses(b)
			c.step(time.Minute)
			c.admits(c.blocking(0)).leaving(limiter.State{Remaining: 1, Reset: 30 * time.Second})
			c.refuses(b).leaving(blockedFor(59 * time.Minute))
		}},
	}
}
