package capacity

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// A world is a Gate in front of an origin, on a clock that jumps from event to event.
type world struct {
	gate    *Gate
	random  *rand.Rand
	now     time.Duration
	events  events
	waiting []waiter
	trial   bool

	// The origin serves in order of arrival, and takes slowness times as long as it should.
	workers, working int
	slowness         float64
	backlog          []func()
	worked           time.Duration
}

type waiter struct {
	slot *Slot
	goOn func()
}

type event struct {
	at time.Duration
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func newWorld(seed uint64, workers, slots int) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), workers: workers, slowness: 1}
	w.gate = NewGate(func() time.Time { return time.Unix(1e9, 0).Add(w.now) })
	w.gate.Resize(slots)
	w.gate.ticking = true // the world ticks for it
	w.every(tick, func() {
		now := w.gate.lock()
		if g := w.gate; g.sizer != nil && g.lanes.Crowded() {
			g.sizer.Crowded(now, false)
		}
		w.gate.unlock(now)
		w.wake()
	})
	return w
}

func (w *world) after(d time.Duration, do func()) { heap.Push(&w.events, event{w.now + d, do}) }

func (w *world) every(d time.Duration, do func()) {
	w.after(d, func() {
		do()
		w.every(d, do)
	})
}

func (w *world) run(d time.Duration) {
	end := w.now + d
	for w.events[0].at <= end {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.do()
	}
	w.now = end
}

// A stream is requests at random times.
type stream struct {
	perSecond float64
	ticket    func() Ticket
	// work is the mean, give or take half.
	work time.Duration
	// spread, if it is set, makes it the median, and the work lognormal with this sigma.
	spread float64
	isCall bool

	stopped      bool
	served, shed int
}

func (s *stream) share() float64 { return float64(s.served) / float64(s.served+s.shed) }

func (w *world) start(s *stream) *stream {
	w.after(time.Duration(w.random.ExpFloat64()/s.perSecond*float64(time.Second)), func() {
		if !s.stopped {
			w.send(s)
			w.start(s)
		}
	})
	return s
}

func (w *world) send(s *stream) {
	slot, wait, shed := w.gate.arrive(s.ticket(), Terms{Trial: w.trial, IsCall: s.isCall}, w.gate.clock())
	decided := func(shed bool) {
		if shed {
			s.shed++
		} else {
			s.served++
		}
		if !shed || w.trial {
			w.serve(slot, s)
		}
	}
	if wait == 0 {
		decided(shed)
		return
	}
	w.waiting = append(w.waiting, waiter{slot, func() { decided(!slot.request.Holds()) }})
	w.after(wait, func() {
		if slot.request.Waits() {
			w.gate.countShed(slot.request.Class)
			slot.Cancel()
			w.wake()
		}
	})
	w.wake()
}

// wake stands for the goroutines that wait.
func (w *world) wake() {
	for i := 0; len(w.waiting) > len(w.gate.waiters); {
		next := w.waiting[i]
		if next.slot.request.Waits() {
			i++
			continue
		}
		w.waiting = slices.Delete(w.waiting, i, i+1)
		next.goOn()
	}
}

func (w *world) serve(slot *Slot, s *stream) {
	w.backlog = append(w.backlog, func() {
		luck := 0.5 + w.random.Float64()
		if s.spread > 0 {
			luck = math.Exp(s.spread * w.random.NormFloat64())
		}
		work := time.Duration(float64(s.work) * w.slowness * luck)
		w.after(work, func() {
			w.working--
			w.worked += work
			w.work()
			slot.Release()
			w.wake()
		})
	})
	w.work()
}

func (w *world) work() {
	for w.working < w.workers && len(w.backlog) > 0 {
		w.working++
		w.backlog[0]()
		w.backlog = w.backlog[1:]
	}
}

// busyFor runs the world, and returns the share of the time that the workers worked.
func (w *world) busyFor(d time.Duration) float64 {
	before := w.worked
	w.run(d)
	return float64(w.worked-before) / float64(d) / float64(w.workers)
}

// anyone is a party that is never seen again, asking for a URL that nobody else does.
func (w *world) anyone(class Class) func() Ticket {
	return func() Ticket {
		party := w.random.Uint64()
		return Ticket{Class: class, Route: "default", URL: w.random.Uint64(), Party: party, Source: party}
	}
}

// regulars are some parties with old passes. They ask for so many URLs, or with zero for any.
func (w *world) regulars(class Class, parties, urls uint64) func() Ticket {
	first := w.random.Uint64()
	return func() Ticket {
		t := w.anyone(class)()
		t.Party = first * (1 + w.random.Uint64N(parties))
		t.Source, t.Age = t.Party, time.Hour
		if urls > 0 {
			t.URL = 1 + w.random.Uint64N(urls)
		}
		return t
	}
}
