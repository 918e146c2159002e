package ledger_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
)

type store func() (limiter.Result, error)

func (s store) Take(context.Context, limiter.Request) (limiter.Result, error) { return s() }

var (
	now     = time.Unix(1_800_000_000, 0)
	quiet   = slog.New(slog.DiscardHandler)
	granted = limiter.Result{Allowed: true, Buckets: make([]limiter.State, 2)}
	// The caller's own bucket, then a shared one.
	buckets = []limiter.Bucket{
		{Owner: "a", Name: "minute", Quota: 2, Window: time.Minute, Cost: 1},
		{Owner: "all", Name: "minute", Quota: 1, Window: time.Minute, Cost: 1},
	}
)

func TestTheFallbackKeepsOnlyTheCallersOwnLimits(t *testing.T) {
	for name, broken := range map[string]store{
		"error":                  func() (limiter.Result, error) { return limiter.Result{}, errors.New("down") },
		"panic":                  func() (limiter.Result, error) { panic("bug") },
		"too few buckets":        func() (limiter.Result, error) { return limiter.Result{Allowed: true}, nil },
		"refusal without a wait": func() (limiter.Result, error) { return limiter.Result{Buckets: granted.Buckets}, nil },
		"late": func() (limiter.Result, error) {
			time.Sleep(time.Minute)
			return granted, nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			defer time.Sleep(time.Hour) // on the fake clock, for the late store to return
			l := ledger.New(ledger.Config{Store: broken, Log: quiet})
			for _, allowed := range []bool{true, true, false} {
				reply := l.Take(t.Context(), now, buckets, 1)
				require.Equal(t, ledger.Fallback, reply.Book, name)
				require.Equal(t, allowed, reply.Allowed, name)
			}
			require.EqualValues(t, 1, l.Failures(), name)
		})
	}
}

func TestAFailedStoreIsSkippedUntilAProbeSucceeds(t *testing.T) {
	err := errors.New("down")
	l := ledger.New(ledger.Config{
		Store:   store(func() (limiter.Result, error) { return granted, err }),
		Timeout: time.Hour, NoFallback: true, Log: quiet,
	})
	for _, step := range []struct {
		after time.Duration
		book  ledger.Book
	}{{0, ledger.Nowhere}, {999 * time.Millisecond, ledger.Nowhere}, {time.Second, ledger.Primary}, {time.Second, ledger.Primary}} {
		reply := l.Take(t.Context(), now.Add(step.after), buckets, 1)
		require.True(t, reply.Allowed, step)
		require.Equal(t, step.book, reply.Book, step)
		require.Equal(t, step.book == ledger.Nowhere, l.Degraded(), step)
		err = nil
	}
}
