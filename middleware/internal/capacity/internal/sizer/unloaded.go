package sizer

// unloaded knows how long each kind of request takes when the origin has least else to do. That
// rests on a few requests, and goes stale when the mix changes. So it only suggests what to try,
// unless nothing can be tried.
type unloaded [kinds]struct {
	weight float64
	// These are means: of the time taken, and of the requests in flight.
	seconds, inFlight float64
	// late counts the latest requests that all took half as long again, and lately is the time that
	// the kind has taken among the last hundred or so.
	late   int
	lately float64
}

// compare notes whether a request took about as long as it does unloaded.
func (u *unloaded) compare(kind int, seconds float64) {
	for i := range u {
		u[i].lately *= 0.99
	}
	k := &u[kind]
	k.lately += seconds
	k.late++
	const jitter = 0.02
	if k.weight == 0 || seconds <= 1.5*k.seconds+jitter {
		k.late = 0
	}
}

// showsNoQueue reports whether each kind that takes a fifth of the time is still sometimes quick. A
// queue at the origin delays every request, however much their work varies.
func (u *unloaded) showsNoQueue() bool {
	var all, longestLate float64
	for _, k := range u {
		all += k.lately
		if k.late >= 4 {
			longestLate = max(longestLate, k.lately)
		}
	}
	return longestLate <= all/5
}

// learn counts a request the more, the fewer were in flight when it began.
func (u *unloaded) learn(kind int, seconds, inFlight float64) {
	const kept = 0.999
	k, weight := &u[kind], 1/(inFlight*inFlight*inFlight)
	k.weight = kept*k.weight + weight
	k.seconds += (seconds - k.seconds) * weight / k.weight
	k.inFlight += (inFlight - k.inFlight) * weight / k.weight
}

// slowdown returns how many times as long a trial's requests took as they do unloaded. It leaves
// out kinds that were only ever seen in a crowd, and is 1 if that is all of them.
func (u *unloaded) slowdown(t *trial) float64 {
	least := t.inFlight() / 2
	for _, k := range u {
		if k.weight > 0 {
			least = min(least, k.inFlight)
		}
	}
	var loaded, alone float64
	for i, k := range u {
		if k.weight > 0 && k.inFlight <= min(least+6, t.inFlight()/2) {
			loaded += t.byKind[i].sum
			alone += t.byKind[i].count * k.seconds
		}
	}
	if alone == 0 {
		return 1
	}
	return loaded / alone
}
