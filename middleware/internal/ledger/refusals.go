package ledger

import (
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

const (
	// maxRefusalAge is how long another replica's reset or refund can go unseen.
	maxRefusalAge = time.Second
	// maxRefusalBytes bounds all remembered refusals. Each bucket counts as
	// bucketBytes and its text.
	maxRefusalBytes = 4 << 20
	bucketBytes     = 256
	// ownerStripes is how many groups of owners are told apart when one changes.
	ownerStripes = 1 << 14
)

// refusals remembers what a remote store has just refused, so that a caller who
// keeps asking costs no round trip. It answers only the very same request: the same
// buckets, limits and costs. It never admits.
type refusals struct {
	seed  maphash.Seed
	clock func() time.Time

	mu        sync.Mutex
	byRequest map[uint64]*refusal
	bytes     int
	emptied   time.Time
	// changes counts the calls that have ended, and changed has its value when each
	// stripe's owners last may have been written to.
	changes uint64
	changed [ownerStripes]uint64
}

// A refusal does not change once it is remembered.
type refusal struct {
	buckets []limiter.Bucket
	states  []limiter.State
	changes uint64 // refusals.changes before the store was asked
	// The store decided between asked and answered, on the requests' clock. Life
	// runs from the first and waits from the second, so neither errs against a caller.
	asked, answered time.Time
	life            time.Duration
	began           time.Time // on the real clock, which a store follows though the other may stand still
}

func newRefusals(clock func() time.Time) *refusals {
	return &refusals{seed: maphash.MakeSeed(), clock: clock, byRequest: map[uint64]*refusal{}}
}

func (m *refusals) key(buckets []limiter.Bucket) (key uint64) {
	for i := range buckets {
		b := &buckets[i]
		key = key*31 + maphash.String(m.seed, b.Owner)
		key = key*31 + maphash.String(m.seed, b.Name) + uint64(b.Cost) //nolint:gosec // A hash.
	}
	return key
}

func (m *refusals) stripe(owner string) *uint64 {
	return &m.changed[maphash.String(m.seed, owner)%ownerStripes]
}

// recall returns the states that the store would refuse the request with, if those
// are known.
func (m *refusals) recall(now time.Time, buckets []limiter.Bucket) ([]limiter.State, bool) {
	key := m.key(buckets)
	m.mu.Lock()
	r := m.byRequest[key]
	current := r != nil && m.unchanged(r)
	m.mu.Unlock()
	if !current || r.expired(now) || !slices.Equal(r.buckets, buckets) {
		return nil, false
	}
	age := max(now.Sub(r.answered), 0)
	states := slices.Clone(r.states)
	for i := range states {
		states[i].Wait = max(states[i].Wait-age, 0)
		states[i].Reset = max(states[i].Reset-age, 0)
	}
	return states, true
}

func (r *refusal) expired(now time.Time) bool {
	return now.Before(r.asked) || max(now.Sub(r.asked), time.Since(r.began)) >= r.life
}

// unchanged looks only at the owners that refused. Any other may be shared by all
// callers, and its numbers are not in a refusal.
func (m *refusals) unchanged(r *refusal) bool {
	for i := range r.states {
		if r.states[i].Wait > 0 && *m.stripe(r.buckets[i].Owner) > r.changes {
			return false
		}
	}
	return true
}

// mark is called before the store is asked, so that record can tell whether the
// answer was overtaken.
func (m *refusals) mark() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changes
}

// forget drops the refusals by the buckets' owners, after a call that may have written
// to them. states is nil unless the call was refused. It then spares the owners that
// refused: a store of several servers may have charged and refunded the others.
func (m *refusals) forget(buckets []limiter.Bucket, states []limiter.State) {
	refused := func(owner string) bool {
		for i := range states {
			if states[i].Wait > 0 && buckets[i].Owner == owner {
				return true
			}
		}
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changes++
	for i := range buckets {
		if owner := buckets[i].Owner; !refused(owner) {
			*m.stripe(owner) = m.changes
		}
	}
}

// record takes note of a call to the store, and keeps its buckets.
func (m *refusals) record(req limiter.Request, a attempt, res limiter.Result) {
	if res.Allowed || req.Adjust {
		m.forget(req.Buckets, nil)
		return
	}
	m.forget(req.Buckets, res.Buckets)
	life := maxRefusalAge
	bytes := 0
	for i, b := range req.Buckets {
		life = min(life, holdsFor(b, res.Buckets[i]))
		bytes += bucketBytes + len(b.Owner) + len(b.Name)
	}
	if life <= 0 {
		return
	}
	r := &refusal{
		buckets: req.Buckets, states: slices.Clone(res.Buckets),
		changes: a.changes, asked: req.Now, answered: m.clock(), life: life, began: a.began,
	}
	if r.answered.Before(r.asked) {
		return
	}
	key := m.key(req.Buckets)
	m.mu.Lock()
	defer m.mu.Unlock()
	// Emptying no more often than this keeps a crowd from pushing everyone out.
	if m.bytes+bytes > maxRefusalBytes && req.Now.Sub(m.emptied).Abs() >= maxRefusalAge {
		clear(m.byRequest)
		m.bytes = 0
		m.emptied = req.Now
	}
	if m.bytes+bytes <= maxRefusalBytes {
		m.byRequest[key] = r
		m.bytes += bytes
	}
}

// holdsFor returns how long b's part in a refusal stays as s has it, but for the
// passing of time.
func holdsFor(b limiter.Bucket, s limiter.State) time.Duration {
	need := b.Cost + b.Hold.Tokens
	if b.Hold.UpTo {
		need = b.Cost + 1
	}
	switch {
	case s.OnlyHeld:
		return 0 // a hold may end at any moment
	case b.Block > 0, s.Wait == limiter.Never:
		return 0 // any request may be the one that starts a block
	case s.Wait == 0 && s.Remaining < 2*need:
		return 0 // one request elsewhere turns it, as with an unused nonce
	case s.Wait == 0:
		return maxRefusalAge
	case b.Period != limiter.Rolling:
		return s.Wait
	}
	// Remaining grows with the next token, and the rest of the cost comes after that.
	rest := float64(max(need-s.Remaining-1, 0)) * float64(b.Window.Microseconds()) / float64(b.Quota)
	return s.Wait - time.Duration(math.Ceil(rest))*time.Microsecond
}
