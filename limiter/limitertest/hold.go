package limitertest

import (
	"time"

	"github.com/botbudget/botbudget/limiter"
)

func holdRules() []rule {
	return []rule{
		{"HoldIsNotSpent", "held tokens cannot be taken, and only the cost that settles them is spent", holdIsNotSpent},
		{"HoldStartsNoBlock", "a refusal for holds alone starts no block, and one for what was spent does", holdStartsNoBlock},
		{"HoldUpTo", "with UpTo, a hold of more than is left needs half of that", holdUpTo},
		{"HoldAllOrNone", "a request that is refused holds nothing", func(c *trial) {
			b, spent := c.holding(3, 10), c.bucket("spent", 1, time.Hour)
			spent.Owner += ":other"
			c.admits(spent)
			c.refuses(b, spent)
			c.admits(c.holding(10, 10))
		}},
		{"HoldLease", "a hold lasts while it is renewed, and with a lease it lapses when it is not", holdLease},
		{"InvalidHold", "a Hold that fails Validate is an error", func(c *trial) {
			for _, b := range []limiter.Bucket{c.holding(-1, 10), c.settling(1, 0, 0, 10)} {
				if _, err := c.store.Take(c.t.Context(), limiter.Request{Now: c.now, Buckets: []limiter.Bucket{b}}); err == nil {
					c.failf("no error for a charge with %+v", b.Hold)
				}
			}
		}},
	}
}

// holding returns a bucket that holds tokens and regains one a day, or skips the rule.
func (c *trial) holding(tokens, quota int64) limiter.Bucket {
	optional[limiter.HoldStore](c)
	b := costing(0, c.bucket("held", quota, time.Duration(quota)*day))
	b.Hold.Tokens = tokens
	return b
}

func (c *trial) settling(tokens, lease, cost, quota int64) limiter.Bucket {
	b := costing(cost, c.holding(0, quota))
	b.Hold.Release, b.Hold.Lease = tokens, lease
	return b
}

func (o outcome) lease() int64 { return o.states[0].Lease }

func holdIsNotSpent(c *trial) {
	first := c.admits(c.holding(6, 10))
	first.leaving(limiter.State{Remaining: 4, Held: 6, Reset: 6 * day})
	held := limiter.State{Remaining: 4, Held: 6, Reset: 6 * day, Wait: limiter.HeldWait, OnlyHeld: true}
	c.refuses(c.holding(5, 10)).leaving(held)
	c.refuses(costing(5, c.holding(0, 10))).leaving(held)
	c.refuses(c.holding(11, 10)).leaving(limiter.State{Remaining: 4, Held: 6, Reset: 6 * day, Wait: limiter.Never})
	c.admits(c.holding(4, 10))
	c.admits(c.holding(0, 10))
	c.adjusts(c.settling(6, first.lease(), 1, 10)).leaving(limiter.State{Remaining: 5, Held: 4, Reset: 5 * day})
	c.adjusts(c.settling(4, first.lease(), 0, 10)).leaving(limiter.State{Remaining: 9, Reset: day})
}

func holdStartsNoBlock(c *trial) {
	try := c.holding(1, 1)
	try.Block = 2 * day
	first := c.admits(try)
	c.refuses(try).leaving(limiter.State{Held: 1, Reset: day, Wait: limiter.HeldWait, OnlyHeld: true})
	c.adjusts(c.settling(1, first.lease(), 0, 1))
	second := c.admits(try)
	c.adjusts(c.settling(1, second.lease(), 1, 1))
	c.refuses(try).leaving(limiter.State{Reset: 2 * day, Wait: 2 * day, Blocked: true})
}

func holdUpTo(c *trial) {
	large := c.holding(8, 10)
	large.Hold.UpTo = true
	c.admits(costing(7, c.holding(0, 10)))
	first := c.admits(large)
	first.leaving(limiter.State{Held: 3, Reset: 10 * day})
	c.refuses(large).leaving(limiter.State{Held: 3, Reset: 10 * day, Wait: limiter.HeldWait, OnlyHeld: true})
	c.adjusts(c.settling(8, first.lease(), 3, 10))
	c.admitsAfter(day, large)

	small := c.holding(5, 10)
	small.Name, large.Name = "beside", "beside"
	c.admits(small)
	c.admits(large)
	c.refuses(large)
}

func holdLease(c *trial) {
	lease := c.admits(c.holding(4, 10)).lease()
	for range 5 {
		c.step(limiter.LeaseTime - tick)
		renewal := c.settling(4, lease, 0, 10)
		renewal.Hold.Tokens = 4
		c.refuses(c.holding(7, 10))
		renewed := c.adjusts(renewal)
		renewed.leaving(limiter.State{Remaining: 6, Held: 4, Reset: 4 * day})
		lease = renewed.lease()
	}
	c.step(2 * limiter.LeaseTime)
	if lease == 0 {
		c.refuses(c.holding(7, 10))
		return
	}
	c.admits(c.holding(7, 10))
	c.adjusts(c.settling(4, lease, 0, 10)).leaving(limiter.State{Remaining: 3, Held: 7, Reset: 7 * day})
}
