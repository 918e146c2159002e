package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// operatorTimeout bounds a call that no request waits for.
const operatorTimeout = 5 * time.Second

// isA reports whether store is an S. Nil stands for memory, which is.
func isA[S limiter.Store](store limiter.Store) bool {
	_, ok := store.(S)
	return ok || store == nil
}

// KeepsPeriods reports whether store, or memory if it is nil, has daily and
// monthly quotas.
func KeepsPeriods(store limiter.Store) bool { return isA[limiter.PeriodStore](store) }

// KeepsBills reports whether those are exact enough to bill by.
func KeepsBills(store limiter.Store) bool { return isA[limiter.BillingStore](store) }

func (l *Ledger) primary() limiter.Store {
	if l.remote != nil {
		return l.remote
	}
	return l.memory
}

func lacks(store limiter.Store, what string) error {
	return fmt.Errorf("the store, a %T, is no limiter.%s: %w", store, what, errors.ErrUnsupported)
}

// operate runs calls to the store that count towards neither health nor failures.
func operate(ctx context.Context, calls func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, operatorTimeout)
	defer cancel()
	defer catchPanic(&err)
	return calls(ctx)
}

// Read returns the buckets' states in the primary book. It ignores their costs. An
// application may call it for a request, so each call to the store has a request's deadline.
func (l *Ledger) Read(ctx context.Context, now time.Time, buckets []limiter.Bucket) ([]limiter.State, error) {
	free := slices.Clone(buckets)
	for i := range free {
		free[i].Cost = 0
	}
	var states []limiter.State
	for part := range slices.Chunk(free, limiter.MaxBuckets) {
		res, err := l.takeFromPrimary(ctx, limiter.Request{Now: now, Buckets: part, Adjust: true})
		if err != nil {
			return nil, err
		}
		states = append(states, res.Buckets...)
	}
	return states, nil
}

func (l *Ledger) takeFromPrimary(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	if l.remote == nil {
		return l.memory.Take(ctx, req)
	}
	if err := ctx.Err(); err != nil {
		return limiter.Result{}, err
	}
	return l.call(ctx, time.Now(), req)
}

// Win reports whether contender is the one that has taken a bucket of quota 1 in the primary
// book. It may be asked again, as after an error, and then gives the same answer.
func (l *Ledger) Win(ctx context.Context, prize limiter.Bucket, contender string) (won bool, err error) {
	own := prize
	own.Name += "/" + contender
	err = operate(ctx, func(ctx context.Context) error {
		res, err := checkedTake(ctx, l.primary(), limiter.Request{Now: l.now(), Buckets: []limiter.Bucket{prize, own}})
		won = err == nil && (res.Allowed || res.Buckets[1].Wait > 0)
		return err
	})
	return won, err
}

// Concede undoes a Win, so that another contender may have the prize.
func (l *Ledger) Concede(ctx context.Context, prize limiter.Bucket) error {
	prize.Cost = -1
	_, err := l.takeFromPrimary(ctx, limiter.Request{Now: l.now(), Buckets: []limiter.Bucket{prize}, Adjust: true})
	return err
}

// Statements reads the primary book's, once that has all that this process has served.
// There may be millions, so the only deadline is that of ctx.
func (l *Ledger) Statements(ctx context.Context) (_ []limiter.Statement, err error) {
	defer catchPanic(&err)
	store, ok := l.primary().(limiter.BillingStore)
	if !ok {
		return nil, lacks(l.remote, "BillingStore")
	}
	if err := l.payUp(ctx); err != nil {
		return nil, err
	}
	return store.Statements(ctx, l.now())
}

// Reset fills the buckets and ends their blocks, in the primary book and in this
// process's fallback. The fallback is reset even if the store then fails.
func (l *Ledger) Reset(ctx context.Context, now time.Time, buckets []limiter.Bucket) error {
	primary, ok := l.primary().(limiter.Resetter)
	if !ok {
		return lacks(l.remote, "Resetter")
	}
	if err := checkPeriods(primary, buckets); err != nil {
		return err
	}
	if l.remote != nil {
		defer l.refusals.forget(buckets, nil)
		l.tallies.forget(buckets)
	}
	books := []limiter.Resetter{primary}
	if l.remote != nil && l.memory != nil {
		books = []limiter.Resetter{l.memory, primary}
	}
	return operate(ctx, func(ctx context.Context) error {
		for _, book := range books {
			for part := range slices.Chunk(buckets, limiter.MaxBuckets) {
				if err := book.Reset(ctx, now, part); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// SetBlock blocks owner for d, or lifts its block if d is 0. This Ledger knows of
// it on return, and others that share the store after their next poll.
func (l *Ledger) SetBlock(ctx context.Context, now time.Time, owner string, d time.Duration) error {
	list, ok := l.primary().(limiter.BlockList)
	if !ok {
		return lacks(l.remote, "BlockList")
	}
	err := operate(ctx, func(ctx context.Context) error { return list.SetBlock(ctx, now, owner, d) })
	if err == nil && l.blocks != nil {
		l.blocks.set(limiter.BlockIDOf(owner), now, d)
	}
	return err
}

// Blocks reads the primary book's blocks, and those of their names that it has.
func (l *Ledger) Blocks(
	ctx context.Context, now time.Time,
) (left map[limiter.BlockID]time.Duration, names map[limiter.BlockID]string, err error) {
	list, ok := l.primary().(limiter.BlockList)
	if !ok {
		return nil, nil, lacks(l.remote, "BlockList")
	}
	err = operate(ctx, func(ctx context.Context) error {
		blocks, err := list.Blocks(ctx, now, "")
		left = blocks.Left
		namer, keepsNames := list.(limiter.BlockNamer)
		if err == nil && keepsNames {
			names, err = namer.BlockNames(ctx, slices.Collect(maps.Keys(left)))
		}
		return err
	})
	return left, names, err
}

// BlockedFor returns the time left of owner's block, or 0. It takes no lock and
// makes no call. Just after New it waits for the list, at most the store's timeout.
func (l *Ledger) BlockedFor(owner string, now time.Time) time.Duration {
	switch {
	case l.remote == nil:
		return l.memory.BlockedFor(owner, now)
	case l.blocks == nil:
		return 0
	}
	return l.blocks.left(owner, now, l.deadlines.timeout)
}

// HasBlocks is false only if BlockedFor is 0 for every owner.
func (l *Ledger) HasBlocks() bool {
	if l.remote == nil {
		return l.memory.HasBlocks()
	}
	return l.blocks != nil && l.blocks.current.Load() != nil
}

// Close stops the background work and waits for it, after a last try at sending what the
// store has missed. The Ledger still works, with the blocks that it knows. Close may be
// called again.
func (l *Ledger) Close() {
	wasClosed := l.closed.Swap(true)
	if l.tallies != nil && !wasClosed {
		l.tallies.stop()
		l.payUpOrLog()
	}
	if l.blocks != nil {
		l.blocks.stop()
		<-l.blocks.stopped
	}
}
