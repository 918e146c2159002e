package limiter

import "github.com/botbudget/botbudget/limiter/internal/calendar"

// A Period says how a bucket gets its tokens back.
//
// A Daily or Monthly bucket never refills. It is whole again, even from debt, when
// the period of its last change ends by the store's clock. That is the time that
// Wait and Reset give, unless a block lasts longer; a full bucket's Reset is 0. An
// adjustment applies to the period in which it is made.
type Period string

const (
	// Rolling refills evenly, a quota every Window.
	Rolling Period = ""
	// Daily is whole again at the start of each day in UTC.
	Daily Period = "day"
	// Monthly is whole again at the start of each month in UTC, or on its Billing.Day.
	Monthly Period = "month"
)

// PeriodStore is a [Store] whose Take honours Bucket.Period. Any other store must
// be sent only Rolling buckets.
type PeriodStore interface {
	Store
	// KeepsPeriods does nothing. A store declares what it is by having it.
	KeepsPeriods()
}

// KeepsPeriods implements [PeriodStore]. Periods follow the wall reading of Request.Now.
func (*Memory) KeepsPeriods() {}

// A period's level earns no fractions, so its carry is a mark: dayMark, the day of the month
// on which its periods begin, and the day of its last change. level.at cannot give that day
// exactly, as it may be on the monotonic clock. No window is as long as dayMark.
const (
	dayMark = (1<<13 - 1) << 32
	dayBits = 24
)

func (l *level) isMarked() bool   { return l.carry >= dayMark }
func (l *level) markedDay() int64 { return l.carry & (1<<dayBits - 1) }

func (l *level) mark(day int64, billingDay int) {
	l.carry = dayMark + int64(billingDay)<<dayBits + day
}

func (l *level) billingDay() int {
	if !l.isMarked() {
		return 0
	}
	return int((l.carry - dayMark) >> dayBits)
}

func (l *level) cycle(p Period) calendar.Cycle {
	if p == Daily {
		return calendar.Daily
	}
	return calendar.Cycle(max(l.billingDay(), 1))
}

// turn is advance for a Daily or Monthly bucket.
func (l *level) turn(lim *limit, now int64) {
	day, billingDay := l.day(lim), l.billingDay()
	ends := l.periodEnd(lim)
	l.at = max(l.at, now)
	wall := l.at + lim.wallAhead
	if ends <= wall {
		l.spent = 0
	}
	if l.spent == 0 {
		billingDay = lim.billingDay
	}
	if start := day * calendar.Day; start <= wall || start > wall+lim.maxLag() {
		day = wall / calendar.Day
	}
	l.mark(day, billingDay)
}

// day returns the day of the last change.
func (l *level) day(lim *limit) int64 {
	if l.isMarked() {
		return l.markedDay()
	}
	return (l.at + lim.wallAhead) / calendar.Day
}

func (l *level) periodEnd(lim *limit) int64 {
	return l.cycle(lim.period).Around(l.day(lim) * calendar.Day).Until
}

func (l *level) periodLeft(lim *limit) int64 { return l.periodEnd(lim) - lim.wallAhead - l.at }
