package ledger

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
)

// A replica is a Ledger on a store that it takes for remote. Other replicas are
// played by calling shared.
type replica struct {
	*Ledger
	t      *testing.T
	shared *limiter.Memory
	now    time.Time
	calls  int
	onWay  func() // runs once, while an answer is on its way back
}

type remote struct{ *replica }

func (remote) KeepsPeriods() {}

func (r remote) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	r.calls++
	res, err := r.shared.Take(ctx, req)
	if onWay := r.onWay; onWay != nil {
		r.onWay = nil
		onWay()
	}
	return res, err
}

func (r remote) Reset(ctx context.Context, now time.Time, buckets []limiter.Bucket) error {
	return r.shared.Reset(ctx, now, buckets)
}

// withReplica stops the real clock.
func withReplica(t *testing.T, name string, test func(*testing.T, *replica)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &replica{t: t, shared: limiter.NewMemory(limiter.MemoryConfig{}), now: time.Unix(1_800_000_000, 0)}
			r.Ledger = New(Config{Store: remote{r}, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return r.now }})
			test(t, r)
		})
	})
}

func (r *replica) take(buckets ...limiter.Bucket) Reply {
	return r.Take(r.t.Context(), r.now, buckets, len(buckets))
}

func (r *replica) step(d time.Duration) { r.now = r.now.Add(d) }

func hourly(owner string, quota, cost int64) limiter.Bucket {
	return limiter.Bucket{Owner: owner, Name: "hour", Quota: quota, Window: time.Hour, Cost: cost}
}

func TestARememberedRefusalGivesWay(t *testing.T) {
	b, refund := hourly("a", 3, 2), []limiter.Bucket{hourly("a", 3, -2)}
	elsewhere := func(t *testing.T, r *replica) {
		t.Helper()
		require.NoError(t, r.shared.Reset(t.Context(), r.now, refund))
	}
	for name, admitted := range map[string]func(*testing.T, *replica) Reply{
		"to a cheaper request": func(_ *testing.T, r *replica) Reply { return r.take(hourly("a", 3, 1)) },
		"to another owner":     func(_ *testing.T, r *replica) Reply { return r.take(hourly("b", 3, 2)) },
		"to a reloaded quota":  func(_ *testing.T, r *replica) Reply { return r.take(hourly("a", 4, 2)) },
		"to a reloaded window": func(_ *testing.T, r *replica) Reply {
			faster := b
			faster.Window = time.Millisecond
			r.step(time.Millisecond)
			return r.take(faster)
		},
		"to a refund": func(t *testing.T, r *replica) Reply {
			r.Adjust(t.Context(), Primary, r.now, refund, nil)
			return r.take(b)
		},
		"to a refund that overtakes it": func(t *testing.T, r *replica) Reply {
			r.step(time.Second)
			r.onWay = func() { r.Adjust(t.Context(), Primary, r.now, refund, nil) }
			require.False(t, r.take(b).Allowed)
			return r.take(b)
		},
		"to a reset": func(t *testing.T, r *replica) Reply {
			require.NoError(t, r.Reset(t.Context(), r.now, refund))
			return r.take(b)
		},
		"to another replica within a second": func(t *testing.T, r *replica) Reply {
			elsewhere(t, r)
			r.step(time.Second - 1)
			require.False(t, r.take(b).Allowed)
			r.step(1)
			return r.take(b)
		},
		"when the clock is set back": func(t *testing.T, r *replica) Reply {
			elsewhere(t, r)
			r.step(-time.Hour)
			return r.take(b)
		},
		"though the clock stands still": func(t *testing.T, r *replica) Reply {
			elsewhere(t, r)
			time.Sleep(time.Second)
			return r.take(b)
		},
	} {
		withReplica(t, name, func(t *testing.T, r *replica) {
			for _, allowed := range []bool{true, false, false} {
				require.Equal(t, allowed, r.take(b).Allowed)
			}
			require.Equal(t, 2, r.calls)
			require.True(t, admitted(t, r).Allowed)
		})
	}
}

func TestWhatARememberedRefusalKeeps(t *testing.T) {
	spent := hourly("a", 1, 1)
	withReplica(t, "a nonce's verdict", func(t *testing.T, r *replica) {
		nonce := hourly("nonce", 1, 1)
		r.take(spent)
		require.Zero(t, r.take(spent, nonce).Buckets[1].Wait)
		_, err := r.shared.Take(t.Context(), limiter.Request{Now: r.now, Buckets: []limiter.Bucket{nonce}})
		require.NoError(t, err)
		require.Positive(t, r.take(spent, nonce).Buckets[1].Wait)
	})
	withReplica(t, "the start of a block", func(t *testing.T, r *replica) {
		blocking := spent
		blocking.Block = 100 * time.Millisecond
		r.take(blocking)
		r.take(blocking)
		r.step(blocking.Block)
		r.take(blocking)
		states, err := r.Read(t.Context(), r.now, []limiter.Bucket{blocking})
		require.NoError(t, err)
		require.True(t, states[0].Blocked)
	})
	withReplica(t, "a wait that a slow answer does not shorten", func(t *testing.T, r *replica) {
		r.take(spent)
		r.onWay = func() { r.step(30 * time.Millisecond) }
		r.take(spent)
		r.step(time.Millisecond)
		require.Equal(t, time.Hour-time.Millisecond, r.take(spent).Buckets[0].Wait)
	})
	withReplica(t, "its use under a shared limit", func(t *testing.T, r *replica) {
		all := hourly("all", 100, 1)
		r.take(spent, all)
		r.take(spent, all)
		require.True(t, r.take(all).Allowed)
		require.False(t, r.take(spent, all).Allowed)
		require.Equal(t, 3, r.calls)
	})
	withReplica(t, "to its bound", func(t *testing.T, r *replica) {
		const size = 64 << 10
		for i := range 200 {
			b := hourly(strconv.Itoa(i)+strings.Repeat("x", size), 1, 1)
			r.take(b)
			require.False(t, r.take(b).Allowed)
			require.LessOrEqual(t, len(r.refusals.byRequest), maxRefusalBytes/size)
		}
		r.step(time.Second)
		r.take(hourly(strings.Repeat("x", size), 1, 1))
		r.take(hourly(strings.Repeat("x", size), 1, 1))
		require.Len(t, r.refusals.byRequest, 1)
	})
}

func TestRememberedRefusalsAgreeWithTheStore(t *testing.T) {
	withReplica(t, "trace", func(t *testing.T, r *replica) {
		random, model := rand.New(rand.NewPCG(1, 2)), limiter.NewMemory(limiter.MemoryConfig{})
		r.now = time.Date(2030, 1, 1, 23, 55, 0, 0, time.UTC)
		var req limiter.Request
		const requests = 20_000
		for i := range requests {
			r.step(time.Duration(random.IntN(60_000)) * time.Microsecond)
			if req.Now = r.now; i == 0 || req.Adjust || random.IntN(8) == 0 {
				req.Buckets, req.Adjust = nil, random.IntN(6) == 0
				owner := strconv.Itoa(random.IntN(2))
				for _, n := range random.Perm(4)[:1+random.IntN(2)] {
					b := limiter.Bucket{Owner: owner, Name: strconv.Itoa(n), Quota: 7, Window: time.Duration(1+n*n) * time.Second, Cost: random.Int64N(6), Debt: true}
					if req.Adjust {
						b.Cost -= 3
					}
					if n == 2 {
						b.Block = 300 * time.Millisecond
					}
					if n == 3 {
						b.Period = limiter.Daily
					}
					req.Buckets = append(req.Buckets, b)
				}
			}
			want, err := model.Take(t.Context(), req)
			require.NoError(t, err)
			got := r.enter(t.Context(), Primary, r.now, req.Buckets, req.Adjust)
			require.Equal(t, want.Allowed, got.Allowed, i)
			silent := func(s limiter.State) bool { return !want.Allowed && s.Wait == 0 }
			require.Equal(t, slices.DeleteFunc(want.Buckets, silent), slices.DeleteFunc(got.Buckets, silent), i)
		}
		require.Less(t, r.calls, requests*3/4)
	})
}
