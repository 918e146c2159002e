package capacity

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	commitPage, page, asset = 200 * time.Millisecond, 30 * time.Millisecond, 2 * time.Millisecond
	seeds                   = 2
)

// eachOrigin runs a test on origins of several sizes, each under several seeds.
func eachOrigin(t *testing.T, test func(*testing.T, *world)) {
	for _, workers := range []int{2, 4, 100} {
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprint(workers, " workers, seed ", seed), func(t *testing.T) { test(t, newWorld(seed, workers, Auto)) })
		}
	}
}

// load returns anonymous requests for so many times what the origin can serve.
func (w *world) load(times float64, work time.Duration) *stream {
	return &stream{perSecond: times * float64(w.workers) / work.Seconds(), ticket: w.anyone(Browser), work: work}
}

// swarm starts ten times what a small origin can serve, and less for a large one to keep tests quick.
func (w *world) swarm() *stream {
	if w.workers >= 100 {
		return w.start(w.load(1.5, commitPage))
	}
	return w.start(w.load(10, commitPage))
}

func (w *world) readers() (pages *stream) {
	w.start(&stream{perSecond: 18, ticket: w.regulars(Visitor, 20, 3), work: asset})
	return w.start(&stream{perSecond: 6, ticket: w.regulars(Visitor, 20, 10), work: page})
}

// assertFound checks the number after 15 s, and that it then stays near for most of a minute.
func assertFound(t *testing.T, w *world) {
	t.Helper()
	isNear := func() bool { return w.workers <= 2*w.gate.Load().Slots && w.gate.Load().Slots <= 2*w.workers }
	w.run(15 * time.Second)
	assert.True(t, isNear(), "%d slots after 15 s", w.gate.Load().Slots)
	near, busy := 0, 0.0
	for range 60 {
		busy += w.busyFor(time.Second) / 60
		if isNear() {
			near++
		}
	}
	assert.GreaterOrEqual(t, near, 50, "seconds near, of 60")
	assert.Greater(t, busy, 0.7)
}

func TestAutoStartedUnderLoad(t *testing.T) {
	eachOrigin(t, func(t *testing.T, w *world) {
		w.swarm()
		pages := w.readers()
		assertFound(t, w)
		assert.Greater(t, pages.share(), 0.97)
	})
}

func TestAutoAfterHalfAnHourOfOverload(t *testing.T) {
	for _, workers := range []int{2, 4, 100} {
		w := newWorld(1, workers, Auto)
		w.start(w.load(1.2, commitPage))
		w.run(30 * time.Minute)
		assertFound(t, w)
	}
}

func TestAutoWhenTheMixOfRoutesChanges(t *testing.T) {
	eachOrigin(t, func(t *testing.T, w *world) {
		for _, route := range []string{"default", "other"} { // within one lane, and then across two
			quick := w.load(1.5, 2*page)
			quick.ticket = func() Ticket {
				ticket := w.anyone(Browser)()
				ticket.Route = route
				return ticket
			}
			w.start(quick)
			w.run(15 * time.Second)
			quick.stopped = true
			slow := w.swarm()
			assertFound(t, w)
			slow.stopped = true
		}
	})
}

func TestAutoWhenTheOriginSlowsForGood(t *testing.T) {
	eachOrigin(t, func(t *testing.T, w *world) {
		w.swarm()
		w.run(30 * time.Second)
		w.slowness = 3
		assertFound(t, w)
	})
}

func TestAutoFollowsTheWorkers(t *testing.T) {
	for _, change := range [][2]int{{40, 10}, {10, 40}} {
		w := newWorld(1, change[0], Auto)
		w.start(&stream{perSecond: 400, ticket: w.anyone(Browser), work: commitPage})
		w.run(30 * time.Second)
		w.workers = change[1]
		assertFound(t, w)
	}
}

func TestAutoServesALoadThatFits(t *testing.T) {
	eachOrigin(t, func(t *testing.T, w *world) {
		fits := w.start(w.load(0.8, commitPage))
		w.run(15 * time.Second)
		assert.Greater(t, fits.share(), 0.9)
		fits.served, fits.shed = 0, 0
		w.run(time.Minute)
		assert.Greater(t, fits.share(), 0.99)
	})
}

func TestAutoShedsNothingOnAnOrdinaryDayWithBursts(t *testing.T) {
	for _, trial := range []bool{false, true} {
		eachOrigin(t, func(t *testing.T, w *world) {
			w.trial = trial
			streams := []*stream{w.readers(), w.start(w.load(0.2, commitPage))}
			for range 5 {
				w.run(20 * time.Second)
				burst := w.start(w.load(2, commitPage))
				w.run(time.Second)
				burst.stopped = true
				streams = append(streams, burst)
			}
			for _, s := range streams {
				assert.Zero(t, s.shed, "in shadow mode: %v", trial)
			}
		})
	}
}

func TestAutoLetsInCallsThatAreSlowByNature(t *testing.T) {
	for _, trial := range []bool{false, true} {
		w := newWorld(1, 1000, Auto)
		w.trial = trial
		w.start(&stream{perSecond: 10, ticket: w.regulars(Account, 5, 1), work: asset, isCall: true})
		calls := w.start(&stream{perSecond: 200, ticket: w.regulars(Account, 5, 1), work: 30 * time.Second, isCall: true})
		w.run(time.Second)
		calls.perSecond = 5
		w.run(10 * time.Minute)
		assert.Zero(t, calls.shed)
	}
}

func TestAutoShedsNothingOfSlowAndUnevenWorkThatFits(t *testing.T) {
	for seed := range uint64(5 * seeds) {
		for name, s := range map[string]stream{
			"a model's calls": {perSecond: 15, work: 1600 * time.Millisecond, spread: 1, isCall: true},
			"slow pages":      {perSecond: 10, work: 1600 * time.Millisecond, spread: 1},
			"exports":         {perSecond: 2, work: 25 * time.Second},
		} {
			w := newWorld(seed, 1000, Auto)
			s.ticket = w.anyone(Program)
			w.start(&s)
			w.run(5 * time.Minute)
			assert.Zero(t, s.shed, "%s, seed %d", name, seed)
		}
	}
}

func TestAutoFindsAnOriginOfSlowAndUnevenPagesInMinutes(t *testing.T) {
	for seed := range uint64(5 * seeds) {
		w := newWorld(seed, 8, Auto)
		w.start(&stream{perSecond: 80, ticket: w.anyone(Browser), work: 600 * time.Millisecond, spread: 1})
		pages := w.readers()
		w.run(2 * time.Minute)
		assert.Greater(t, w.busyFor(5*time.Minute), 0.5, "seed %d", seed)
		assert.Greater(t, pages.share(), 0.9, "seed %d", seed)
		assert.Less(t, w.gate.Load().Slots, 64, "seed %d", seed)
	}
}

func TestInShadowModeAutoEstimatesAndBlamesTheSwarm(t *testing.T) {
	eachOrigin(t, func(t *testing.T, w *world) {
		w.trial = true
		pages := w.readers()
		w.run(10 * time.Second)
		swarm := w.swarm()
		assertFound(t, w)
		assert.Less(t, swarm.share(), 0.7)
		assert.Greater(t, pages.share(), 0.9)
	})
}
