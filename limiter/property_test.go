package limiter_test

import (
	"context"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	"github.com/botbudget/botbudget/limiter"
)

// Rates and steps are powers of two, which keeps rate's floating point exact.
func TestMemoryAgreesWithRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, now := limiter.NewMemory(limiter.MemoryConfig{}), start()
		buckets := make([]limiter.Bucket, rapid.IntRange(1, 6).Draw(t, "buckets"))
		oracles := make([]*rate.Limiter, len(buckets))
		for i := range buckets {
			quota := rapid.IntRange(1, 1000).Draw(t, "quota")
			window := time.Second << rapid.IntRange(0, 12).Draw(t, "window")
			buckets[i] = limiter.Bucket{Owner: "abc"[i%3:], Name: "xy"[i/3:], Quota: int64(quota), Window: window}
			oracles[i] = rate.NewLimiter(rate.Limit(float64(quota)/window.Seconds()), quota)
		}
		for range 60 {
			now = now.Add(time.Second / 64 * time.Duration(rapid.IntRange(0, 5000).Draw(t, "step")))
			allowed := true
			for i := range buckets {
				buckets[i].Cost = rapid.Int64Range(0, buckets[i].Quota).Draw(t, "cost")
				allowed = allowed && oracles[i].TokensAt(now) >= float64(buckets[i].Cost)
			}
			res, err := m.Take(context.Background(), limiter.Request{Now: now, Buckets: buckets})
			require.NoError(t, err)
			require.Equal(t, allowed, res.Allowed)
			for i, oracle := range oracles {
				lacking := max(float64(buckets[i].Cost)-oracle.TokensAt(now), 0)
				require.InDelta(t, lacking/float64(oracle.Limit())*1e9, float64(res.Buckets[i].Wait), 1001)
				if allowed {
					require.True(t, oracle.AllowN(now, int(buckets[i].Cost)))
				}
				require.Equal(t, int64(oracle.TokensAt(now)), res.Buckets[i].Remaining)
			}
		}
	})
}

// The oracle counts missing tokens as an unbounded fraction.
func TestMemoryIsExactAtAnySize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		quota := rapid.Int64Range(1, limiter.MaxQuota).Draw(t, "quota")
		window := rapid.Int64Range(1, limiter.MaxWindow.Microseconds()).Draw(t, "window")
		perMicro := big.NewRat(quota, window)
		timeToEarn := func(tokens *big.Rat) time.Duration {
			negated := new(big.Rat).Quo(new(big.Rat).Neg(tokens), perMicro)
			return time.Duration(max(-new(big.Int).Div(negated.Num(), negated.Denom()).Int64(), 0)) * time.Microsecond
		}
		m, now, missing := limiter.NewMemory(limiter.MemoryConfig{}), start(), new(big.Rat)
		add := func(tokens *big.Rat) {
			if missing.Add(missing, tokens).Sign() < 0 {
				missing.SetInt64(0)
			}
		}
		for range 50 {
			step := rapid.Int64Range(0, 2*window).Draw(t, "step")
			now = now.Add(time.Duration(step) * time.Microsecond)
			add(new(big.Rat).Mul(perMicro, big.NewRat(-step, 1)))

			cost := rapid.Int64Range(-quota, quota).Draw(t, "cost")
			adjust := cost < 0
			var wait time.Duration
			if !adjust {
				wait = timeToEarn(new(big.Rat).Add(missing, big.NewRat(cost-quota, 1)))
			}
			if wait == 0 {
				add(big.NewRat(cost, 1))
			}
			left := new(big.Rat).Sub(big.NewRat(quota, 1), missing)

			res, err := m.Take(context.Background(), limiter.Request{Now: now, Adjust: adjust, Buckets: []limiter.Bucket{
				{Quota: quota, Window: time.Duration(window) * time.Microsecond, Cost: cost},
			}})
			require.NoError(t, err)
			require.Equal(t, limiter.Result{Allowed: wait == 0, Buckets: []limiter.State{{
				Remaining: new(big.Int).Div(left.Num(), left.Denom()).Int64(),
				Wait:      wait,
				Reset:     timeToEarn(missing),
			}}}, res)
		}
	})
}

func TestWaitIsTrueAfterAnyHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, now := limiter.NewMemory(limiter.MemoryConfig{}), start()
		for range 50 {
			now = now.Add(time.Duration(rapid.Int64Range(0, 20e9).Draw(t, "step")))
			req := limiter.Request{Now: now, Adjust: rapid.Bool().Draw(t, "adjust"), Buckets: []limiter.Bucket{{
				Quota:  rapid.Int64Range(1, 50).Draw(t, "quota"),
				Window: time.Duration(rapid.Int64Range(1e3, 600e9).Draw(t, "window")),
				Block:  time.Duration(rapid.Int64Range(0, 3).Draw(t, "block")) * time.Minute,
				Debt:   rapid.Bool().Draw(t, "debt"),
			}}}
			b := &req.Buckets[0]
			if b.Cost = rapid.Int64Range(0, b.Quota).Draw(t, "cost"); req.Adjust {
				b.Cost = rapid.Int64().Draw(t, "adjustment")
			}
			res, err := m.Take(context.Background(), req)
			require.NoError(t, err)
			state := res.Buckets[0]
			require.True(t, 0 <= state.Remaining && state.Remaining <= b.Quota, "%+v", state)
			require.Equal(t, res.Allowed, state.Wait == 0)
			require.LessOrEqual(t, state.Wait, state.Reset)
			if !res.Allowed && rapid.Bool().Draw(t, "retry") {
				now = now.Add(state.Wait)
				req.Now = now
				res, err = m.Take(context.Background(), req)
				require.NoError(t, err)
				require.True(t, res.Allowed)
			}
		}
	})
}
