// Package sizer finds how many requests an origin can work on at once.
//
// While requests wait, it tries one bound after another, and keeps a higher one only if the
// origin's throughput rose with it. Throughput is compared kind by kind, so that a change in the
// mix of requests is not taken for one in the origin. Only neighbouring trials are compared, so
// there is no baseline to go stale. While nobody waits, it changes nothing.
//
// The clock is an input, as the time since any fixed moment. Memory is fixed.
package sizer

import (
	"math"
	"time"
)

const (
	firstBound, mostBound = 12, 100_000

	// calm is how long nobody must wait for a crowd to be over.
	calm = time.Second
	// Burst is how long a request may wait until the origin is overloaded.
	Burst = 5 * time.Second
	// forgetting is how long the origin is taken to be full with no new sign of that.
	forgetting = time.Minute

	// Requests that take many seconds show little until long after. Meanwhile, unless some show a
	// queue at the origin, the bound doubles each blindStep, up to mostBlind.
	blindStep = 750 * time.Millisecond
	mostBlind = 384
	// That is not for the sake of a flood, in which so many pages a second find no slot.
	flood = 25
)

// A Sizer is not safe for concurrent use.
type Sizer struct {
	bound int
	// working counts the requests at the origin, and unbound those of them that found no slot.
	working, unbound int

	// crowdSeen is when a request last found no slot.
	crowdSeen time.Duration
	// crowdWasShed says that one of the present crowd waited in vain.
	crowdWasShed bool
	// missed is about how many pages found none in the last second.
	missed float64
	// fullAt is when the origin last proved full, if foundFull.
	fullAt    time.Duration
	foundFull bool

	// current is thrown away once it has settled, and only then measured.
	current, previous trial
	measuring         bool
	// changedAt is when the bound last changed.
	changedAt time.Duration
	// run counts the latest verdicts that were alike: up if it is positive, and else down.
	run int
	// step is the ratio of one bound to the next.
	step     float64
	unloaded unloaded
}

// New returns a Sizer that has seen nothing.
func New() *Sizer { return &Sizer{bound: firstBound, step: bigStep, crowdSeen: -calm} }

// Bound returns how many requests to let the origin have.
func (s *Sizer) Bound() int { return s.bound }

// Overloaded reports that the origin is full, and that the crowd has proved more than a burst.
func (s *Sizer) Overloaded(now time.Duration) bool {
	return s.isFull(now) && s.isCrowded(now) && s.crowdWasShed
}

// Shed notes that a request has waited in vain.
func (s *Sizer) Shed() { s.crowdWasShed = true }

func (s *Sizer) isFull(now time.Duration) bool    { return s.foundFull && now-s.fullAt < forgetting }
func (s *Sizer) isCrowded(now time.Duration) bool { return now-s.crowdSeen < calm }

// Crowded notes that a request has no slot. isPage says that it has just come, and is of the sort
// that swarms send.
func (s *Sizer) Crowded(now time.Duration, isPage bool) {
	if !s.isCrowded(now) {
		s.crowdWasShed = false
		s.try(s.bound, now)
	}
	s.missed *= math.Exp(-2 * (now - s.crowdSeen).Seconds())
	if isPage {
		s.missed += 2
	}
	s.crowdSeen = now
	s.advance(now)
}

// A Job is a request at the origin.
type Job struct {
	began   time.Duration
	kind    int
	beside  int
	unbound bool
}

// Begin notes that a request has gone to the origin. Those of one kind take about as long as
// each other. unbound says that it found no slot, and went all the same.
func (s *Sizer) Begin(now time.Duration, kind int, unbound bool) Job {
	s.advance(now)
	job := Job{began: now, kind: kind % kinds, beside: s.working, unbound: unbound}
	s.count(job, 1)
	return job
}

// End notes that it has left. If it was not served, its time says nothing.
func (s *Sizer) End(now time.Duration, job Job, served bool) {
	if served {
		seconds := (now - job.began).Seconds()
		if !s.measuring || job.began >= s.changedAt {
			s.current.ended.add(seconds)
			s.current.byKind[job.kind].add(seconds)
		}
		s.unloaded.compare(job.kind, seconds)
		if !s.isFull(now) {
			s.unloaded.learn(job.kind, seconds, float64(job.beside+1))
		}
	}
	s.advance(now)
	s.count(job, -1)
}

func (s *Sizer) count(job Job, n int) {
	s.working += n
	if job.unbound {
		s.unbound += n
	}
}

// advance brings the trial up to now, and acts on it if it can.
func (s *Sizer) advance(now time.Duration) {
	t := &s.current
	elapsed := max(now-t.until, 0).Seconds()
	t.until = max(now, t.until)
	t.busy += float64(s.working) * elapsed
	t.unbound += float64(s.unbound) * elapsed
	switch {
	case !s.isCrowded(now) || t.busy == 0:
	case t.unbound > t.busy/4:
		s.estimate(now)
	case s.isBlind(now):
		s.try(min(2*s.bound, mostBlind), now)
	case !s.measuring && t.hasSettled():
		s.current, s.measuring = trial{bound: s.bound, began: now, until: now}, true
	case s.measuring && t.isComplete(math.Log(s.step)/8):
		next := s.judge(now)
		s.previous = s.current
		s.try(next, now)
	}
}

func (s *Sizer) try(bound int, now time.Duration) {
	s.bound = min(max(bound, 1), mostBound)
	s.current = trial{bound: s.bound, began: now, until: now}
	s.changedAt, s.measuring = now, false
}

// isBlind reports that a trial is slow, and need not be waited for.
func (s *Sizer) isBlind(now time.Duration) bool {
	return s.bound < mostBlind && now-s.changedAt >= blindStep && s.mayHaveRoom(now)
}

// mayHaveRoom reports that nothing speaks against letting more in.
func (s *Sizer) mayHaveRoom(now time.Duration) bool {
	return s.missed < flood && !s.isFull(now) && s.unloaded.showsNoQueue()
}

// estimate is for shadow mode, where a bound holds nobody back and so cannot be tried.
func (s *Sizer) estimate(now time.Duration) {
	t := &s.current
	if t.length() < time.Second || t.samples() < fewestSamples {
		return
	}
	switch slowdown := s.unloaded.slowdown(t); {
	case slowdown > 2:
		s.fullAt, s.foundFull = now, true
		s.crowdWasShed = s.crowdWasShed || t.ended.sum/t.ended.count >= Burst.Seconds()
		s.try(round(0.9*t.ended.sum/slowdown/t.length().Seconds()), now)
	case s.isFull(now):
		s.try(s.bound, now)
	default:
		s.try(round(t.inFlight()*smallStep), now)
	}
}
