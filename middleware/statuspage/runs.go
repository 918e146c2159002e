package statuspage

import (
	"container/list"
	"hash/maphash"
	"strings"
	"time"

	"github.com/botbudget/botbudget/internal/stretch"
)

const (
	// Up to openRuns, any caller is followed. From there to maxRuns, only one
	// that has called before.
	openRuns = 4_000
	maxRuns  = 20_000

	// Two filters of 2 MiB take under 1% of a million new callers in each pause
	// for returning ones.
	filterBits   = 1 << 24
	filterProbes = 4
)

// A run is one caller's requests since its last pause.
type run struct {
	caller string
	label  label
	stretch.Stretch
}

// runs follows callers until they pause. Nothing else evicts one, and most of
// the room is kept for callers that return, so that a flood of one-off callers
// neither ends a run nor keeps one from starting.
type runs struct {
	byCaller map[string]*list.Element
	byLast   list.List // of *run, the longest silent first
	recent   recentCallers
	// now never goes back, though decisions arrive as their responses end.
	now time.Time
	// overflowed is when a returning caller last found no room.
	overflowed time.Time
}

func (rs *runs) add(caller string, l label, at time.Time) {
	if at.After(rs.now) {
		rs.now = at
	}
	rs.dropSomePaused()
	e := rs.byCaller[caller]
	if e == nil {
		if e = rs.admit(caller); e == nil {
			return
		}
	}
	r := e.Value.(*run)
	r.label = l
	r.Add(rs.now)
	rs.byLast.MoveToBack(e)
}

// dropSomePaused frees room faster than add takes it, in constant time.
func (rs *runs) dropSomePaused() {
	for range 2 {
		e := rs.byLast.Front()
		if e == nil || !e.Value.(*run).Over(rs.now) {
			return
		}
		delete(rs.byCaller, rs.byLast.Remove(e).(*run).caller)
	}
}

func (rs *runs) admit(caller string) *list.Element {
	if len(rs.byCaller) >= openRuns && !rs.recent.add(caller, rs.now) {
		return nil
	}
	if len(rs.byCaller) >= maxRuns {
		rs.overflowed = rs.now
		return nil
	}
	if rs.byCaller == nil {
		rs.byCaller = map[string]*list.Element{}
	}
	r := &run{caller: strings.Clone(caller)}
	e := rs.byLast.PushBack(r)
	rs.byCaller[r.caller] = e
	return e
}

// long returns the runs that have lasted for stretch.Long and are not over.
func (rs *runs) long(now time.Time) []run {
	var long []run
	for e := rs.byLast.Back(); e != nil && !e.Value.(*run).Over(now); e = e.Prev() {
		if r := e.Value.(*run); r.Length() >= stretch.Long {
			long = append(long, *r)
		}
	}
	return long
}

// recentCallers is a pair of Bloom filters that remembers a caller for at least
// one pause. It allocates on first use.
type recentCallers struct {
	seed              maphash.Seed
	current, previous *filter
	rotated           time.Time
}

type filter [filterBits / 64]uint64

// add records a caller, and reports whether it was probably there already.
func (c *recentCallers) add(caller string, now time.Time) bool {
	if c.current == nil {
		*c = recentCallers{maphash.MakeSeed(), new(filter), new(filter), now}
	}
	if age := now.Sub(c.rotated); age >= stretch.Pause {
		c.current, c.previous, c.rotated = c.previous, c.current, now
		clear(c.current[:])
		if age >= 2*stretch.Pause {
			clear(c.previous[:])
		}
	}
	hash := maphash.String(c.seed, caller)
	inCurrent, inPrevious := true, true
	for i := range uint64(filterProbes) {
		bit := (hash + i*(hash>>32|1)) % filterBits
		word, mask := bit/64, uint64(1)<<(bit%64)
		inCurrent = inCurrent && c.current[word]&mask != 0
		inPrevious = inPrevious && c.previous[word]&mask != 0
		c.current[word] |= mask
	}
	return inCurrent || inPrevious
}
