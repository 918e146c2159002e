// Package calendar says when daily and monthly periods begin and end. Times are
// microseconds since 1970, in UTC.
package calendar

import "time"

// Day is the length of a day.
const Day = int64(24 * time.Hour / time.Microsecond)

// A Cycle is a way of cutting time into periods: [Daily], or the day of the month, from 1
// to 31, on which each begins. A shorter month uses its last day.
type Cycle int

// Daily is the Cycle of days.
const Daily Cycle = 0

// A Span is one period, with what was spent in it.
type Span struct {
	From, Until, Spent int64
}

// Around returns the period that holds the given time.
func (c Cycle) Around(at int64) Span {
	if c == Daily {
		from := at - at%Day
		return Span{From: from, Until: from + Day}
	}
	year, month, _ := time.UnixMicro(at).UTC().Date()
	turn := c.turnIn(year, month)
	if at < turn {
		return Span{From: c.turnIn(year, month-1), Until: turn}
	}
	return Span{From: turn, Until: c.turnIn(year, month+1)}
}

func (c Cycle) turnIn(year int, month time.Month) int64 {
	first := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	next := time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	return min(first+int64(c-1)*Day, next-Day)
}

// After returns the period that holds the given time, with its spend. It begins no sooner
// than the one before it ended, which matters once the cycle has changed.
func (c Cycle) After(before Span, at, spent int64) Span {
	span := c.Around(at)
	span.Spent = spent
	if before.Until <= at {
		span.From = max(span.From, before.Until)
	}
	return span
}

// AsOf returns the current period and the one before it at time now, given the last two
// that were written down. previous is zero if nothing was spent in it.
func (c Cycle) AsOf(now int64, last, beforeLast Span) (current, previous Span) {
	current, previous = last, beforeLast
	if last.Until <= now {
		current, previous = c.After(last, now, 0), last
	}
	if previous.Until < current.From || previous.Spent == 0 {
		return current, Span{}
	}
	return current, previous
}

// Times is a Span as other packages show it.
type Times struct {
	From, Until time.Time
	Spent       int64
}

// InTime returns the zero Times for the zero Span.
func (s Span) InTime() Times {
	if s == (Span{}) {
		return Times{}
	}
	return Times{From: time.UnixMicro(s.From).UTC(), Until: time.UnixMicro(s.Until).UTC(), Spent: s.Spent}
}
