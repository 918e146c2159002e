package prommetrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// A seriesSet remembers the counters of a vector that most requests count in, since
// the vector checks and hashes the labels at each look-up. It has up to three labels,
// and no more entries than the vector.
type seriesSet struct {
	vec *prometheus.CounterVec

	mu       sync.RWMutex
	counters map[[3]string]prometheus.Counter
}

func newSeriesSet(vec *prometheus.CounterVec) *seriesSet {
	return &seriesSet{vec: vec, counters: map[[3]string]prometheus.Counter{}}
}

// with is the vector's WithLabelValues.
func (s *seriesSet) with(labels ...string) prometheus.Counter {
	var key [3]string
	copy(key[:], labels)
	s.mu.RLock()
	counter, found := s.counters[key]
	s.mu.RUnlock()
	if found {
		return counter
	}
	counter = s.vec.WithLabelValues(labels...)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters[key] = counter
	return counter
}
