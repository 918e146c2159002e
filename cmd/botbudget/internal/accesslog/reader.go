package accesslog

import (
	"io"
	"maps"
	"slices"
	"time"
)

const (
	// DefaultWindow is how far out of order a line may be. Servers write a line
	// when its request ends, so the window has to outlast slow requests.
	DefaultWindow = 5 * time.Minute

	// MaxHeld bounds the lines that wait to be put in order, over all sources.
	// At the limit the window shrinks to fit.
	MaxHeld = 1 << 17
	// MaxHeldBytes bounds the total length of those lines in the same way.
	MaxHeldBytes = 64 << 20
)

// A Reader merges logs into one stream in time order. Entries of the same time
// keep the order of their sources, then of their lines.
type Reader struct {
	window  time.Duration
	waiting []*source // not yet opened
	active  []*source // by rising horizon
	held    queue
	clock   time.Time // of the last entry returned
	size    int       // of its line
	stats   Stats
	err     error
}

// NewReader returns a Reader of sources, which may be given in any order. A
// window that is not positive means [DefaultWindow].
func NewReader(sources []Source, window time.Duration) *Reader {
	if window <= 0 {
		window = DefaultWindow
	}
	r := &Reader{window: window, stats: Stats{Formats: map[string]int64{}}}
	for i, s := range sources {
		r.waiting = append(r.waiting, &source{Source: s, stats: &r.stats, rank: uint64(i) << rankShift})
	}
	return r
}

// Stats returns the counts so far, which run ahead of Next until it has
// returned io.EOF.
func (r *Reader) Stats() Stats {
	stats := r.stats
	stats.Formats = maps.Clone(stats.Formats)
	stats.Truncated = slices.Clone(stats.Truncated)
	return stats
}

// Next returns the next entry, or io.EOF after the last. Times never go back:
// an entry that comes too late for the window gets the time of the one before.
// Any other error names its source and is final.
func (r *Reader) Next() (Entry, error) {
	if r.waiting != nil {
		r.err = r.open()
	}
	for r.err == nil {
		if r.due() {
			e, size := r.held.pop()
			r.clock, r.size = e.Time, size
			return e, nil
		}
		r.err = r.pull()
	}
	return Entry{}, r.err
}

// LineSize returns how many bytes of line the entry last returned keeps alive.
func (r *Reader) LineSize() int { return r.size }

func (r *Reader) open() error {
	sources := r.waiting
	r.waiting = nil
	for _, s := range sources {
		if err := s.start(); err != nil {
			return err
		}
		if s.n > 0 || s.parked {
			r.active = append(r.active, s)
		}
	}
	slices.SortStableFunc(r.active, func(a, b *source) int { return a.horizon.Compare(b.horizon) })
	return nil
}

// due reports whether the earliest held entry need wait no longer.
func (r *Reader) due() bool {
	if r.held.len() == 0 {
		return false
	}
	if len(r.active) == 0 || r.held.len() >= MaxHeld || r.held.bytes >= MaxHeldBytes {
		return true
	}
	return r.held.earliest().Add(r.window).Before(r.active[0].horizon)
}

// pull holds one more entry, from the source that is furthest behind. A rotated
// file therefore stays unread until the merge comes near its first line.
func (r *Reader) pull() error {
	if len(r.active) == 0 {
		return io.EOF
	}
	s := r.active[0]
	if err := r.step(s); err != nil {
		return err
	}
	if s.n == 0 {
		r.active[0] = nil
		r.active = r.active[1:]
		return nil
	}
	for i := 1; i < len(r.active) && r.active[i].horizon.Before(s.horizon); i++ {
		r.active[i-1], r.active[i] = r.active[i], s
	}
	return nil
}

// step opens a source that is parked, or else holds its next entry.
func (r *Reader) step(s *source) error {
	if s.parked {
		return s.open()
	}
	next := &s.ahead[0]
	late := s.correctStrayTime()
	if next.Time.Before(r.clock) {
		next.Time, late = r.clock, true
	}
	if late {
		r.stats.Late++
	}
	r.held.push(next)
	return s.advance()
}
