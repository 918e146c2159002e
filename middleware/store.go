package middleware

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

	"github.com/botbudget/botbudget/internal/punctual"
	"github.com/botbudget/botbudget/limiter"
)

// probeInterval is how often one request tries a store that has failed.
const probeInterval = time.Second

// A ledger says where a charge was recorded, so that it is settled there.
type ledger uint8

const (
	noLedger ledger = iota
	primaryLedger
	fallbackLedger
)

type storeReply struct {
	limiter.Result
	ledger  ledger
	latency time.Duration
}

// A guardedStore keeps a Store's failures from reaching callers.
type guardedStore struct {
	// remote is Config.Store. If it is nil, memory is the primary ledger;
	// otherwise memory is the fallback, or nil for none.
	remote  limiter.Store
	memory  *limiter.Memory
	timeout time.Duration
	log     *slog.Logger
	// punctual says that remote keeps to a deadline by itself.
	punctual bool

	// lastTry is when a failed store was last asked. Nil means it is healthy.
	lastTry     atomic.Pointer[time.Time]
	failures    atomic.Uint64
	corruptions rate.Sometimes
}

func newGuardedStore(cfg Config) *guardedStore {
	g := &guardedStore{
		timeout:     cmp.Or(cfg.StoreTimeout, defaultStoreTimeout),
		log:         cfg.logger(),
		corruptions: rate.Sometimes{Interval: time.Minute},
	}
	if memory, ok := cfg.Store.(*limiter.Memory); ok {
		g.memory = memory
		return g
	}
	g.remote, g.punctual = cfg.Store, punctual.Is(cfg.Store)
	if g.remote == nil || cfg.StoreFallback != FallbackNone {
		g.memory = limiter.NewMemory(limiter.MemoryConfig{MaxCallers: cfg.MaxCallers})
	}
	return g
}

// take charges the buckets to remote. If it cannot answer, the fallback is charged
// the first own alone: one replica's view of a shared limit means nothing.
//
// The parts of a limiter.Request are passed apart, here and below, so that the
// compiler can leave the buckets on the caller's stack.
func (g *guardedStore) take(ctx context.Context, now time.Time, buckets []limiter.Bucket, own int) storeReply {
	reply := g.takeFrom(ctx, primaryLedger, now, buckets, false)
	if reply.ledger == noLedger {
		latency := reply.latency
		reply = g.takeFrom(ctx, fallbackLedger, now, buckets[:own], false)
		reply.latency = latency
	}
	return reply
}

// takeFrom charges or adjusts in one ledger. If that cannot answer, the reply
// allows the request and names no ledger.
func (g *guardedStore) takeFrom(ctx context.Context, from ledger, now time.Time, buckets []limiter.Bucket, adjust bool) storeReply {
	switch {
	case len(buckets) == 0:
		return storeReply{Result: limiter.Result{Allowed: true}, ledger: from}
	case from == primaryLedger && g.remote != nil:
		if probe, ok := g.mayAsk(now); ok {
			// The call may outlive this one, so it gets buckets of its own.
			own := make([]limiter.Bucket, len(buckets))
			copy(own, buckets)
			return g.ask(ctx, limiter.Request{Now: now, Buckets: own, Adjust: adjust}, probe)
		}
	case g.memory != nil:
		if res, err := g.memory.Take(ctx, limiter.Request{Now: now, Buckets: buckets, Adjust: adjust}); err == nil {
			return storeReply{Result: res, ledger: from}
		}
	}
	return storeReply{Result: limiter.Result{Allowed: true}}
}

// mayAsk reports whether to call the store, and whether the call is the probe
// of a failed one.
func (g *guardedStore) mayAsk(now time.Time) (probe, ok bool) {
	last := g.lastTry.Load()
	if last == nil {
		return false, true
	}
	return true, now.Sub(*last).Abs() >= probeInterval && g.lastTry.CompareAndSwap(last, new(now))
}

func (g *guardedStore) ask(ctx context.Context, req limiter.Request, probe bool) storeReply {
	start := time.Now()
	res, err := g.call(ctx, req)
	reply := storeReply{Result: res, ledger: primaryLedger, latency: time.Since(start)}
	if err != nil {
		g.failures.Add(1)
		reply.Result, reply.ledger = limiter.Result{Allowed: true}, noLedger
	}
	corrupt := errors.Is(err, limiter.ErrCorrupt)
	if corrupt {
		g.corruptions.Do(func() {
			g.log.Error("botbudget: the store cannot read one owner's budget, so the fallback decides for it", "error", err)
		})
	}
	switch {
	case err != nil && !corrupt:
		if g.lastTry.CompareAndSwap(nil, new(req.Now)) {
			g.log.Error("botbudget: the store failed and is skipped until it answers", "fallback", g.fallback(), "error", err)
		}
	case probe:
		// Only a probe ends an outage: any other answer may predate it.
		if g.lastTry.Swap(nil) != nil {
			g.log.Info("botbudget: the store answers again")
		}
	}
	return reply
}

// call holds any Store to the deadline, even one that ignores its context. The
// request's own cancellation is dropped: a caller who hangs up must neither
// escape a charge nor make the store look broken.
func (g *guardedStore) call(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.timeout)
	defer cancel()
	if g.punctual {
		return g.checkedTake(ctx, req)
	}
	type answer struct {
		res limiter.Result
		err error
	}
	done := make(chan answer, 1)
	go func() {
		res, err := g.checkedTake(ctx, req)
		done <- answer{res, err}
	}()
	select {
	case a := <-done:
		return a.res, a.err
	case <-ctx.Done():
		return limiter.Result{}, fmt.Errorf("no answer within %s", g.timeout)
	}
}

// checkedTake turns the store's panics and impossible answers into errors.
func (g *guardedStore) checkedTake(ctx context.Context, req limiter.Request) (res limiter.Result, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("the store panicked: %v", v)
		}
	}()
	if res, err = g.remote.Take(ctx, req); err != nil {
		return res, err
	}
	return res, checkResult(req, res)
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

func (g *guardedStore) fallback() Fallback {
	if g.memory == nil {
		return FallbackNone
	}
	return FallbackLocal
}
