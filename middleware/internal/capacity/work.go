package capacity

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A slot stands for work at the origin. This file tells that from waiting for the caller, and
// from a stream that has nothing to say.

const (
	// patience is how long in all a request keeps its slot while the caller is waited for. A proxy
	// cannot see whether the origin is waiting too, so with none a body that never comes would
	// let any request work without a slot.
	patience = 250 * time.Millisecond
	// turn is the patience of an upload that has queued to go on, so that it gets somewhere.
	turn = 10 * time.Millisecond

	// An answer is idle if less than idleBytes of it were written in idleSpan.
	idleBytes, idleSpan = 16 << 10, 5 * time.Second
)

// A stopwatch calls a function once the time that it has run adds up to what is left.
type stopwatch struct {
	left    time.Duration
	started time.Time
	timer   *time.Timer
}

func newStopwatch(ring func()) stopwatch {
	timer := time.AfterFunc(time.Hour, ring)
	timer.Stop()
	return stopwatch{left: patience, timer: timer}
}

func (w *stopwatch) start() {
	w.started = time.Now()
	w.timer.Reset(w.left)
}

// stop reports whether the function was called, or is about to be.
func (w *stopwatch) stop() (rang bool) {
	w.left -= time.Since(w.started)
	return !w.timer.Stop()
}

// Upload returns a body that gives up the slot while the caller is waited for, and has it back
// before it hands over what came.
func (s *Slot) Upload(r *http.Request) io.ReadCloser {
	u := &upload{ReadCloser: r.Body, ctx: r.Context(), slot: s, paused: make(chan struct{}, 1)}
	u.waited = newStopwatch(func() {
		s.pause()
		u.paused <- struct{}{}
	})
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		u.waited.left = idleSpan // few origins wait for such a body
	}
	return u
}

type upload struct {
	io.ReadCloser
	ctx  context.Context
	slot *Slot

	reading sync.Mutex
	waited  stopwatch
	paused  chan struct{}
}

func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	u.waited.start()
	n, err := u.ReadCloser.Read(p)
	if !u.waited.stop() {
		return n, err
	}
	<-u.paused
	if !u.slot.resume() {
		return n, err
	}
	// The last bytes of a caller who has left would set the origin to work without a slot.
	if !u.slot.awaitTurn(u.ctx) && u.ctx.Err() != nil {
		return 0, u.ctx.Err()
	}
	u.waited.left = turn
	return n, err
}

// A Download follows the writing of an answer, and releases the slot once the caller sets its
// pace, or it falls idle. It serves one goroutine at a time.
type Download struct {
	slot   *Slot
	waited stopwatch
	idle   *time.Timer
	// written counts the bytes since idle last fired.
	written atomic.Int64
	over    atomic.Bool
}

// Download begins one, when the header is sent. The answer to a call is never idle.
func (s *Slot) Download(isCall bool) *Download {
	d := &Download{slot: s}
	d.waited = newStopwatch(d.release)
	if !isCall {
		d.idle = time.AfterFunc(time.Hour, d.checkIdle)
		d.idle.Reset(idleSpan)
	}
	return d
}

func (d *Download) checkIdle() {
	if d.written.Swap(0) < idleBytes {
		d.release()
	} else if !d.over.Load() {
		d.idle.Reset(idleSpan)
	}
}

func (d *Download) release() {
	d.over.Store(true)
	d.slot.Release()
}

// Writing is called before each write, and Wrote after it. Both do nothing on nil.
func (d *Download) Writing() {
	if d != nil {
		d.waited.start()
	}
}

// Wrote takes the number of bytes.
func (d *Download) Wrote(n int64) {
	if d == nil {
		return
	}
	d.written.Add(n)
	if d.waited.stop() {
		d.waited.left = time.Hour // there is nothing more to release
	}
}

// End stops the timer. It does nothing on nil.
func (d *Download) End() {
	if d != nil && d.idle != nil {
		d.over.Store(true)
		d.idle.Stop()
	}
}
