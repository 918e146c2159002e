package retrybudget

import (
	"math"
	"time"
)

// A moment is a time in Unix milliseconds.
type moment int64

func momentOf(t time.Time) moment { return moment(t.UnixMilli()) }

func (m moment) add(d time.Duration) moment { return m + moment(d.Milliseconds()) }

const (
	// wholeRetry is one retry, in units of a purse.
	wholeRetry = 10_000
	// retriesPerFailure covers what an SDK makes of one failed request.
	retriesPerFailure = 5
	backoffPerFailure = retriesPerFailure * wholeRetry
	// mostCredit bounds each period's credit and debt, so that sums of them fit.
	mostCredit = math.MaxInt32 / 4
)

// A period numbers a stretch of time that is half as long as a purse's contents last.
type period uint32

func creditPeriod(now moment) period  { return period(int64(now) / (memory / 2).Milliseconds()) }
func backoffPeriod(now moment) period { return period(int64(now) / (backoffMemory / 2).Milliseconds()) }

// A purse holds the retries that were earned in the present period and the one before.
type purse struct {
	period period
	// fresh and older are negative when overdrawn.
	fresh, older int32
}

// age drops what has grown too old.
func (p *purse) age(now period) {
	switch {
	case now == p.period+1:
		*p = purse{period: now, older: p.fresh}
	case now > p.period:
		*p = purse{period: now}
	}
}

func (p purse) balance(now period) int32 {
	p.age(now)
	return p.fresh + p.older
}

func (p *purse) earn(amount int32, now period) {
	p.age(now)
	p.fresh = min(p.fresh+amount, mostCredit)
}

// spend takes one retry, from the older period first.
func (p *purse) spend(now period) {
	p.age(now)
	fromOlder := min(max(p.older, 0), wholeRetry)
	p.older -= fromOlder
	p.fresh = max(p.fresh-(wholeRetry-fromOlder), -mostCredit)
}

// A callerState is what a caller may retry with, and the refusals that it may come back from.
type callerState struct {
	// returnAt is when the first of the outstanding refusals is waited out.
	returnAt moment
	// credit is earned by first attempts, and backoff by those that the service failed.
	credit, backoff purse
	refusals        uint16
}

func (s *callerState) expectsReturn(now moment) bool {
	return s.refusals > 0 && now < s.returnAt.add(memory)
}

func (s *callerState) noteRefusal(returnAt, now moment) {
	if !s.expectsReturn(now) {
		s.refusals, s.returnAt = 0, returnAt
	}
	s.refusals, s.returnAt = min(s.refusals+1, math.MaxInt16), min(s.returnAt, returnAt)
}

func (s *callerState) hasWaited(now moment) bool { return s.expectsReturn(now) && now >= s.returnAt }

func (s *callerState) redeemRefusal() { s.refusals -= min(s.refusals, 1) }

func (s *callerState) worth(now moment) int64 {
	credit := int64(s.credit.balance(creditPeriod(now)))
	worth := max(credit, -credit) // a debt is as well worth keeping
	worth += int64(max(s.backoff.balance(backoffPeriod(now)), 0))
	if s.expectsReturn(now) {
		worth += wholeRetry
	}
	return worth
}

func weighCallers(callers *[ways]callerState, now moment) (worths [ways]int64) {
	for i := range callers {
		worths[i] = callers[i].worth(now)
	}
	return worths
}
