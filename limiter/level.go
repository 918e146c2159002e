package limiter

import (
	"math/bits"
	"time"

	"github.com/botbudget/botbudget/limiter/internal/calendar"
)

// This file is all of the token arithmetic. A store written in another language
// gives identical Results by following it step for step. Times and durations
// are whole microseconds. Every value stays below 2^53 except the product
// inside mulDiv and an adjustment's cost, which is clamped before it is used.

// level is what a store remembers of a bucket. The zero level is full.
// At time at, the bucket held exactly quota - spent + carry/window tokens.
type level struct {
	at           int64
	spent        int64 // 0 to limit.mostSpent; above quota is debt
	carry        int64 // 0 to window-1; 0 when full; but see dayMark
	blockedUntil int64
	held         int64
}

// limit is a Bucket's numbers, in microseconds.
type limit struct {
	quota, window, block int64 // window is 0 with a period
	period               Period
	wallAhead            int64 // of the clock of level.at; set only with a period
	billingDay           int   // 0 unless the bucket has a Billing
}

func (lim *limit) mostSpent() int64 {
	if lim.billingDay != 0 {
		return MaxSpent
	}
	return 2 * lim.quota
}

// maxLag is how far a request may be behind a bucket's last change and still be taken
// for one that was overtaken. A period allows its own length: following the clock back
// across its start would make it whole when the clock crossed that again.
func (lim *limit) maxLag() int64 {
	switch lim.period {
	case Daily:
		return calendar.Day
	case Monthly:
		return 31 * calendar.Day
	}
	return 10_000_000
}

// advance refills the bucket up to now, or up to l.at if now is earlier.
func (l *level) advance(lim *limit, now int64) {
	// The level may have been written under another limit.
	l.spent = min(l.spent, lim.mostSpent())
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
	l.spent = max(l.spent-tokens, 0)
	if l.spent == 0 && !l.isMarked() { // a period's mark says which period its statement is of
		l.carry = 0
	}
}

// adjust applies a signed cost. It never shrinks a debt that is already there
// by charging.
func (l *level) adjust(lim *limit, cost int64, debt bool) {
	ceiling := lim.mostSpent()
	cost = min(max(cost, -ceiling), ceiling)
	if cost <= 0 {
		l.refund(-cost)
		return
	}
	if !debt && lim.billingDay == 0 {
		ceiling = lim.quota
	}
	l.spent = max(l.spent, min(l.spent+cost, ceiling))
}

// need returns how many tokens must be free for b's charge.
func (l *level) need(b *Bucket) int64 {
	hold := b.Hold.Tokens
	if b.Hold.UpTo {
		hold = min(hold, max((b.Quota-l.spent+1)/2, 1))
	}
	return min(b.Cost, MaxSpent) + hold
}

// fits reports whether admit would find no wait.
func (l *level) fits(b *Bucket) bool {
	need := l.need(b)
	if need > 0 {
		need += l.held
	}
	return need <= b.Quota-l.spent && l.blockedUntil <= l.at
}

// admit puts in s how long a charge that does not fit must wait. It takes nothing, but
// starts a block if one is due, and then the level has to be stored.
func (l *level) admit(lim *limit, b *Bucket, s *State) (startedBlock bool) {
	need := l.need(b)
	if need > lim.quota {
		s.Wait = Never
		return false
	}
	refill := l.timeToEarn(lim, l.spent+need-lim.quota)
	if refill > 0 && lim.block > 0 && l.blockLeft() == 0 {
		l.blockedUntil = l.at + lim.block
		startedBlock = true
	}
	s.Wait = time.Duration(max(refill, l.blockLeft())) * time.Microsecond
	if s.Wait == 0 {
		s.Wait, s.OnlyHeld = HeldWait, true
	}
	return startedBlock
}

// catchUp moves a level from the future to now, after the clock was set back.
// The level then has to be stored.
func (l *level) catchUp(now int64) {
	if l.blockedUntil > now {
		l.blockedUntil = now + l.blockLeft()
	}
	l.at = now
	if l.isMarked() {
		l.mark(now/calendar.Day, l.billingDay())
	}
}

// describe fills in s, apart from what admit does. It returns s.Reset in microseconds.
func (l *level) describe(lim *limit, s *State) (reset int64) {
	unspent := max(lim.quota-l.spent, 0)
	s.Held = min(l.held, unspent)
	s.Remaining = unspent - s.Held
	if lim.billingDay != 0 {
		s.Spent = l.spent
	}
	reset = l.timeToEarn(lim, l.spent+s.Held)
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
