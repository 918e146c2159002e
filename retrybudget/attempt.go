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
	// follows is the key of the run of failures that the request follows, or zero.
	// longPoll says that the last of them was the service's own, and slow to come.
	follows  uint64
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
	// byBackoff is for a retry soon after the service failed a first attempt.
	byBackoff
	// excused is for one that left the service time to recover, or left its session.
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

	past := t.historyOf(&a, r)
	a.Cause, a.follows = past.cause, past.key
	switch last := s.run(past.key, a.beganAt); {
	case last == nil:
	case a.Cause != "" && (last.allowsSession(r.sessionKey(t.seed)) || last.allowsAnotherLook(a.beganAt)):
		a.Cause, a.payment = "", excused
	case last.fault == servicesFault:
		a = a.afterOutage(last)
	}
	firstAttempt := a.Cause == "" && !r.Marked
	if firstAttempt || a.payment == excused {
		return a
	}
	var state callerState
	if known := s.callers.find(a.caller); known != nil {
		state = *known
	}
	return a.paidFrom(state, r.Marked, past.failures)
}

// A history is what earlier failures say of a request.
type history struct {
	cause Cause
	// key is that of the run that the request follows, or zero.
	key uint64
	// failures is how many times in a row the very same request is known to have failed.
	failures uint8
}

func (t *Tracker) historyOf(a *Attempt, r *Request) history {
	s, now := t.shard(a), a.beganAt
	if s.isQuiet(now) {
		return history{}
	}
	var failures uint8
	repeatKey, _ := r.repeatKey(t.seed, a.caller)
	if same := s.run(repeatKey, now); same != nil {
		failures = same.length
	}
	endpointKey := r.endpointKey(t.seed, a.caller)
	switch endpoint := s.run(endpointKey, now); {
	case endpoint != nil && endpoint.length >= RunLength:
		return history{cause: CauseLoop, key: endpointKey, failures: failures}
	case failures > 0:
		return history{cause: CauseRepeat, key: repeatKey, failures: failures}
	case r.Marked && endpoint != nil && now < endpoint.endedAt.add(backoffMemory):
		return history{key: endpointKey}
	}
	return history{}
}

// afterOutage judges a retry of the service's own failure by how soon it comes.
func (a Attempt) afterOutage(last *run) Attempt {
	now := a.beganAt
	calmAt := min(last.endedAt, now).add(calm) // the wall clock may have stepped back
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
func (a Attempt) paidFrom(state callerState, marked bool, failures uint8) Attempt {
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
	case a.isBackoff(state.backoff, marked, failures):
		a.payment = byBackoff
	case state.credit.balance(creditPeriod(a.beganAt)) >= wholeRetry:
		a.payment = byCredit
	}
	return a
}

// isBackoff reports whether the caller's failed first attempts pay for a retry.
func (a Attempt) isBackoff(backoff purse, marked bool, failures uint8) bool {
	left := backoff.balance(backoffPeriod(a.beganAt))
	afterOutage := a.Early > 0
	switch {
	case failures > mostBackoffs:
		return false
	case marked:
		return (afterOutage || a.Cause == CauseDeclared) && left >= wholeRetry
	}
	// One request that is repeated with no marker may be a loop, and has the floor. Many
	// at once would not fit in it.
	return afterOutage && failures > 0 && left > backoffPerFailure
}

// Admitted records an attempt that will be served, and spends what pays for it. Retries
// that were classified together can overdraw the credit; later first attempts repay that.
func (t *Tracker) Admitted(a *Attempt) {
	if a.payment == unpaid && a.follows == 0 {
		return
	}
	s, now := t.shard(a), a.beganAt
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteRetry(a)
	state := s.callers.find(a.caller)
	if state == nil {
		return
	}
	switch a.payment {
	case byCredit:
		state.credit.spend(creditPeriod(now))
	case byWaiting:
		state.redeemRefusal()
	case byBackoff:
		state.backoff.spend(backoffPeriod(now))
	}
}

// Refused records an attempt that will not be served. If it was told to wait, one marked
// retry that comes after the wait will not count as a retry.
func (t *Tracker) Refused(a *Attempt, wait time.Duration) {
	s, now := t.shard(a), a.beganAt
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteRetry(a)
	if last := s.run(a.follows, now); last != nil {
		last.refusedAt = now
	}
	if wait == 0 {
		return
	}
	state := s.callers.findOrAdd(a.caller, now)
	if a.payment == byWaiting {
		state.redeemRefusal()
	}
	state.noteRefusal(now.add(wait), now)
}

// noteRetry keeps a wait true after the wall clock stepped back, and lets one
// slow failure excuse one retry.
func (s *shard) noteRetry(a *Attempt) {
	now := a.beganAt
	last := s.run(a.follows, now)
	if last == nil {
		return
	}
	last.endedAt = min(last.endedAt, now)
	last.beganAt = min(last.beganAt, now)
	if a.longPoll {
		last.beganAt = now
	}
}
