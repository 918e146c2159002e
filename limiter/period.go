package limiter

import "time"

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
	// Monthly is whole again at the start of each month in UTC.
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

const (
	microsPerDay = int64(24 * time.Hour / time.Microsecond)
	// A period's level earns no fractions, so its carry holds dayMark plus the
	// day of its last change. level.at cannot give that day exactly, as it may be
	// on the monotonic clock. No window is as long as dayMark.
	dayMark = (1<<13 - 1) << 32
)

// end returns when the period that holds day, counted from 1970, is over.
func (p Period) end(day int64) int64 {
	if p == Daily {
		return (day + 1) * microsPerDay
	}
	year, month, _ := time.UnixMicro(day * microsPerDay).UTC().Date()
	return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// turn is advance for a Daily or Monthly bucket.
func (l *level) turn(lim *limit, now int64) {
	day := l.day(lim)
	l.at = max(l.at, now)
	wall := l.at + lim.wallAhead
	if lim.period.end(day) <= wall {
		l.spent = 0
	}
	if start := day * microsPerDay; start <= wall || start > wall+maxLag {
		day = wall / microsPerDay
	}
	l.carry = dayMark + day
}

// day returns the day of the last change.
func (l *level) day(lim *limit) int64 {
	if l.carry >= dayMark {
		return l.carry - dayMark
	}
	return (l.at + lim.wallAhead) / microsPerDay
}

func (l *level) periodLeft(lim *limit) int64 {
	return lim.period.end(l.day(lim)) - lim.wallAhead - l.at
}
