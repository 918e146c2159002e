package limitertest

import (
	"slices"
	"strconv"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

func billingRules() []rule {
	return []rule{
		{"BillingIsExact", "a bucket with a Billing records all that is spent, whatever its quota", func(c *trial) {
			b := c.billed(1)
			c.adjusts(costing(1000, b)).leaving(limiter.State{Spent: 1000, Reset: 31 * day})
			b.Quota = 1
			c.refuses(b).leaving(limiter.State{Spent: 1000, Reset: 31 * day, Wait: 31 * day})
			c.adjusts(costing(0, b))
			b.Quota = 1010
			c.admits(b).leaving(limiter.State{Remaining: 9, Spent: 1001, Reset: 31 * day})
		}},
		{"BillingDay", "a month begins on its billing day, or on the last day of a shorter month", billingDay},
		{"BillingDayChanges", "another billing day takes effect when the period ends", billingDayChanges},
		{"BillingSender", "tokens that a sender has added already are not added again", billingSender},
		{"BillingSetBack", "a clock that goes back across a period's start does not make it whole", func(c *trial) {
			b := c.billed(1)
			c.admits(costing(10, b))
			c.step(-2 * day)
			c.refuses(b).leaving(limiter.State{Spent: 10, Reset: 33 * day, Wait: 33 * day})
			c.step(3 * day)
			c.refuses(b)
		}},
		{"Statements", "a statement has this period's spend and the last one's, and no holds", statements},
		{"StatementsOfAnIdlePayer", "the last period's spend outlasts a read, a refund and the payer's other buckets", idlePayer},
	}
}

// billed returns a payer's monthly bucket of 10, at the start of a year, or skips the rule.
func (c *trial) billed(billingDay int) limiter.Bucket {
	optional[limiter.BillingStore](c)
	b := c.periodic("month", 10, limiter.Monthly)
	b.Payer, b.Billing.Day = c.owner, billingDay
	return b
}

// date is in the trial's year.
func (c *trial) date(month time.Month, day int) time.Time {
	return time.Date(c.now.UTC().Year(), month, day, 0, 0, 0, 0, time.UTC)
}

// states checks the one statement of the trial's payer. With no current period, there is none.
func (c *trial) states(current, previous limiter.Spend) {
	c.t.Helper()
	all, err := optional[limiter.BillingStore](c).Statements(c.t.Context(), c.now)
	if err != nil {
		c.failf("Statements failed: %v", err)
	}
	got := slices.DeleteFunc(all, func(s limiter.Statement) bool { return s.Payer != c.owner })
	var want []limiter.Statement
	if !current.From.IsZero() {
		want = append(want, limiter.Statement{Payer: c.owner, Name: "month", Quota: 10, Current: current, Previous: previous})
	}
	if !slices.Equal(got, want) {
		c.failf(" got %+v\nwant %+v", got, want)
	}
}

func billingDay(c *trial) {
	b := costing(10, c.billed(31))
	c.now = time.Date(2095, 12, 31, 0, 0, 0, 0, time.UTC)
	c.admits(b)
	for month := range time.Month(15) { // through a leap year's February and another's
		lastDay := time.Date(2096, month+2, 0, 0, 0, 0, 0, time.UTC)
		c.admitsAfter(lastDay.Sub(c.now), b)
	}
}

func billingDayChanges(c *trial) {
	b := costing(10, c.billed(1))
	c.admits(b)
	b.Billing.Day = 17
	c.admitsAfter(31*day, b)
	january := limiter.Spend{From: c.date(1, 1), Until: c.date(2, 1), Spent: 10}
	short := limiter.Spend{From: c.date(2, 1), Until: c.date(2, 17), Spent: 10}
	c.states(short, january)
	c.admitsAfter(16*day, b)
	c.states(limiter.Spend{From: c.date(2, 17), Until: c.date(3, 17), Spent: 10}, short)
}

func billingSender(c *trial) {
	b := c.billed(1)
	for _, step := range []struct {
		sender            uint64
		from, cost, spent int64
	}{
		{1, 0, 2, 2}, {1, 0, 2, 2}, {1, 0, 5, 5}, {1, 0, 3, 5}, {2, 0, 1, 6}, {1, 5, 1, 7}, {3, 40, 2, 9},
	} {
		b.Billing.Sender, b.Billing.From, b.Cost = step.sender, step.from, step.cost
		c.adjusts(b).leaving(limiter.State{Remaining: 10 - step.spent, Spent: step.spent, Reset: 31 * day})
	}
}

func statements(c *trial) {
	b := c.billed(1)
	var none limiter.Spend
	january := limiter.Spend{From: c.date(1, 1), Until: c.date(2, 1), Spent: 4}
	february := limiter.Spend{From: c.date(2, 1), Until: c.date(3, 1)}
	c.states(none, none)
	c.admits(costing(4, b))
	held := costing(0, b)
	held.Hold.Tokens = 2
	c.admits(held)
	c.states(january, none)

	c.now = c.date(2, 3)
	c.states(february, january)
	c.adjusts(costing(25, b))
	february.Spent = 25
	c.states(february, january)
	if _, ok := c.store.(limiter.Resetter); ok {
		c.resets(b)
		c.states(limiter.Spend{From: february.From, Until: february.Until}, january)
		c.adjusts(costing(25, b))
	}

	c.now = c.date(3, 31)
	c.states(limiter.Spend{From: c.date(3, 1), Until: c.date(4, 1)}, february)
	c.now = c.date(4, 1)
	c.states(none, none)
	c.adjusts(b)
	c.states(limiter.Spend{From: c.date(4, 1), Until: c.date(5, 1), Spent: 1}, none)
}

func idlePayer(c *trial) {
	b := c.billed(6)
	c.now = c.date(1, 6)
	c.admits(costing(4, b))
	january := limiter.Spend{From: c.date(1, 6), Until: c.date(2, 6), Spent: 4}
	february := limiter.Spend{From: c.date(2, 6), Until: c.date(3, 6)}

	c.now = c.date(2, 7)
	c.adjusts(costing(0, b))
	c.states(february, january)
	c.admits(costing(1, b))
	c.adjusts(costing(-1, b))
	c.states(february, january)
	for n := range 20 {
		c.admits(limiter.Bucket{Owner: b.Owner, Name: strconv.Itoa(n), Quota: 1, Window: time.Hour, Cost: 1})
	}
	c.now = c.date(3, 5)
	c.states(february, january)
}
