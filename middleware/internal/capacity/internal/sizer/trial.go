package sizer

import (
	"math"
	"time"
)

const (
	// kinds bounds the kinds of request that are told apart. Any more share their places.
	kinds = 64

	// A trial needs fewestSamples. After longestTrial, it ends whatever its error.
	fewestSamples               = 8
	shortestTrial, longestTrial = 250 * time.Millisecond, 3 * time.Second
)

// A tally sums the seconds that some requests took.
type tally struct{ count, sum, squares float64 }

func (t *tally) add(seconds float64) {
	t.count++
	t.sum += seconds
	t.squares += seconds * seconds
}

// A trial is what was seen in a span of time under one bound.
type trial struct {
	bound        int
	began, until time.Duration
	// busy is the seconds that requests spent at the origin in that span. unbound is the part
	// of it that shadow mode let in beyond the bound.
	busy, unbound float64
	// ended sums the requests that ended in it, and byKind those of each kind.
	ended  tally
	byKind [kinds]tally
}

func (t *trial) length() time.Duration { return t.until - t.began }

// inFlight returns the mean number of requests at the origin.
func (t *trial) inFlight() float64 { return t.busy / t.length().Seconds() }

// turnover is near 1 if the requests that ended are like those in flight. It is near 0 while
// only the quick ones have.
func (t *trial) turnover() float64 { return t.ended.sum / t.busy }

// samples returns how many requests ended, counting quick ones for little.
func (t *trial) samples() float64 {
	if t.ended.sum == 0 {
		return 0
	}
	return t.ended.sum * t.ended.sum / t.ended.squares
}

// hasSettled reports whether it has lasted as long as a request takes, and those that ended are
// like those in flight.
func (t *trial) hasSettled() bool {
	return t.ended.sum > 0 && t.length().Seconds() >= t.ended.squares/t.ended.sum && t.turnover() >= 0.5
}

func (t *trial) isComplete(wantedError float64) bool {
	if t.samples() < fewestSamples || t.length() < shortestTrial || !t.hasSettled() {
		return false
	}
	return t.length() >= longestTrial || t.relativeError() <= wantedError
}

// relativeError is the standard error of the sum of its requests' times, for their kinds.
func (t *trial) relativeError() float64 {
	var variance float64
	for _, k := range &t.byKind {
		switch {
		case k.count == 1:
			variance += k.squares
		case k.count > 1:
			variance += (k.squares - k.sum*k.sum/k.count) * k.count / (k.count - 1)
		}
	}
	// Requests that queue together take alike, which hides how much their work varies.
	const leastSpread = 0.3
	return max(math.Sqrt(max(variance, 0))/t.ended.sum, leastSpread/math.Sqrt(t.samples()))
}

// stretch returns how many times as long requests took in high as those of their kinds in low.
// It is 1 if the trials have no kind in common.
func stretch(low, high *trial) float64 {
	var inLow, inHigh float64
	for i := range kinds {
		l, h := &low.byKind[i], &high.byKind[i]
		if l.count > 0 {
			inLow += h.count * l.sum / l.count
			inHigh += h.sum
		}
	}
	if inLow == 0 {
		return 1
	}
	return inHigh / inLow
}
