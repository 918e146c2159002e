package capacity

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/capacity/internal/lanes"
	"github.com/botbudget/botbudget/middleware/internal/capacity/internal/sizer"
)

// A Slot is one request's place at a gate. It is safe for concurrent use.
type Slot struct {
	gate    *Gate
	onTrial bool
	// over says that it was given up for good.
	over atomic.Bool

	// The rest is under the gate's lock.
	request lanes.Request
	// decided is closed when the request leaves the queue.
	decided chan struct{}
	// sizer is the one that knows of job. It is nil while there is none.
	sizer *sizer.Sizer
	job   sizer.Job
	// paused says that the slot was given up for a while.
	paused bool
}

// begin tells the sizer that the origin has the request, and returns s.
func (s *Slot) begin(now time.Duration, unbound bool) *Slot {
	if s.gate.sizer != nil && !s.request.Light {
		s.sizer = s.gate.sizer
		s.job = s.sizer.Begin(now, s.request.Lane(), unbound)
	}
	return s
}

// await reports whether the request got a slot before it had to give up.
func (s *Slot) await(ctx context.Context, timeout <-chan time.Time) bool {
	select {
	case <-s.decided:
	case <-timeout:
	case <-ctx.Done():
	}
	g := s.gate
	now := g.lock()
	defer g.unlock(now)
	if s.request.Holds() {
		return true
	}
	s.vacate(now, false)
	g.countShed(s.request.Class)
	return false
}

// awaitTurn is await for a request that has resumed, and cannot be shed. The origin may be keeping
// a worker for it, behind which all that hold slots are stuck. So when no slot has moved for a
// second, one such request goes on without waiting for one.
func (s *Slot) awaitTurn(ctx context.Context) bool {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for moves := s.gate.moves.Load(); ; moves = s.gate.moves.Load() {
		select {
		case <-s.decided:
			return s.holds()
		case <-ctx.Done():
			s.pause()
			return false
		case <-ticker.C:
		}
		if s.gate.moves.CompareAndSwap(moves, moves+1) {
			s.force()
		}
	}
}

func (s *Slot) holds() bool {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	return s.request.Holds()
}

func (s *Slot) force() {
	g, r := s.gate, &s.request
	now := g.lock()
	defer g.unlock(now)
	if r.Waits() {
		g.lanes.Dequeue(r)
		g.lanes.Grant(r, now)
		s.begin(now, false)
		g.wake(r)
	}
}

// vacate gives up the slot, or the place in the queue.
func (s *Slot) vacate(now time.Duration, used bool) {
	switch g, r := s.gate, &s.request; {
	case r.Holds():
		g.lanes.Release(r, used, now)
		g.moves.Add(1)
	case r.Waits():
		g.lanes.Dequeue(r)
		g.wake(r)
	}
	if s.sizer != nil {
		s.sizer.End(now, s.job, used)
		s.sizer = nil
	}
}

// Release gives back a slot that was used. A second call does nothing, and nor does one on nil.
func (s *Slot) Release() { s.end(true) }

// Cancel is Release for a request that did not reach the origin.
func (s *Slot) Cancel() { s.end(false) }

func (s *Slot) end(used bool) {
	if s == nil || s.over.Swap(true) {
		return
	}
	now := s.gate.lock()
	defer s.gate.unlock(now)
	s.vacate(now, used)
}

// pause gives up the slot until resume.
func (s *Slot) pause() {
	now := s.gate.lock()
	defer s.gate.unlock(now)
	s.paused = true
	s.vacate(now, true)
}

// resume asks for the slot again, and reports whether it must be awaited.
func (s *Slot) resume() (queued bool) {
	g := s.gate
	now := g.lock()
	defer g.unlock(now)
	if !s.paused || s.over.Load() {
		return false
	}
	s.paused = false
	fits := g.lanes.Resume(&s.request, now)
	if fits || s.onTrial {
		s.begin(now, !fits)
		return false
	}
	g.enqueue(s, now)
	return true
}
