package limiter

import (
	"math/bits"
	"time"
)

// This file is all of the token arithmetic. A store written in another language
// gives identical Results by following it step for step. Times and durations
// are whole microseconds. Every value stays below 2^53 except the product
// inside mulDiv and an adjustment's cost, which is clamped before it is used.

// level is what a store remembers of a bucket. The zero level is full.
// At time at, the bucket held exactly quota - spent + carry/window tokens.
type level struct {
	at           int64
	spent        int64 // 0 to 2*quota; above quota is debt
	carry        int64 // 0 to window-1; 0 when full; but see dayMark
	blockedUntil int64
}

// limit is a Bucket's numbers, in microseconds.
type limit struct {
	quota, window, block int64 // window is 0 with a period
	period               Period
	wallAhead            int64 // of the clock of level.at; set only with a period
}

// advance refills the bucket up to now, or up to l.at if now is earlier.
func (l *level) advance(lim *limit, now int64) {
	// The level may have been written under another limit.
	l.spent = min(l.spent, 2*lim.quota)
	if lim.period != Rolling {
		l.turn(lim, now)
		return
	}
	if l.carry >= lim.window {
		l.carry = 0
	}
	elapsed := max(now-l.at, 0)
	l.at += elapsed
	if elapsed >= 2*lim.window { // enough to clear the deepest debt
		l.spent, l.carry = 0, 0
		return
	}
	earned, carry := mulDiv(elapsed, lim.quota, l.carry, lim.window)
	l.carry = carry
	l.refund(earned)
}

func (l *level) refund(tokens int64) {
	l.spent -= tokens
	if l.spent <= 0 {
		l.spent, l.carry = 0, 0
	}
}

// adjust applies a signed cost. It never shrinks a debt that is already there
// by charging.
func (l *level) adjust(lim *limit, cost int64, debt bool) {
	cost = min(max(cost, -2*lim.quota), 2*lim.quota)
	if cost <= 0 {
		l.refund(-cost)
		return
	}
	ceiling := lim.quota
	if debt {
		ceiling *= 2
	}
	l.spent = max(l.spent, min(l.spent+cost, ceiling))
}

// admit returns how long cost must wait, 0 if it fits now. It takes nothing,
// but starts a block if one is due, and then the level has to be stored.
func (l *level) admit(lim *limit, cost int64) (wait time.Duration, startedBlock bool) {
	if cost > lim.quota {
		return Never, false
	}
	refill := l.timeToEarn(lim, l.spent+cost-lim.quota)
	if refill > 0 && lim.block > 0 && l.blockLeft() == 0 {
		l.blockedUntil = l.at + lim.block
		startedBlock = true
	}
	return time.Duration(max(refill, l.blockLeft())) * time.Microsecond, startedBlock
}

// maxLag is how far, in microseconds, a request may be behind a bucket's last
// change and still be taken for one that was overtaken.
const maxLag = 10_000_000

// catchUp moves a level from the future to now, after the clock was set back.
// The level then has to be stored.
func (l *level) catchUp(now int64) {
	if l.blockedUntil > now {
		l.blockedUntil = now + l.blockLeft()
	}
	l.at = now
	if l.carry >= dayMark {
		l.carry = dayMark + now/microsPerDay
	}
}

// fits reports whether admit would find no wait.
func (l *level) fits(lim *limit, cost int64) bool {
	return cost <= lim.quota-l.spent && l.blockedUntil <= l.at
}

// describe fills in s, apart from State.Wait. It returns s.Reset in microseconds.
func (l *level) describe(lim *limit, s *State) (reset int64) {
	reset = l.timeToEarn(lim, l.spent)
	s.Remaining = max(lim.quota-l.spent, 0)
	s.Blocked = l.blockedUntil > l.at
	if s.Blocked {
		s.Remaining = 0
		reset = max(reset, l.blockLeft())
	}
	s.Reset = time.Duration(reset) * time.Microsecond
	return reset
}

func (l *level) blockLeft() int64 { return max(l.blockedUntil-l.at, 0) }

// timeToEarn is ceil((tokens*window - carry) / quota), or 0 for no tokens.
// A period gives back all tokens at its end.
func (l *level) timeToEarn(lim *limit, tokens int64) int64 {
	if tokens <= 0 {
		return 0
	}
	if lim.period != Rolling {
		return l.periodLeft(lim)
	}
	t, _ := mulDiv(tokens-1, lim.window, lim.window-l.carry+lim.quota-1, lim.quota)
	return t
}

// mulDiv returns the quotient and remainder of (a*b + c) / d, for non-negative
// arguments whose quotient fits.
func mulDiv(a, b, c, d int64) (quotient, remainder int64) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	lo, overflow := bits.Add64(lo, uint64(c), 0)
	hi += overflow
	if hi == 0 && lo < uint64(d) {
		return 0, int64(lo) // spares the division between two tokens
	}
	q, r := bits.Div64(hi, lo, uint64(d))
	return int64(q), int64(r)
}
