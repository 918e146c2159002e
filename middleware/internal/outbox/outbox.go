// Package outbox runs deliveries in the background, and tries again those that fail.
package outbox

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// capacity bounds the deliveries that wait.
	capacity = 4096
	// tryTime bounds one try, and closeTime all that are made by Close.
	tryTime, closeTime = 15 * time.Second, 5 * time.Second
	// Each pause is twice the last, up to longestPause, so mostTries take about a day.
	firstPause, longestPause = time.Second, time.Hour
	mostTries                = 36
)

// A Delivery is one thing to send.
type Delivery interface {
	// Try is called by one goroutine at a time, until it succeeds.
	Try(context.Context) error
	// Failed is told of each error, and whether that was the last try.
	Failed(err error, last bool)
}

type waiting struct {
	Delivery
	due   time.Time
	tries int
}

// An Outbox makes first tries in order, one at a time. It is safe for concurrent use.
type Outbox struct {
	// ctx ends a while after Close is called.
	ctx    context.Context
	giveUp context.CancelFunc
	wake   chan struct{}
	worker sync.WaitGroup

	mu              sync.Mutex
	queue           []waiting // by when they are due
	running, closed bool
}

// New returns an Outbox, which has a goroutine only while something waits.
func New() *Outbox {
	ctx, giveUp := context.WithCancel(context.Background())
	return &Outbox{ctx: ctx, giveUp: giveUp, wake: make(chan struct{}, 1)}
}

// Add reports false if the Outbox is full or closed.
func (o *Outbox) Add(d Delivery) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || len(o.queue) >= capacity {
		return false
	}
	o.insert(waiting{Delivery: d, due: time.Now()})
	if !o.running {
		o.running = true
		o.worker.Go(o.work)
	}
	o.signal()
	return true
}

func (o *Outbox) insert(w waiting) {
	at := len(o.queue)
	for at > 0 && o.queue[at-1].due.After(w.due) {
		at--
	}
	o.queue = slices.Insert(o.queue, at, w)
}

func (o *Outbox) signal() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *Outbox) work() {
	for {
		w, wait, found := o.next()
		switch {
		case !found:
			return
		case wait <= 0:
			o.deliver(w)
		default:
			select {
			case <-time.After(wait):
			case <-o.wake:
			}
		}
	}
}

// next takes the first delivery if it is due, and otherwise says how long that will take.
func (o *Outbox) next() (w waiting, wait time.Duration, found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == 0 {
		o.queue, o.running = nil, false
		return waiting{}, 0, false
	}
	w = o.queue[0]
	if wait = time.Until(w.due); wait > 0 && !o.closed {
		return waiting{}, wait, true
	}
	o.queue = o.queue[1:]
	return w, 0, true
}

func (o *Outbox) deliver(w waiting) {
	err := o.try(w)
	if err == nil {
		return
	}
	w.due = time.Now().Add(min(firstPause<<min(w.tries, 20), longestPause))
	w.tries++
	o.mu.Lock()
	last := o.closed || w.tries == mostTries
	if !last {
		o.insert(w)
	}
	o.mu.Unlock()
	w.Failed(err, last)
}

func (o *Outbox) try(d Delivery) (err error) {
	ctx, cancel := context.WithTimeout(o.ctx, tryTime)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return d.Try(ctx)
}

// Close gives all that waits one more try, and waits for that. It may be called again.
func (o *Outbox) Close() {
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	o.signal()
	timer := time.AfterFunc(closeTime, o.giveUp)
	defer timer.Stop()
	o.worker.Wait()
}
