package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const slice = 25 * time.Millisecond

// A side is one contender. Each goroutine gets a call of its own from worker. A
// call reports whether it did what the scenario is about, so that a side cannot
// be fast by doing something else.
type side struct {
	name   string
	worker func() (call func(i int) bool)
}

// A contender is a side being timed.
type contender struct {
	calls  []func(int) bool
	batch  int // calls in one slice, for each goroutine
	next   int
	wrong  atomic.Int64
	nanos  []float64
	allocs float64
}

// timeSlice returns the wall time per call.
func (c *contender) timeSlice() float64 {
	var wg sync.WaitGroup
	start := time.Now()
	for _, call := range c.calls {
		first := c.next
		c.next += c.batch
		wg.Go(func() {
			for i := range c.batch {
				if !call(first + i) {
					c.wrong.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return float64(time.Since(start)) / float64(c.batch*len(c.calls))
}

func warmUp(s side, workers int) *contender {
	c := &contender{batch: 4}
	for range workers {
		c.calls = append(c.calls, s.worker())
	}
	for start := time.Now(); time.Since(start) < 20*slice; {
		c.batch = max(int(float64(slice)/c.timeSlice())/workers, 1)
	}
	c.allocs = testing.AllocsPerRun(1000, func() { c.next++; c.calls[0](c.next) })
	c.wrong.Store(0)
	return c
}

// compare times the sides in short alternating slices, because a machine's speed
// drifts by more than the differences being measured, and prints the median of
// the ratios between neighbouring slices.
func compare(out io.Writer, s scenario, cores, rounds int) error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	sides, tearDown, err := s.setUp()
	if err != nil || len(sides) == 0 {
		return err
	}
	defer tearDown()
	var contenders []*contender
	for _, side := range sides {
		contenders = append(contenders, warmUp(side, cmp.Or(s.workers, cores)))
	}
	for round := range rounds {
		for i := range contenders {
			c := contenders[(i+round)%len(contenders)]
			c.nanos = append(c.nanos, c.timeSlice())
		}
	}
	ours := contenders[0]
	for i, peer := range contenders {
		if n := peer.wrong.Load(); n > 0 {
			return fmt.Errorf("%s gave the wrong answer %d times", sides[i].name, n)
		}
		if peer == ours {
			continue
		}
		ratios := make([]float64, rounds)
		for r := range ratios {
			ratios[r] = peer.nanos[r] / ours.nanos[r]
		}
		fmt.Fprintf(out, "%s\t%d\t%s\t%.2f\t%.2f-%.2f\t%.0f\t%.0f\t%.0f\t%.0f\n", s.name, cores, sides[i].name,
			quartile(ratios, 2), quartile(ratios, 1), quartile(ratios, 3),
			quartile(ours.nanos, 2), quartile(peer.nanos, 2), ours.allocs, peer.allocs)
	}
	return nil
}

func quartile(values []float64, n int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*n/4]
}
