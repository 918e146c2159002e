package lanes

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A kind sets apart the lanes of one class on one route.
type kind uint8

const (
	unfamiliar kind = iota
	familiar
	// resumed is for requests that gave up a slot to wait for their callers.
	resumed
	light
)

type laneKey struct {
	route string
	class Class
	kind  kind
}

type lane struct {
	laneKey
	id int
	usage
	// typical is about how long its requests take, in seconds.
	typical float64
	queue   []*Request
}

// isCapped reports whether it must leave some of the slots to others.
func (l *lane) isCapped() bool {
	return l.class != Internal && (l.kind == unfamiliar || l.kind == resumed)
}

func inOrder(a, b *Request) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.arrival, b.arrival))
}

func (l *lane) insert(r *Request) {
	at, _ := slices.BinarySearchFunc(l.queue, r, inOrder)
	l.queue = slices.Insert(l.queue, at, r)
}

func (l *lane) remove(r *Request) {
	at, _ := slices.BinarySearchFunc(l.queue, r, inOrder)
	l.queue = slices.Delete(l.queue, at, at+1)
}

func (l *lane) took(d time.Duration) {
	const step = 0.1
	l.typical = cmp.Or(l.typical, d.Seconds())
	l.typical += step * (d.Seconds() - l.typical)
}

// usageSpan is how long slot time counts against a class or a lane.
const usageSpan = 2 * time.Second

// A usage is the slots that a class or a lane holds, and their mean of late. So a request is
// charged the time that it really takes, as it takes it.
type usage struct {
	held int
	mean float64
	at   time.Duration
}

func (u *usage) advance(now time.Duration) {
	if now > u.at {
		held := float64(u.held)
		u.mean = held + (u.mean-held)*fade(now-u.at, usageSpan)
		u.at = now
	}
}

func (u *usage) add(slots int, now time.Duration) {
	u.advance(now)
	u.held += slots
}

// level counts what is held now as well, or slots that fall free together would all go one way.
func (u *usage) level(now time.Duration) float64 {
	u.advance(now)
	return u.mean + float64(u.held)/4
}

// fade returns how much of a figure is left after a time.
func fade(elapsed, span time.Duration) float64 { return math.Exp(-float64(elapsed) / float64(span)) }
