package retrybudget

// How far a run may go on at no charge, in ways that a loop and honest work share.
const (
	// mostPauses is how many of its failures may follow a pause.
	mostPauses = RunLength
	// mostSessions is how often it may move to another session.
	mostSessions = 20
	// mostBackoffs is how many failures of one request backoff may follow.
	mostBackoffs = 10
)

// A run is the failures in a row of one request or one endpoint.
type run struct {
	// beganAt, endedAt, session and fault are of the latest attempt that failed.
	beganAt, endedAt moment
	// refusedAt is when a retry was last refused since then, or zero.
	refusedAt moment
	session   uint32
	fault     fault

	length uint8
	// pauses and sessions count the failures that came after a pause, and in another
	// session than the one before.
	pauses, sessions uint8
}

// followedBy returns the run with one more failure. One with no length starts it afresh.
func (r run) followedBy(failure run) run {
	next := failure
	next.beganAt = max(failure.beganAt, r.beganAt)
	if r.length == 0 || failure.length == 0 {
		return next
	}
	next.length, next.pauses, next.sessions = min(r.length+1, RunLength), r.pauses, r.sessions
	if failure.beganAt >= r.endedAt.add(calm) {
		next.pauses = min(r.pauses+1, mostPauses)
	}
	if failure.session != r.session {
		next.sessions = min(r.sessions+1, mostSessions)
	}
	return next
}

// allowsSession reports whether a request has left a session that may have been at fault.
func (r *run) allowsSession(session uint32) bool {
	return session != 0 && session != r.session && r.sessions < mostSessions
}

// allowsAnotherLook reports whether a request has paused after a failure that may have
// been an outage.
func (r *run) allowsAnotherLook(now moment) bool {
	paused := now >= max(r.endedAt, r.refusedAt).add(calm)
	// The floor has its next retry ready for a loop that waits as it is told.
	waitedForFloor := r.refusedAt != 0 && now >= r.refusedAt.add(FloorWindow/FloorQuota/2)
	return r.fault == eitherFault && paused && !waitedForFloor && r.pauses < mostPauses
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
