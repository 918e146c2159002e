package ledger_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
)

// remote is a store outside the process. Its list arrives lag after it is read.
type remote struct {
	*limiter.Memory
	lag          time.Duration
	down         atomic.Bool
	takes, fails int // the take with the number fails does
}

func newRemote() *remote { return &remote{Memory: limiter.NewMemory(limiter.MemoryConfig{})} }

func (r *remote) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	if r.takes++; r.takes == r.fails {
		return limiter.Result{}, errors.New("down")
	}
	return r.Memory.Take(ctx, req)
}

func (r *remote) Blocks(ctx context.Context, now time.Time, known string) (limiter.Blocks, error) {
	if r.down.Load() {
		return limiter.Blocks{}, errors.New("down")
	}
	defer time.Sleep(r.lag)
	return r.Memory.Blocks(ctx, now, known)
}

func over(tb testing.TB, s limiter.Store) *ledger.Ledger {
	l := ledger.New(ledger.Config{Store: s, Log: quiet})
	tb.Cleanup(l.Close)
	return l
}

func many() []limiter.Bucket {
	all := make([]limiter.Bucket, 70)
	for i := range all {
		all[i] = limiter.Bucket{Owner: "a", Name: strconv.Itoa(i), Quota: 2, Window: time.Hour, Cost: 1}
	}
	return all
}

func requireLeft(t *testing.T, l *ledger.Ledger, all []limiter.Bucket, spent int64) {
	t.Helper()
	states, err := l.Read(t.Context(), now, all)
	require.NoError(t, err)
	require.Len(t, states, len(all))
	for i, s := range states {
		require.Equal(t, all[i].Quota-spent, s.Remaining, i)
	}
}

func TestManyBucketsAreChargedAllOrNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, s := range []limiter.Store{nil, newRemote()} {
			l, all := over(t, s), many()
			all[40].Quota, all[40].Period = 1, limiter.Daily
			require.True(t, l.Take(t.Context(), now, all, 70).Allowed)
			reply := l.Take(t.Context(), now, all, 70)
			require.False(t, reply.Allowed)
			require.Equal(t, 16*time.Hour, reply.Buckets[40].Wait)
			require.EqualValues(t, 1, reply.Buckets[69].Remaining)
			requireLeft(t, l, all, 1)
			require.NoError(t, l.Reset(t.Context(), now, all))
			requireLeft(t, l, all, 0)
		}
		s := newRemote()
		s.fails = 2
		l := over(t, s)
		require.Equal(t, ledger.Fallback, l.Take(t.Context(), now, many(), 70).Book)
		requireLeft(t, l, many(), 0)
	})
}

func TestBlocksReachOtherLedgers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRemote()
		first, second, near := over(t, s), over(t, s), over(t, s.Memory)
		synctest.Wait()
		require.NoError(t, first.SetBlock(t.Context(), time.Now(), "a", time.Hour))
		for _, l := range []*ledger.Ledger{first, near, over(t, s)} {
			require.Equal(t, time.Hour, l.BlockedFor("a", time.Now()))
			require.Zero(t, l.BlockedFor("b", time.Now()))
		}
		time.Sleep(2 * time.Second)
		s.down.Store(true)
		time.Sleep(58 * time.Second)
		require.Equal(t, 59*time.Minute, second.BlockedFor("a", time.Now()))
		require.Zero(t, second.Failures())
		s.down.Store(false)
		require.NoError(t, near.SetBlock(t.Context(), time.Now(), "a", 0))
		time.Sleep(2 * time.Second)
		require.Zero(t, second.BlockedFor("a", time.Now()))
	})
}

func TestASlowPollHoldsUpNobodyAndUndoesNoBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newRemote()
		s.lag = 500 * time.Millisecond
		l, began := over(t, s), time.Now()
		l.BlockedFor("a", began)
		l.BlockedFor("a", began)
		require.Equal(t, ledger.DefaultTimeout, time.Since(began))
		require.NoError(t, l.SetBlock(t.Context(), time.Now(), "a", time.Hour))
		time.Sleep(s.lag)
		require.Equal(t, time.Hour-s.lag, l.BlockedFor("a", time.Now()))
	})
}

func TestAPlainStoreSaysWhatItLacks(t *testing.T) {
	plain := store(func() (limiter.Result, error) { return granted, nil })
	l := over(t, plain)
	require.False(t, ledger.KeepsPeriods(plain))
	require.True(t, ledger.KeepsPeriods(nil))
	require.ErrorIs(t, l.Reset(t.Context(), now, buckets), errors.ErrUnsupported)
	require.ErrorIs(t, l.SetBlock(t.Context(), now, "a", time.Hour), errors.ErrUnsupported)
	require.Zero(t, l.BlockedFor("a", now))
}

// A plainResetter is a Resetter that is no PeriodStore.
type plainResetter struct{ limiter.Resetter }

func TestAPlainStoreIsSentNoPeriod(t *testing.T) {
	l := over(t, plainResetter{limiter.NewMemory(limiter.MemoryConfig{})})
	daily := []limiter.Bucket{{Owner: "a", Quota: 1, Period: limiter.Daily, Cost: 1}}
	require.Equal(t, ledger.Fallback, l.Take(t.Context(), now, daily, 1).Book)
	_, err := l.Read(t.Context(), now, daily)
	require.ErrorIs(t, err, errors.ErrUnsupported)
	require.ErrorIs(t, l.Reset(t.Context(), now, daily), errors.ErrUnsupported)
}

func TestAChargeInMemoryAllocatesOnlyItsStates(t *testing.T) {
	l := over(t, nil)
	for _, n := range []int{1, 6} {
		allocs := testing.AllocsPerRun(100, func() {
			var onStack [6]limiter.Bucket
			for i := range onStack {
				onStack[i] = limiter.Bucket{Owner: "a", Name: strconv.Itoa(i), Quota: 1000, Period: limiter.Daily, Cost: 1}
			}
			l.Take(t.Context(), now, onStack[:n], n)
		})
		require.EqualValues(t, 1, allocs, n)
	}
}

func BenchmarkBlockedFor(b *testing.B) {
	for _, d := range []time.Duration{0, time.Hour} {
		b.Run(d.String(), func(b *testing.B) {
			l := over(b, nil)
			require.NoError(b, l.SetBlock(b.Context(), now, "other", d))
			b.ReportAllocs()
			for b.Loop() {
				l.BlockedFor("ip:192.0.2.1", now)
			}
		})
	}
}
