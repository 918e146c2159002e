package testenv

import (
	"sync/atomic"
	"time"
)

// A Clock moves only when stepped. The zero Clock stands at a fixed date. It is
// safe for concurrent use.
type Clock struct{ elapsed atomic.Int64 }

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	return time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}

// Step moves the clock by d.
func (c *Clock) Step(d time.Duration) { c.elapsed.Add(int64(d)) }
