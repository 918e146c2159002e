package capacity

import (
	"sync"
	"time"
)

// quiet is how long nothing must be shed for an overload to be over.
const quiet = 30 * time.Second

// An Overload is a span of time in which requests were shed.
type Overload struct {
	// Began and Last are the times of the first and the latest.
	Began, Last time.Time
	Shed        uint64
	// Enforced says that some were turned away, and not only counted in shadow mode.
	Enforced bool
}

// An Alarm tells of the start and the end of each overload. It is safe for concurrent use.
type Alarm struct {
	Now func() time.Time
	// Tell is called by one goroutine at a time, and must not call the Alarm.
	Tell func(o Overload, ended bool)

	mu      sync.Mutex
	current Overload
	timer   *time.Timer
	closed  bool
}

// Shed notes one request.
func (a *Alarm) Shed(now time.Time, enforced bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endIfQuiet(now)
	o := &a.current
	o.Last, o.Enforced = now, o.Enforced || enforced
	o.Shed++
	if o.Shed == 1 {
		o.Began = now
		a.Tell(*o, false)
		a.watch()
	}
}

// Current returns the overload, whose Shed is zero if there is none.
func (a *Alarm) Current() Overload {
	now := a.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.endIfQuiet(now)
	return a.current
}

func (a *Alarm) endIfQuiet(now time.Time) {
	if a.current.Shed > 0 && now.Sub(a.current.Last) >= quiet {
		a.Tell(a.current, true)
		a.current = Overload{}
	}
}

// watch looks for the end each second, since no request need come to show it.
func (a *Alarm) watch() {
	if a.timer != nil || a.closed {
		return
	}
	a.timer = time.AfterFunc(time.Second, func() {
		now := a.Now()
		a.mu.Lock()
		defer a.mu.Unlock()
		a.timer = nil
		a.endIfQuiet(now)
		if a.current.Shed > 0 {
			a.watch()
		}
	})
}

// Close stops the watching.
func (a *Alarm) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	if a.timer != nil {
		a.timer.Stop()
	}
}
