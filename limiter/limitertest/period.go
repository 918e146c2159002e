package limitertest

import (
	"strconv"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

func periodRules() []rule {
	return []rule{
		{"PeriodTurns", "a period's bucket never refills, and is whole when the period ends in UTC", periodTurns},
		{"PeriodCalendar", "a month ends when the calendar says", periodCalendar},
		{"PeriodDebt", "a period's debt ends with it, and a refund never fills above the quota", func(c *trial) {
			b := c.periodic("day", 5, limiter.Daily)
			b.Debt = true
			c.adjusts(costing(9, b)).leaving(limiter.State{Reset: day})
			c.refuses(costing(0, b))
			c.admitsAfter(day, costing(5, b))
			c.adjusts(costing(-2, b)).leaving(limiter.State{Remaining: 2, Reset: day})
			c.adjusts(costing(-9, b)).leaving(limiter.State{Remaining: 5})
		}},
		{"PeriodBlock", "a block on a period's bucket lasts its whole time", func(c *trial) {
			b := c.periodic("day", 1, limiter.Daily)
			b.Block = 30 * time.Hour
			c.admits(b)
			c.refuses(b).leaving(limiter.State{Wait: b.Block, Reset: b.Block, Blocked: true})
			c.admitsAfter(b.Block, b)
		}},
		{"PeriodsWithRolling", "rolling and period buckets are charged all or none", func(c *trial) {
			daily, rolling := c.periodic("day", 2, limiter.Daily), c.bucket("minute", 1, time.Minute)
			rolling.Owner += ":other"
			c.admits(daily, rolling)
			c.refuses(daily, rolling).leaving(limiter.State{Remaining: 1, Reset: day}, limiter.State{Wait: time.Minute, Reset: time.Minute})
			c.step(time.Hour)
			c.admits(rolling, daily)
			c.step(time.Hour)
			c.refuses(rolling, daily).leaving(limiter.State{Remaining: 1}, limiter.State{Wait: 22 * time.Hour, Reset: 22 * time.Hour})
		}},
		{"PeriodOvertaken", "a request from before the turn that arrives after it counts in the new period", func(c *trial) {
			b := c.periodic("day", 2, limiter.Daily)
			c.admits(b)
			c.step(-tick)
			c.admits(b)
			c.step(time.Second)
			c.refuses(b)
		}},
		{"PeriodIgnoresWindow", "a period's bucket ignores its Window", func(c *trial) {
			b := c.periodic("day", 1, limiter.Daily)
			b.Window = time.Second
			c.admits(b)
			c.admitsAfter(day, b)
		}},
		{"InvalidPeriod", "an unknown period is an error and changes nothing", func(c *trial) {
			b := c.periodic("day", 1, limiter.Daily)
			bad := c.bucket("bad", 1, time.Hour)
			bad.Period = "week"
			req := limiter.Request{Now: c.now, Buckets: []limiter.Bucket{b, bad}}
			if _, err := c.store.Take(c.t.Context(), req); err == nil {
				c.failf("no error for the period %q", bad.Period)
			}
			c.admits(b)
		}},
	}
}

// periodic returns a bucket with a period and no window, or skips the rule. It moves
// the trial to the start of next year in UTC, as read in another zone.
func (c *trial) periodic(name string, quota int64, p limiter.Period) limiter.Bucket {
	optional[limiter.PeriodStore](c)
	c.now = time.Date(c.now.UTC().Year()+1, 1, 1, 0, 0, 0, 0, time.UTC).In(time.FixedZone("west", -5*3600))
	b := c.bucket(name, quota, 0)
	b.Period = p
	return b
}

func periodTurns(c *trial) {
	daily, monthly := c.periodic("day", 3, limiter.Daily), c.periodic("month", 4, limiter.Monthly)
	c.step(time.Hour)
	c.admits(costing(3, daily), costing(3, monthly)).leaving(
		limiter.State{Reset: day - time.Hour}, limiter.State{Remaining: 1, Reset: 31*day - time.Hour})
	c.refuses(daily).leaving(limiter.State{Wait: 23 * time.Hour, Reset: 23 * time.Hour})
	c.refuses(costing(4, daily)).leaving(limiter.State{Wait: limiter.Never, Reset: 23 * time.Hour})
	c.admitsAfter(23*time.Hour, costing(3, daily))
	c.admits(monthly).leaving(limiter.State{Reset: 30 * day})
	c.admitsAfter(30*day, costing(4, monthly))
}

func periodCalendar(c *trial) {
	b := c.periodic("month", 1, limiter.Monthly)
	for _, year := range []int{c.now.UTC().Year(), 2096, 2099, 2100, 2101, 2104} {
		b.Owner = c.owner + strconv.Itoa(year)
		for month := time.January; month <= time.December; month++ {
			c.now = time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
			length := c.now.AddDate(0, 1, 0).Sub(c.now)
			c.admits(b).leaving(limiter.State{Reset: length})
			c.step(length - tick)
			c.refuses(b).leaving(limiter.State{Wait: tick, Reset: tick})
		}
	}
}
