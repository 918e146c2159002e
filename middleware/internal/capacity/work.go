package capacity

import (
	"context"
	"io"
	"net/http"
	"sync"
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

	// An answer is idle if it takes idleSpan to grow by idleBytes.
	idleBytes, idleSpan = 16 << 10, 5 * time.Second
)

// Upload returns a body for r that gives up the slot while the caller is waited for, and has it back
// before it hands over what came.
func (s *Slot) Upload(r *http.Request) io.ReadCloser {
	u := &upload{ReadCloser: r.Body, ctx: r.Context(), slot: s, patience: patience, paused: make(chan struct{}, 1)}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		u.patience = idleSpan // few origins wait for such a body
	}
	return u
}

type upload struct {
	io.ReadCloser
	ctx  context.Context
	slot *Slot

	reading sync.Mutex
	// patience is what is left of it.
	patience time.Duration
	paused   chan struct{}
}

func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	began, timer := time.Now(), time.AfterFunc(u.patience, u.pause)
	n, err := u.ReadCloser.Read(p)
	u.patience -= time.Since(began)
	if timer.Stop() {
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
	u.patience = turn
	return n, err
}

func (u *upload) pause() {
	u.slot.pause()
	u.paused <- struct{}{}
}

// A Download follows the writing of an answer, and releases the slot once the caller sets its
// pace, or it falls idle. It serves one goroutine at a time. A nil Download does nothing.
type Download struct {
	release *time.Timer
	// patience is what is left of it, as of when the latest write began.
	patience   time.Duration
	writeBegan time.Time
	// idleAt is when the answer is idle, unless it grows by idleBytes less grown. It is zero for never.
	idleAt time.Time
	grown  int64
}

// Download begins one, when the header is sent. The answer to a call is never idle.
func (s *Slot) Download(isCall bool) *Download {
	d := &Download{release: time.AfterFunc(idleSpan, s.Release), patience: patience}
	if isCall {
		d.release.Stop()
	} else {
		d.idleAt = time.Now().Add(idleSpan)
	}
	return d
}

// Writing is called before each write.
func (d *Download) Writing() {
	if d != nil {
		d.writeBegan = time.Now()
		d.release.Reset(d.patience)
	}
}

// Wrote is called after it, with the number of bytes.
func (d *Download) Wrote(n int64) {
	if d == nil {
		return
	}
	now := time.Now()
	d.patience -= now.Sub(d.writeBegan)
	if d.idleAt.IsZero() {
		d.release.Stop()
		return
	}
	d.grown += n
	if d.grown >= idleBytes {
		d.idleAt, d.grown = now.Add(idleSpan), 0
	}
	d.release.Reset(d.idleAt.Sub(now))
}

// End stops the following.
func (d *Download) End() {
	if d != nil {
		d.release.Stop()
	}
}
