package retrybudget

import (
	"math"
	"time"
)

// A moment is a time in Unix milliseconds.
type moment int64

func momentOf(t time.Time) moment { return moment(t.UnixMilli()) }

func (m moment) add(d time.Duration) moment { return m + moment(d.Milliseconds()) }

// A run is the failures in a row of one request or one endpoint.
type run struct {
	// beganAt and endedAt are of the latest attempt that failed.
	beganAt, endedAt moment
	length           uint32
	// transient says that the latest failure was the service's own.
	transient bool
}

// worth keeps a run that is under way from being displaced by one-off failures.
func (r *run) worth(now moment) int64 {
	left := r.endedAt.add(memory) - now
	if left <= 0 {
		return 0
	}
	return int64(r.length)*memory.Milliseconds() + int64(left)
}

func weighRuns(runs *[ways]run, now moment) (worths [ways]int64) {
	for i := range runs {
		worths[i] = runs[i].worth(now)
	}
	return worths
}

const (
	// wholeRetry is one retry, in units of credit.
	wholeRetry = 10_000
	// Credit is kept for the present period and the one before, so none is
	// older than ten minutes.
	creditPeriod = memory / 2
)

// A callerState is a caller's credit, and the refusals that it may come back from.
type callerState struct {
	// returnAt is when the first of the outstanding refusals is waited out.
	returnAt moment
	period   uint32
	// fresh and older are negative when overdrawn.
	fresh, older int32
	refusals     uint16
	// backoffs is how many marked retries the service's own failures have paid for.
	// backoffAt tells the second of the last from its neighbours, and is then not zero.
	backoffs, backoffAt uint8
}

// allowBackoff pays for the retries that an SDK makes of one failed request. It
// pays once a second, so that it cannot feed a storm.
func (s *callerState) allowBackoff(now moment) {
	const perFailure, most = 3, 30
	if second := uint8(now/1000%255) + 1; second != s.backoffAt {
		s.backoffs, s.backoffAt = min(s.backoffs+perFailure, most), second
	}
}

func periodOf(now moment) uint32 { return uint32(int64(now) / creditPeriod.Milliseconds()) }

// age drops the credit that has grown too old.
func (s *callerState) age(now moment) {
	switch period := periodOf(now); {
	case period == s.period+1:
		s.period, s.fresh, s.older = period, 0, s.fresh
	case period > s.period:
		s.period, s.fresh, s.older = period, 0, 0
	}
}

// mostCredit bounds each period's credit and debt, so that sums of them fit.
const mostCredit = math.MaxInt32 / 4

func (s *callerState) earn(credit int32, now moment) {
	s.age(now)
	s.fresh = min(s.fresh+credit, mostCredit)
}

func (s callerState) hasCredit(now moment) bool {
	s.age(now)
	return s.fresh+s.older >= wholeRetry
}

// spend takes one retry, from the older credit first.
func (s *callerState) spend(now moment) {
	s.age(now)
	fromOlder := min(max(s.older, 0), wholeRetry)
	s.older -= fromOlder
	s.fresh = max(s.fresh-(wholeRetry-fromOlder), -mostCredit)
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

func (s *callerState) worth(period uint32, now moment) (worth int64) {
	switch {
	case period <= s.period:
		worth = int64(s.fresh) + int64(s.older)
	case period == s.period+1:
		worth = int64(s.fresh)
	}
	worth = max(worth, -worth) // a debt is as well worth keeping
	if s.expectsReturn(now) {
		worth += wholeRetry
	}
	return worth
}

func weighCallers(callers *[ways]callerState, now moment) (worths [ways]int64) {
	period := periodOf(now)
	for i := range callers {
		worths[i] = callers[i].worth(period, now)
	}
	return worths
}
