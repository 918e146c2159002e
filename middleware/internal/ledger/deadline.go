package ledger

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A timeout is counted in this many steps.
	timeoutSteps = 10
	// A step that ends later than timerSlack was held up by this process, and
	// counts as one lateDiscount-th of a step.
	timerSlack   = 5 * time.Millisecond
	lateDiscount = 4
	// maxOwnDelay bounds what the process's own delay adds to a timeout.
	maxOwnDelay = 5 * time.Second
	// Calls that begin within one joinShare-th of a timeout share a stopwatch, because
	// setting a timer wakes a thread. The last of them gets that much less time.
	joinShare = 50
)

// deadlines times the calls to a store.
type deadlines struct {
	timeout time.Duration

	mu     sync.Mutex
	latest *stopwatch
}

// A stopwatch runs only while this process could have read an answer. Without
// it a process short of CPU, as under a flood, would take its own delay for an
// outage and drop the shared limits when they are most needed.
type stopwatch struct {
	owner  *deadlines
	ctx    context.Context
	expire context.CancelCauseFunc
	opened time.Time
	calls  atomic.Int64 // that have not ended

	// These change under owner.mu.
	timer *time.Timer
	left  time.Duration
	began time.Time // of the present step
}

// A timedCall is a context with a request's values and a stopwatch's end.
type timedCall struct {
	context.Context
	values context.Context
	watch  *stopwatch
}

func (c *timedCall) Value(key any) any {
	if v := c.Context.Value(key); v != nil { // which is how context.Cause finds the cause
		return v
	}
	return c.values.Value(key)
}

func (c *timedCall) end() { c.watch.calls.Add(-1) }

// begin returns a context with the values of ctx that ends, with the cause
// [context.DeadlineExceeded], once the store has had the timeout to answer.
func (d *deadlines) begin(ctx context.Context, now time.Time) *timedCall {
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.latest
	if w == nil || now.Sub(w.opened) >= d.timeout/joinShare || w.ctx.Err() != nil {
		w = &stopwatch{owner: d, opened: now, began: now, left: d.timeout}
		w.ctx, w.expire = context.WithCancelCause(context.Background())
		w.timer = time.AfterFunc(d.step(), w.tick)
		d.latest = w
	}
	w.calls.Add(1)
	return &timedCall{w.ctx, ctx, w}
}

// Deadline is the latest that the call can end.
func (c *timedCall) Deadline() (time.Time, bool) { return c.watch.limit(), true }

func (w *stopwatch) limit() time.Time { return w.opened.Add(w.owner.timeout).Add(maxOwnDelay) }

func (d *deadlines) step() time.Duration { return max(d.timeout/timeoutSteps, time.Microsecond) }

func (w *stopwatch) tick() {
	// A timer jumps the scheduler's queue, and an answer does not.
	runtime.Gosched()
	w.owner.mu.Lock()
	defer w.owner.mu.Unlock()
	now := time.Now()
	step := w.owner.step()
	took := now.Sub(w.began)
	if took > step+timerSlack {
		took = step / lateDiscount
	}
	w.began = now
	w.left -= took
	timeIsUp := w.left <= 0 || now.After(w.limit())
	if timeIsUp || w.calls.Load() == 0 {
		w.expire(context.DeadlineExceeded)
		return
	}
	w.timer.Reset(min(step, w.left))
}
