package sizer

// unloaded knows how long each kind of request takes when the origin has least else to do. That
// rests on a few requests, and goes stale when the mix changes. So it only suggests what to try,
// unless nothing can be tried.
type unloaded [kinds]struct {
	weight float64
	// These are means: of the time taken, and of the requests in flight.
	seconds, inFlight float64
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
