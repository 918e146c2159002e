package main

const (
	minShare = 0.10 // so that a poor strategy can show that it has improved
	maxShare = 0.60 // so that the crawl never rests on one
	minCalls = 50   // fewer say too little about a strategy
)

// A strategy is one way of finding items, with the pages it has yet to visit.
type strategy struct {
	name         string
	frontier     []string
	calls, items int
	owed         float64 // turns due and not yet taken
}

// scores returns each strategy's yield per call. One with too few calls gets
// the average of those with enough.
func scores(all []*strategy) []float64 {
	result := make([]float64, len(all))
	var sum, proven float64
	for i, s := range all {
		if s.calls >= minCalls {
			result[i] = float64(s.items) / float64(s.calls)
			sum += result[i]
			proven++
		}
	}
	for i, s := range all {
		if s.calls < minCalls {
			result[i] = sum / max(proven, 1)
		}
	}
	return result
}

// shares divides the calls in proportion to the scores, between the floor and
// the ceiling. A bound gives way if the shares could not otherwise add up to 1.
func shares(scores []float64) []float64 {
	even := 1 / float64(len(scores))
	floor, ceiling := min(minShare, even), max(maxShare, even)
	result := make([]float64, len(scores))
	// Bisect for the scale at which they add up. The tiny addition lets scores
	// of zero take what the ceiling leaves over.
	const tiny = 1e-9
	low, high := 0.0, 1/tiny
	for range 100 {
		scale, sum := (low+high)/2, 0.0
		for i, score := range scores {
			result[i] = min(max((score+tiny)*scale, floor), ceiling)
			sum += result[i]
		}
		if sum < 1 {
			low = scale
		} else {
			high = scale
		}
	}
	return result
}

// pick returns the strategy that is furthest behind its share, or nil if none
// has a page left.
func pick(all []*strategy) *strategy {
	var open []*strategy
	var openScores []float64
	for i, score := range scores(all) {
		if len(all[i].frontier) > 0 {
			open, openScores = append(open, all[i]), append(openScores, score)
		}
	}
	if len(open) == 0 {
		return nil
	}
	next := open[0]
	for i, share := range shares(openScores) {
		open[i].owed += share
		if open[i].owed > next.owed {
			next = open[i]
		}
	}
	next.owed--
	return next
}
