package ledger

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// This file brings to a remote store the spending that it has missed.

const catchUpInterval = time.Second

func (l *Ledger) adjustWithTallies(ctx context.Context, book Book, now time.Time, buckets []limiter.Bucket, watchers []Watcher) Reply {
	if !anyBilled(buckets) {
		return l.enter(ctx, book, now, buckets, true)
	}
	numbered := l.tallies.spend(now, buckets, watchers)
	if book == Primary {
		return l.send(ctx, now, arrears{numbered, watchers})
	}
	l.tallies.fallBehind(now, numbered)
	rest := slices.Clone(buckets)
	for i := range rest {
		if isBilled(&rest[i]) {
			rest[i].Cost = 0 // the tally has given it to the fallback
		}
	}
	return l.enter(ctx, book, now, rest, true)
}

func (l *Ledger) send(ctx context.Context, now time.Time, a arrears) Reply {
	reply := l.enter(ctx, Primary, now, a.buckets, true)
	if reply.Book == Primary {
		l.confirm(now, a, reply.Buckets)
	} else {
		l.tallies.fallBehind(now, a.buckets)
	}
	return reply
}

func (l *Ledger) confirm(now time.Time, a arrears, states []limiter.State) {
	l.tallies.see(now, a.buckets, states)
	tell(a.watchers, states)
}

// catchUpOn sends what the store has missed of some buckets. The Reply's Book is Primary
// if it now has all of it.
func (l *Ledger) catchUpOn(ctx context.Context, now time.Time, buckets []limiter.Bucket) Reply {
	missed := l.tallies.arrearsOf(buckets)
	if missed.buckets == nil {
		return Reply{Book: Primary}
	}
	return l.send(ctx, now, missed)
}

// keepCatchingUp covers the callers who do not come back.
func (l *Ledger) keepCatchingUp() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(catchUpInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
			for _, missed := range l.tallies.allArrears() {
				if ctx.Err() == nil {
					l.send(ctx, l.now(), missed)
				}
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// payUp sends all that the store has missed, though it may be failing, up to the first error.
func (l *Ledger) payUp(ctx context.Context) error {
	for _, missed := range l.tallies.allArrears() {
		now := l.now()
		err := operate(ctx, func(ctx context.Context) error {
			res, err := checkedTake(ctx, l.remote, limiter.Request{Now: now, Buckets: missed.buckets, Adjust: true})
			if err == nil {
				l.refusals.forget(missed.buckets, nil)
				l.confirm(now, missed, res.Buckets)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// payUpOrLog leaves in the log what a customer was served and the store may lack.
func (l *Ledger) payUpOrLog() {
	if l.payUp(context.Background()) == nil {
		return
	}
	for _, missed := range l.tallies.allArrears() {
		if b := missed.buckets[0]; b.Payer != "" {
			l.log.Error("botbudget: the store has not confirmed this spending, and the process is stopping",
				"payer", b.Payer, "limit", b.Name, "amount", b.Cost)
		}
	}
}
