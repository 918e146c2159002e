package capacity

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/internal/capacity/internal/lanes"
)

func (s *stream) slotTime() float64 { return float64(s.served) * s.work.Seconds() }

func onRoute(route string, ticket func() Ticket) func() Ticket {
	return func() Ticket {
		t := ticket()
		t.Route = route
		return t
	}
}

func TestClassesShareTimeByWeightAndLanesEvenly(t *testing.T) {
	w := newWorld(1, 40, 40)
	greedy := func(class Class, route string, work time.Duration) *stream {
		return w.start(&stream{perSecond: 30 / work.Seconds(), ticket: onRoute(route, w.anyone(class)), work: work})
	}
	slow, quick := greedy(Visitor, "slow", 2*commitPage), greedy(Visitor, "quick", commitPage/2)
	programs, browsers := greedy(Program, "slow", commitPage), greedy(Browser, "slow", commitPage)
	w.run(time.Minute)
	all := slow.slotTime() + quick.slotTime() + programs.slotTime() + browsers.slotTime()
	for s, weight := range map[*stream]float64{slow: 4, quick: 4, programs: 4, browsers: 1} {
		assert.InEpsilon(t, weight/13, s.slotTime()/all, 0.15)
	}
}

func TestInternalGoesFirstOutright(t *testing.T) {
	w := newWorld(1, 4, 4)
	internal := w.start(&stream{perSecond: 100, ticket: w.anyone(Internal), work: commitPage})
	accounts := w.start(&stream{perSecond: 100, ticket: w.anyone(Account), work: commitPage})
	w.run(time.Minute)
	assert.Less(t, accounts.served, internal.served/100)
}

func TestNoSwarmKeepsOutTheRest(t *testing.T) {
	for name, ticket := range map[string]func(*world) func() Ticket{
		"no cookies":    func(w *world) func() Ticket { return w.anyone(Browser) },
		"new passes":    func(w *world) func() Ticket { return w.anyone(Visitor) },
		"30 old passes": func(w *world) func() Ticket { return w.regulars(Visitor, 30, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(1, 4, 4)
			others := map[string]*stream{
				"readers":   w.readers(),
				"tools":     w.start(&stream{perSecond: 4, ticket: w.regulars(Program, 4, 0), work: page}),
				"a crawler": w.start(&stream{perSecond: 1, ticket: w.regulars(Listed, 1, 0), work: page}),
				"newcomers": w.start(&stream{perSecond: 1.5, work: page, ticket: func() Ticket {
					ticket := w.anyone(Browser)()
					ticket.URL = 1
					return ticket
				}}),
			}
			onSwarmed := w.start(&stream{perSecond: 1, ticket: w.regulars(Visitor, 20, 0), work: commitPage})
			w.run(5 * time.Second)
			w.start(&stream{perSecond: 200, ticket: ticket(w), work: commitPage})
			assert.Greater(t, w.busyFor(2*time.Minute), 0.7)
			for who, s := range others {
				assert.Greater(t, s.share(), 0.99, who)
			}
			assert.Greater(t, onSwarmed.share(), 0.9)
		})
	}
}

func TestToolsThatWereServedBeforeGoAheadOfASwarmThatCallsItselfOne(t *testing.T) {
	w := newWorld(1, 4, 4)
	tools := w.start(&stream{perSecond: 4, work: page, ticket: func() Ticket {
		party := 1 + w.random.Uint64N(4)
		return Ticket{Class: Program, Route: "default", URL: party, Party: party, Source: party}
	}})
	w.run(time.Minute)
	w.start(&stream{perSecond: 200, ticket: w.anyone(Program), work: commitPage})
	w.run(2 * time.Minute)
	assert.Greater(t, tools.share(), 0.99)
}

func TestFewerSlotsKeepNobodyWaitingForASwarmsSlowPages(t *testing.T) {
	w := newWorld(1, 100, 32)
	w.start(&stream{perSecond: 200, ticket: w.anyone(Browser), work: time.Minute})
	pages := w.readers()
	w.run(time.Second)
	w.gate.Resize(4)
	w.run(20 * time.Second)
	assert.Zero(t, pages.shed)
}

func TestAnAddressAndItsPassCannotMakeAURLFamiliar(t *testing.T) {
	for source, want := range map[uint64]int{1 << 32: 3, 2 << 32: 4} {
		s := lanes.New()
		s.Resize(4)
		for _, ticket := range []Ticket{{URL: 7, Party: 1 << 32, Source: 1 << 32}, {URL: 7, Party: 2 << 32, Source: source}} {
			r := &lanes.Request{Ticket: ticket}
			require.True(t, s.Arrive(r, 0))
			s.Release(r, true, time.Second)
		}
		served := 0
		for party := range uint64(10) {
			if s.Arrive(&lanes.Request{Ticket: Ticket{Class: Browser, URL: 7, Party: party, Source: party}}, time.Second) {
				served++
			}
		}
		assert.Equal(t, want, served)
	}
}

func TestNoBoundIsPassedAndNothingLeaks(t *testing.T) {
	for seed := range uint64(5) {
		w := newWorld(seed, 8, 8)
		var streams []*stream
		for class := range Classes {
			streams = append(streams,
				w.start(&stream{perSecond: 200, ticket: w.anyone(class), work: page}),
				w.start(&stream{perSecond: 100, ticket: onRoute("other", w.regulars(class, 3, 5)), work: commitPage}))
		}
		totals := func() (inUse, waiting int) {
			for _, lane := range w.gate.Load().Lanes {
				inUse, waiting = inUse+lane.InUse, waiting+lane.Waiting
			}
			return inUse, waiting
		}
		for range 500 {
			w.run(10 * time.Millisecond)
			inUse, waiting := totals()
			require.LessOrEqual(t, inUse, 8)
			require.LessOrEqual(t, waiting, lanes.MaxWaiting)
		}
		for _, s := range streams {
			s.stopped = true
		}
		w.run(5 * time.Second)
		inUse, waiting := totals()
		require.Zero(t, inUse+waiting+len(w.gate.waiters))
	}
}

func TestInventedURLsAndAddressesTakeNoMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	w := newWorld(1, 100, Auto)
	w.start(w.load(0.5, page))
	w.run(10 * time.Second)
	before := heap()
	w.run(2 * time.Minute) // 200,000 more
	assert.Less(t, heap()-before, int64(200<<10))
	runtime.KeepAlive(w)
}
