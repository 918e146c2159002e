package retrybudget

import (
	"hash/maphash"
	"time"
)

// An Attempt is a request as [Tracker.Classify] saw it. It counts for nothing until it
// is given to [Tracker.Admitted] or [Tracker.Refused].
type Attempt struct {
	// Cause is why the request is a retry, or empty.
	Cause Cause
	// Early is set for a retry of the service's own failure. It is how much later,
	// 5 s at most, the request would not have counted.
	Early time.Duration

	caller  uint64
	beganAt moment
	// outage is the key of the run of the service's own failures that the request
	// follows, or zero. longPoll says that the last of them was slow to come.
	outage   uint64
	longPoll bool
	payment  payment
}

// A payment is what covers a retry, in place of the floor.
type payment uint8

const (
	unpaid payment = iota
	byCredit
	// byWaiting is for a marked retry that waited as a refusal told it to.
	byWaiting
	// byBackoff is for a marked retry soon after the service's own failure.
	byBackoff
	// excused is for one that left the service time to recover.
	excused
)

// NeedsFloor reports whether the request is a retry that nothing else pays for.
func (a *Attempt) NeedsFloor() bool { return a.Cause != "" && a.payment == unpaid }

// Classify says whether a caller's request is a retry, and what would pay for it. It
// changes nothing.
func (t *Tracker) Classify(caller string, r *Request, now time.Time) Attempt {
	a := Attempt{caller: maphash.String(t.seed, caller), beganAt: momentOf(now)}
	s := t.shard(&a)
	if !r.Marked && s.isQuiet(a.beganAt) {
		return a
	}
	s.mu.Lock()
	defer s.mu.Unlock()

	var key uint64
	a.Cause, key = t.earlierFailure(&a, r)
	if last := s.run(key, a.beganAt); last != nil && last.transient {
		a = a.afterOutage(key, last)
	}
	firstAttempt := a.Cause == "" && !r.Marked
	if firstAttempt || a.payment == excused {
		return a
	}
	var state callerState
	if known := s.callers.find(a.caller); known != nil {
		state = *known
	}
	return a.paidFrom(state, r.Marked)
}

// earlierFailure returns the Cause that earlier failures give, and the key of the run that
// the request follows, or zero.
func (t *Tracker) earlierFailure(a *Attempt, r *Request) (Cause, uint64) {
	s, now := t.shard(a), a.beganAt
	if s.isQuiet(now) {
		return "", 0
	}
	endpointKey := r.endpointKey(t.seed, a.caller)
	endpoint := s.run(endpointKey, now)
	if endpoint != nil && endpoint.length >= RunLength {
		return CauseLoop, endpointKey
	}
	if key, ok := r.repeatKey(t.seed, a.caller); ok {
		if same := s.run(key, now); same != nil && same.length > 0 {
			return CauseRepeat, key
		}
	}
	if r.Marked && endpoint != nil && now < endpoint.endedAt.add(backoffMemory) {
		return "", endpointKey
	}
	return "", 0
}

// afterOutage judges a retry of the service's own failure by how soon it comes.
func (a Attempt) afterOutage(key uint64, last *run) Attempt {
	now := a.beganAt
	calmAt := min(last.endedAt, now).add(calm) // the wall clock may have stepped back
	a.outage = key
	switch {
	case now >= calmAt:
		a.Cause = ""
		a.payment = excused
	case now >= last.beganAt.add(calm):
		// A long poll that timed out comes back at once, and is still slow.
		a.longPoll = true
		a.payment = excused
	default:
		a.Early = time.Duration(calmAt-now) * time.Millisecond
	}
	return a
}

// paidFrom finds what in the caller's state covers a retry.
func (a Attempt) paidFrom(state callerState, marked bool) Attempt {
	if a.Cause == "" {
		// Waiting excuses only the marker. If it excused repeating what fails,
		// a loop that is always at its quota would never be shed.
		if state.hasWaited(a.beganAt) {
			a.payment = byWaiting
			return a
		}
		a.Cause = CauseDeclared
	}
	switch {
	case marked && a.Early > 0 && state.backoffs > 0:
		a.payment = byBackoff
	case state.hasCredit(a.beganAt):
		a.payment = byCredit
	}
	return a
}

// Admitted records an attempt that will be served, and spends what pays for it. Retries
// that were classified together can overdraw the credit; later first attempts repay that.
func (t *Tracker) Admitted(a *Attempt) {
	if a.payment == unpaid && a.outage == 0 {
		return
	}
	s, now := t.shard(a), a.beganAt
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteRetryOfOutage(a)
	state := s.callers.find(a.caller)
	if state == nil {
		return
	}
	switch a.payment {
	case byCredit:
		state.spend(now)
	case byWaiting:
		state.redeemRefusal()
	case byBackoff:
		state.backoffs -= min(state.backoffs, 1)
	}
}

// Refused records an attempt that will not be served. If it was told to wait, one marked
// retry that comes after the wait will not count as a retry.
func (t *Tracker) Refused(a *Attempt, wait time.Duration) {
	s, now := t.shard(a), a.beganAt
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteRetryOfOutage(a)
	if wait == 0 {
		return
	}
	state := s.callers.findOrAdd(a.caller, now)
	if a.payment == byWaiting {
		state.redeemRefusal()
	}
	state.noteRefusal(now.add(wait), now)
}

// noteRetryOfOutage keeps a wait true after the wall clock stepped back, and lets one
// slow failure excuse one retry.
func (s *shard) noteRetryOfOutage(a *Attempt) {
	now := a.beganAt
	last := s.run(a.outage, now)
	if last == nil {
		return
	}
	last.endedAt = min(last.endedAt, now)
	last.beganAt = min(last.beganAt, now)
	if a.longPoll {
		last.beganAt = now
	}
}
