// Package ledger records charges in a [limiter.Store], and keeps that store's
// failures from reaching callers.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/botbudget/botbudget/internal/embedded"
	"github.com/botbudget/botbudget/internal/punctual"
	"github.com/botbudget/botbudget/internal/shard"
	"github.com/botbudget/botbudget/limiter"
)

// DefaultTimeout is the deadline of a call to the store, unless one is given.
const DefaultTimeout = 50 * time.Millisecond

// A Book says where a charge was recorded, so that it is settled there.
type Book uint8

// The places where a charge can be.
const (
	Nowhere Book = iota
	Primary
	Fallback
)

// A Reply is a store's answer. If nothing could answer, it allows the request
// and its Book is Nowhere.
type Reply struct {
	limiter.Result
	Book Book
	// Latency is the time spent waiting for a store outside this process.
	Latency time.Duration
}

// Config configures [New].
type Config struct {
	// Store is the primary book. Nil means this process's memory.
	Store   limiter.Store
	Timeout time.Duration
	// NoFallback limits nobody while Store fails.
	NoFallback bool
	MaxCallers int
	Log        *slog.Logger
	// Now is the requests' clock. Nil means time.Now.
	Now func() time.Time
}

// A Ledger is a store with its fallback. It is safe for concurrent use.
type Ledger struct {
	// If remote is nil, memory is the primary book. Otherwise memory is the
	// fallback, or nil for none.
	remote limiter.Store
	memory *limiter.Memory
	log    *slog.Logger
	// punctual says that remote keeps to a deadline by itself.
	punctual  bool
	blocks    *blockMirror // nil unless remote is a limiter.BlockList
	refusals  *refusals    // nil unless there is a remote
	deadlines deadlines
	heirs     heirAnswers
	tallies   *tallies // nil unless remote is a limiter.BillingStore
	// unsaved is nil unless memory is that of a store with a file.
	unsaved func() error
	// Holds and Bills say that the store is a limiter.HoldStore and a limiter.BillingStore.
	Holds, Bills bool

	now        func() time.Time
	renewEvery time.Duration
	closed     atomic.Bool

	health      health
	failures    atomic.Uint64
	corruptions rate.Sometimes
}

// New returns a Ledger. If the store is remote and keeps blocks or bills, it follows them
// in goroutines until Close.
func New(cfg Config) *Ledger {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	l := &Ledger{log: cfg.Log, corruptions: rate.Sometimes{Interval: time.Minute}, now: cfg.Now, renewEvery: renewEvery}
	l.deadlines.timeout = cmp.Or(cfg.Timeout, DefaultTimeout)
	l.Holds, l.Bills = isA[limiter.HoldStore](cfg.Store), KeepsBills(cfg.Store)
	if memory, ok := cfg.Store.(*limiter.Memory); ok {
		l.memory = memory
		return l
	}
	if parts, ok := embedded.PartsOf(cfg.Store); ok {
		l.memory, l.unsaved = parts.Memory, parts.Unsaved
		return l
	}
	l.remote = cfg.Store
	l.punctual = punctual.Is(cfg.Store)
	if l.remote == nil || !cfg.NoFallback {
		l.memory = limiter.NewMemory(limiter.MemoryConfig{MaxCallers: cfg.MaxCallers})
	}
	l.health.log = cfg.Log
	l.health.fallback = l.Fallback()
	l.health.shards = shard.MapOf(l.remote)
	if l.remote != nil {
		l.refusals = newRefusals(cfg.Now)
	}
	if l.remote != nil && l.Bills {
		l.tallies = newTallies(l.memory)
		l.tallies.stop = l.keepCatchingUp()
	}
	if list, ok := l.remote.(limiter.BlockList); ok {
		l.blocks = followBlocks(list, cfg.Now, cfg.Log, l.health.storeIsBack)
	}
	return l
}

// Take charges any number of buckets, all or none. A refusal may be one that a remote
// store gave within the last second: then only the states with a Wait are current.
// If the store cannot answer, the fallback is charged the first own of the buckets
// alone: one replica's view of a shared limit means nothing.
//
// The buckets may stay on the caller's stack, and the states belong to the caller.
func (l *Ledger) Take(ctx context.Context, now time.Time, buckets []limiter.Bucket, own int) Reply {
	if l.remote == nil {
		return l.enter(ctx, Primary, now, buckets, false)
	}
	// What was served without the store counts before anything more is.
	reply := l.catchUpOn(ctx, now, buckets)
	latency := reply.Latency
	if reply.Book == Primary {
		reply = l.enter(ctx, Primary, now, buckets, false)
		latency += reply.Latency
	}
	if reply.Book == Primary {
		l.tallies.see(now, buckets, reply.Buckets)
	} else {
		l.tallies.prepareFallback(now, buckets[:own])
		reply = l.enter(ctx, Fallback, now, buckets[:own], false)
	}
	reply.Latency = latency
	return reply
}

// A Watcher is told a bucket's state once the primary book has recorded an adjustment.
type Watcher func(limiter.State)

// Adjust corrects a charge in the book that holds it. The cost of a bucket with a Billing
// must not be negative, and reaches the primary book in the end, once, whatever fails
// meanwhile. watchers is nil, or has one or nil for each bucket.
func (l *Ledger) Adjust(ctx context.Context, book Book, now time.Time, buckets []limiter.Bucket, watchers []Watcher) Reply {
	if l.tallies != nil {
		return l.adjustWithTallies(ctx, book, now, buckets, watchers)
	}
	reply := l.enter(ctx, book, now, buckets, true)
	if reply.Book == Primary {
		tell(watchers, reply.Buckets)
	}
	return reply
}

func tell(watchers []Watcher, states []limiter.State) {
	for i, watch := range watchers {
		if watch != nil {
			watch(states[i])
		}
	}
}

// enter takes the parts of a limiter.Request apart, so that the compiler can
// leave the buckets on the caller's stack.
func (l *Ledger) enter(ctx context.Context, book Book, now time.Time, buckets []limiter.Bucket, adjust bool) Reply {
	switch {
	case len(buckets) > limiter.MaxBuckets:
		return l.enterParts(ctx, book, now, buckets, adjust)
	case len(buckets) == 0 || book == Nowhere:
		return Reply{Result: limiter.Result{Allowed: true}, Book: book}
	case book == Primary && l.remote != nil:
		return l.enterRemote(ctx, now, buckets, adjust)
	case l.memory == nil:
		return unanswered()
	}
	res, err := l.memory.Take(ctx, limiter.Request{Now: now, Buckets: buckets, Adjust: adjust})
	if err != nil {
		return unanswered()
	}
	return Reply{Result: res, Book: book}
}

func unanswered() Reply { return Reply{Result: limiter.Result{Allowed: true}, Book: Nowhere} }

func (l *Ledger) enterRemote(ctx context.Context, now time.Time, buckets []limiter.Bucket, adjust bool) Reply {
	if !adjust {
		if states, ok := l.refusals.recall(now, buckets); ok {
			return Reply{Result: limiter.Result{Buckets: states}, Book: Primary}
		}
	}
	// The call may outlive this one, so it gets buckets of its own. slices.Clone
	// would move the caller's to the heap.
	own := make([]limiter.Bucket, len(buckets))
	copy(own, buckets)
	a := attempt{shards: l.health.shards.Holding(own), now: now}
	if !l.health.admit(&a) {
		return unanswered()
	}
	return l.ask(ctx, limiter.Request{Now: now, Buckets: own, Adjust: adjust}, a)
}

func (l *Ledger) ask(ctx context.Context, req limiter.Request, a attempt) Reply {
	a.began = time.Now()
	a.changes = l.refusals.mark()
	res, err := l.call(ctx, a.began, req)
	reply := Reply{Result: res, Book: Primary, Latency: time.Since(a.began)}
	if err != nil {
		l.failures.Add(1)
		reply.Result = limiter.Result{Allowed: true}
		reply.Book = Nowhere
	}
	l.refusals.record(req, a, reply.Result)
	corrupt := errors.Is(err, limiter.ErrCorrupt)
	if corrupt {
		l.corruptions.Do(func() {
			l.log.Error("botbudget: the store cannot read one owner's budget, so the fallback decides for it", "error", err)
		})
	}
	if err != nil && !corrupt {
		l.health.failed(a, err)
	} else {
		l.health.succeeded(a)
	}
	return reply
}

// call holds any Store to the deadline, even one that ignores its context. The
// request's own cancellation is dropped: a caller who hangs up must neither
// escape a charge nor make the store look broken.
func (l *Ledger) call(request context.Context, began time.Time, req limiter.Request) (limiter.Result, error) {
	ctx := l.deadlines.begin(request, began)
	defer ctx.end()
	if l.punctual {
		return checkedTake(ctx, l.remote, req)
	}
	type answer struct {
		res limiter.Result
		err error
	}
	done := make(chan answer, 1)
	go func() {
		// An error after the deadline is only the store's word for the timeout.
		if res, err := checkedTake(ctx, l.remote, req); err == nil || ctx.Err() == nil {
			done <- answer{res, err}
		}
	}()
	select {
	case a := <-done:
		return a.res, a.err
	case <-ctx.Done():
		return limiter.Result{}, fmt.Errorf("no answer within %s: %w", l.deadlines.timeout, context.Cause(ctx))
	}
}

// checkedTake turns the store's panics and impossible answers into errors.
func checkedTake(ctx context.Context, store limiter.Store, req limiter.Request) (res limiter.Result, err error) {
	defer catchPanic(&err)
	if err := checkPeriods(store, req.Buckets); err != nil {
		return limiter.Result{}, err
	}
	res, err = store.Take(ctx, req)
	if err != nil {
		return res, err
	}
	return res, checkResult(req, res)
}

// checkPeriods keeps a period from a store that would take it for a rolling window.
func checkPeriods(store limiter.Store, buckets []limiter.Bucket) error {
	hasPeriod := func(b limiter.Bucket) bool { return b.Period != limiter.Rolling }
	if !KeepsPeriods(store) && slices.ContainsFunc(buckets, hasPeriod) {
		return lacks(store, "PeriodStore")
	}
	return nil
}

func catchPanic(err *error) {
	if v := recover(); v != nil {
		*err = fmt.Errorf("the store panicked: %v", v)
	}
}

func checkResult(req limiter.Request, res limiter.Result) error {
	if len(res.Buckets) != len(req.Buckets) {
		return fmt.Errorf("the store answered for %d buckets of %d", len(res.Buckets), len(req.Buckets))
	}
	if !res.Allowed && !slices.ContainsFunc(res.Buckets, func(s limiter.State) bool { return s.Wait > 0 }) {
		return errors.New("the store refused without a wait")
	}
	return nil
}

// Fallback names what limits callers while the store fails, as
// middleware.Fallback does. It is empty if the store cannot fail.
func (l *Ledger) Fallback() string {
	switch {
	case l.remote == nil:
		return ""
	case l.memory == nil:
		return "none"
	}
	return "local"
}

// Degraded reports that the store has never been reached, or that one of its
// shards has failed a request or a poll of its blocks, and has not answered since.
func (l *Ledger) Degraded() bool {
	pollFailed := l.blocks != nil && l.blocks.unreachable.Load()
	return pollFailed || l.remote != nil && l.health.degraded()
}

// Pressure describes this process's memory, be it the store or the fallback.
func (l *Ledger) Pressure(now time.Time) limiter.Pressure {
	if l.memory == nil {
		return limiter.Pressure{}
	}
	return l.memory.Pressure(now)
}

// Unsaved returns why the store cannot write its file, or nil.
func (l *Ledger) Unsaved() error {
	if l.unsaved == nil {
		return nil
	}
	return l.unsaved()
}

// HasFile reports whether the budgets are kept in a file.
func (l *Ledger) HasFile() bool { return l.unsaved != nil }

// Failures counts the calls that the store did not answer.
func (l *Ledger) Failures() uint64 { return l.failures.Load() }
