package sizer

import (
	"math"
	"time"
)

const (
	// smallStep keeps the bound near the origin's once that is found.
	smallStep, bigStep = 1.25, 2.0

	// leastGain is how much of a growth in the bound must come back as throughput.
	leastGain = 0.5
)

// judge compares the trial with the one before, and returns the bound to try next.
func (s *Sizer) judge(now time.Duration) int {
	low, high := &s.previous, &s.current
	if low.bound == 0 {
		return s.leap(s.above(high))
	}
	if low.inFlight() > high.inFlight() {
		low, high = high, low
	}
	growth := math.Log(high.inFlight() / low.inFlight())
	if growth < math.Log(smallStep)/2 {
		return s.above(&s.current) // they are too alike to compare
	}

	// By Little's law, this is how much of the growth came back as throughput.
	gain := 1 - math.Log(stretch(low, high))/growth
	isInDoubt := leastGain-gain < math.Hypot(low.relativeError(), high.relativeError())/growth
	if gain <= leastGain && isInDoubt && s.mayHaveRoom(now) {
		return s.above(high)
	}
	if gain <= leastGain {
		return s.goDown(low, now)
	}
	s.note(1)
	if ratio := float64(high.bound) / float64(low.bound); ratio > bigStep {
		return round(float64(low.bound) * math.Pow(ratio, min(gain, 1))) // it may lie between them
	}
	if s.step == smallStep {
		return s.above(&s.current)
	}
	return s.above(high)
}

// goDown is for when the lower of two trials did as well as the higher.
func (s *Sizer) goDown(low *trial, now time.Duration) int {
	s.note(-1)
	s.fullAt, s.foundFull = now, true
	if s.step == smallStep {
		return min(s.below(&s.current), low.bound)
	}
	return s.leap(s.below(low))
}

// note makes steps shorter when the verdict turns, and longer when it keeps agreeing.
func (s *Sizer) note(direction int) {
	if s.run*direction < 0 {
		s.run, s.step = 0, max(math.Sqrt(s.step), smallStep)
	}
	s.run += direction
	if s.run*direction > 3 {
		s.step = min(s.step*1.15, bigStep)
	}
}

// stride is the step, made long enough to show through a trial's error.
func (s *Sizer) stride() float64 {
	return max(s.step, min(math.Exp(2*s.current.relativeError()), bigStep))
}

func (s *Sizer) above(t *trial) int { return max(round(float64(t.bound)*s.stride()), t.bound+1) }
func (s *Sizer) below(t *trial) int { return min(round(float64(t.bound)/s.stride()), t.bound-1) }

// leap saves the slow trials on the way down from a bound at which requests plainly queue.
func (s *Sizer) leap(next int) int {
	t := &s.current
	slowdown := s.unloaded.slowdown(t)
	if s.step < bigStep || slowdown < 1.5 {
		return next
	}
	return min(next, round(float64(t.bound)/min(slowdown, 8)))
}

func round(n float64) int { return int(math.Round(min(n, mostBound))) }
