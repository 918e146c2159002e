package limiter

import "time"

// fullFor is how long a store counts as full after it last lacked room.
const fullFor = time.Minute

// Pressure says whether a [Memory] is too small for its callers.
type Pressure struct {
	_ struct{}

	// Full reports that Forgotten has grown within the last minute.
	Full bool
	// Forgotten counts the buckets and blocks that were dropped early, or never
	// stored, for lack of room. Each gave its owner a fresh budget.
	Forgotten uint64
}

// Pressure returns the state at time now, on the clock of Request.Now.
func (m *Memory) Pressure(now time.Time) Pressure {
	var p Pressure
	at := m.micros(now)
	for i := range m.tables {
		t := &m.tables[i]
		t.mu.Lock()
		p.Forgotten += t.forgotten
		forgotLately := t.forgotten > 0 && max(at-t.forgotAt, t.forgotAt-at) < fullFor.Microseconds()
		p.Full = p.Full || forgotLately
		t.mu.Unlock()
	}
	return p
}
