// Package capacity bounds the requests that are being worked on. Its packages lanes and sizer
// choose who goes next and find the bound; this one makes goroutines wait for them.
package capacity

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/capacity/internal/lanes"
	"github.com/botbudget/botbudget/middleware/internal/capacity/internal/sizer"
)

type (
	// A Ticket says who is asking for what.
	Ticket = lanes.Ticket
	// A Class is a kind of caller.
	Class = lanes.Class
	// A Use is one lane's part of the load.
	Use = lanes.Use
)

// The classes.
const (
	Internal = lanes.Internal
	Account  = lanes.Account
	Visitor  = lanes.Visitor
	Listed   = lanes.Listed
	Signer   = lanes.Signer
	Program  = lanes.Program
	Browser  = lanes.Browser
	Classes  = lanes.Classes
)

const (
	// Auto is the number of slots of a Gate that finds its own.
	Auto = -1
	// usualWait is how long a request waits unless its Terms say.
	usualWait = time.Second
	// shortQueue is one that is worth a long wait even in an overload, when slots may be slow to
	// fall free. A swarm's is longer.
	shortQueue = 16
	// tick is how often the sizer is told of a crowd in which nothing moves.
	tick = 100 * time.Millisecond
)

// Terms are how a request asks for a slot.
type Terms struct {
	// Wait is how long it may wait in all, and Waited how long it has already. A nil Wait is a
	// second. With Auto it is as long as a burst lasts, but for long queues in an overload.
	Wait   *time.Duration
	Waited time.Duration
	// Trial says that it never waits, and is served even if it is shed.
	Trial bool
	// IsCall says that it may be slow by its nature, and is not what swarms send.
	IsCall bool
}

// A Gate hands out slots. It is safe for concurrent use.
type Gate struct {
	clock func() time.Time
	// moves counts the slots that were given back.
	moves atomic.Uint64

	mu sync.Mutex
	// read is the latest reading of the clock. elapsed goes on from it, and never back.
	read    time.Time
	elapsed time.Duration
	// lanes is nil until the Gate first has a bound, and sizer unless that is Auto.
	lanes *lanes.Scheduler
	sizer *sizer.Sizer
	// waiters finds the slot of each request that waits.
	waiters map[*lanes.Request]*Slot
	ticking bool
	shed    [Classes]uint64
}

// NewGate returns a Gate with no bound, which must not be entered until it has had one.
func NewGate(clock func() time.Time) *Gate {
	return &Gate{clock: clock, waiters: map[*lanes.Request]*Slot{}}
}

// lock returns the time for lanes and sizer.
func (g *Gate) lock() (now time.Duration) { return g.lockAt(g.clock()) }

func (g *Gate) lockAt(read time.Time) (now time.Duration) {
	g.mu.Lock()
	passed := read.Sub(g.read)
	if passed > 0 && !g.read.IsZero() {
		g.elapsed += passed
	}
	// Requests reach the lock out of order. If it is by more than that, the clock was set back.
	if passed > 0 || passed < -time.Minute {
		g.read = read
	}
	return g.elapsed
}

// unlock first serves whoever now has room.
func (g *Gate) unlock(now time.Duration) {
	defer g.mu.Unlock()
	if g.sizer != nil {
		g.lanes.Resize(slotsFor(g.sizer.Bound()))
	}
	for r := g.lanes.Next(now); r != nil; r = g.lanes.Next(now) {
		g.waiters[r].begin(now, false)
		g.wake(r)
	}
	if g.sizer != nil && g.lanes.Crowded() && !g.ticking {
		g.ticking = true
		time.AfterFunc(tick, g.tellOfCrowd)
	}
}

// slotsFor returns the fewest slots of which one lane may fill so many.
func slotsFor(bound int) int { return (4*bound + 2) / 3 }

func (g *Gate) wake(r *lanes.Request) {
	close(g.waiters[r].decided)
	delete(g.waiters, r)
}

func (g *Gate) tellOfCrowd() {
	now := g.lock()
	defer g.unlock(now)
	g.ticking = false
	if g.sizer != nil && g.lanes.Crowded() {
		g.sizer.Crowded(now, false)
	}
}

// Resize sets the number of slots, which may be [Auto], or with zero lifts the bound. Those in
// use stay so, and so does a number that Auto has found.
func (g *Gate) Resize(slots int) {
	g.mu.Lock()
	if g.lanes == nil && slots == 0 {
		g.mu.Unlock()
		return
	}
	defer g.unlock(g.elapsed)
	if g.lanes == nil {
		g.lanes = lanes.New()
	}
	switch {
	case slots != Auto:
		g.sizer = nil
		g.lanes.Resize(slots)
	case g.sizer == nil:
		g.sizer = sizer.New()
	}
}

// An Outcome is what became of a request at a Gate.
type Outcome struct {
	// Shed says that it got no slot: its wait ran out, or its context ended, or too many wait.
	Shed   bool
	Queued bool
}

// Enter returns a slot, which is nil if the request is shed and not on trial. at is the clock's time.
func (g *Gate) Enter(ctx context.Context, t Ticket, terms Terms, at time.Time) (*Slot, Outcome) {
	s, wait, shed := g.arrive(t, terms, at)
	if wait == 0 {
		return s, Outcome{Shed: shed}
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	if !s.await(ctx, timer.C) {
		return nil, Outcome{Shed: true, Queued: true}
	}
	return s, Outcome{Queued: true}
}

// arrive returns how long the slot is to be waited for, if it is. A flood comes by here, so it
// makes no Slot for a request that is shed at once.
func (g *Gate) arrive(t Ticket, terms Terms, at time.Time) (_ *Slot, wait time.Duration, shed bool) {
	now := g.lockAt(at)
	defer g.unlock(now)
	r := lanes.Request{Ticket: t}
	if g.lanes.Arrive(&r, now) {
		return g.slotFor(&r, terms).begin(now, false), 0, false
	}
	if g.sizer != nil {
		g.sizer.Crowded(now, !terms.IsCall)
	}
	isBurst := g.sizer != nil && !g.sizer.Overloaded(now)
	if terms.Trial {
		wouldOnlyWait := isBurst || g.lanes.IsOwed(&r, now)
		if wouldOnlyWait {
			g.lanes.Grant(&r, now)
		} else {
			g.shed[t.Class]++
		}
		return g.slotFor(&r, terms).begin(now, true), 0, !wouldOnlyWait
	}
	wait = terms.patience(isBurst || g.sizer != nil && r.Ahead() < shortQueue)
	if wait <= 0 || !g.lanes.MayWait(&r, now) {
		g.countShed(t.Class)
		return nil, 0, true
	}
	s := g.slotFor(&r, terms)
	g.enqueue(s, now)
	return s, wait, false
}

func (g *Gate) slotFor(r *lanes.Request, terms Terms) *Slot {
	return &Slot{gate: g, request: *r, onTrial: terms.Trial}
}

func (g *Gate) countShed(class Class) {
	g.shed[class]++
	if g.sizer != nil {
		g.sizer.Shed()
	}
}

func (t *Terms) patience(isHopeful bool) time.Duration {
	switch {
	case t.Wait != nil:
		return *t.Wait - t.Waited
	case isHopeful:
		return sizer.Burst - t.Waited
	}
	return usualWait - t.Waited
}

func (g *Gate) enqueue(s *Slot, now time.Duration) {
	s.decided = make(chan struct{})
	g.waiters[&s.request] = s
	if displaced := g.lanes.Enqueue(&s.request, now); displaced != nil {
		g.wake(displaced)
	}
}

// A Load is how a Gate is being used.
type Load struct {
	// Slots is zero for no bound.
	Slots int
	Lanes []Use
	// Shed counts all requests so far.
	Shed [Classes]uint64
}

// Load returns the present one.
func (g *Gate) Load() Load {
	now := g.lock()
	defer g.mu.Unlock()
	if g.lanes == nil {
		return Load{}
	}
	return Load{Slots: g.lanes.Slots(), Lanes: g.lanes.Uses(now), Shed: g.shed}
}
