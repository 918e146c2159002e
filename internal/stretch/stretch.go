// Package stretch defines "a caller that does not pause", so that the status
// page and replay name the same ones.
package stretch

import "time"

const (
	// Pause is the silence that ends a stretch.
	Pause = 5 * time.Minute
	// Long is the length from which a stretch is reported.
	Long = time.Hour
)

// A Stretch is one caller's requests since its last pause. The zero value has none.
type Stretch struct {
	first, last int64 // Unix microseconds, a third of the size of a time.Time
	Requests    int64
}

// Add counts a request, which starts the stretch afresh if it follows a pause.
// Times must not go back.
func (s *Stretch) Add(at time.Time) {
	if s.Over(at) {
		*s = Stretch{first: at.UnixMicro()}
	}
	s.last = at.UnixMicro()
	s.Requests++
}

// Over reports whether a request at now would start a new stretch.
func (s Stretch) Over(now time.Time) bool {
	return s.Requests == 0 || now.UnixMicro()-s.last >= Pause.Microseconds()
}

// First returns the time of the first request, in UTC.
func (s Stretch) First() time.Time { return time.UnixMicro(s.first).UTC() }

// Last returns the time of the latest request, in UTC.
func (s Stretch) Last() time.Time { return time.UnixMicro(s.last).UTC() }

// Length returns the time from the first request to the latest.
func (s Stretch) Length() time.Duration { return time.Duration(s.last-s.first) * time.Microsecond }
