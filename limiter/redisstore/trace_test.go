package redisstore

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
)

// magnitude draws from 1 to most, with every order of magnitude equally likely.
func magnitude(r *rand.Rand, most int64) int64 {
	if r.IntN(8) == 0 {
		return most - r.Int64N(min(most, 20))
	}
	return max(int64(math.Pow(float64(most), r.Float64())), 1)
}

func drawLimit(r *rand.Rand, b *limiter.Bucket) {
	b.Quota = magnitude(r, limiter.MaxQuota)
	b.Window = time.Duration(magnitude(r, limiter.MaxWindow.Microseconds())) * time.Microsecond
	b.Block = time.Duration(r.Int64N(2)*magnitude(r, b.Window.Microseconds())) * time.Microsecond
}

func TestTracesAgreeWithMemory(t *testing.T) {
	t.Parallel()
	s := openTrusting(t, redistest.Start(t).URL())
	var refused, blocked int
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 1))
		memory, now := limiter.NewMemory(limiter.MemoryConfig{}), time.Unix(1_800_000_000, 0)
		pool := make([]limiter.Bucket, 1+r.IntN(8))
		for i := range pool {
			pool[i] = limiter.Bucket{Owner: strconv.Itoa(int(seed)*2 + i%2), Name: strconv.Itoa(i / 2)}
			drawLimit(r, &pool[i])
		}
		if seed == 0 {
			pool[0].Quota, pool[0].Window = 5_000_000_000, 24*time.Hour
		}
		for step := range 150 {
			req := limiter.Request{Adjust: r.IntN(4) == 0}
			for _, i := range r.Perm(len(pool))[:1+r.IntN(len(pool))] {
				if seed%2 == 1 && r.IntN(15) == 0 {
					drawLimit(r, &pool[i])
				}
				b := pool[i]
				b.Cost, b.Debt = magnitude(r, b.Quota+2)-1, r.IntN(2) == 0
				if req.Adjust {
					b.Cost *= r.Int64N(7) - 3
				}
				req.Buckets = append(req.Buckets, b)
			}
			pause := magnitude(r, req.Buckets[0].Window.Microseconds()) * (r.Int64N(5) - 1) / 2
			now = now.Add(time.Duration(pause) * time.Microsecond)
			req.Now = now

			want := take(t, memory, req)
			require.Equal(t, want, take(t, s, req), "seed %d, step %d: %+v", seed, step, req)
			if !want.Allowed {
				refused++
			}
			if want.Buckets[0].Blocked {
				blocked++
			}
		}
	}
	require.Greater(t, refused, 500)
	require.Greater(t, blocked, 100)
}

// Each round's holds end within it, since only Redis would let them lapse.
func TestHoldsAndBillsAgreeWithMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var onlyHeld, statements int
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 2))
		s := openTrusting(t, server.URL()+"?prefix="+strconv.Itoa(int(seed)))
		memory, now := limiter.NewMemory(limiter.MemoryConfig{}), time.Unix(1_800_000_000, 0)
		both := func(adjust bool, buckets []limiter.Bucket) (limiter.Result, int64) {
			req := limiter.Request{Now: now, Buckets: buckets, Adjust: adjust}
			want, got := take(t, memory, req), take(t, s, req)
			lease := got.Buckets[0].Lease
			for i := range got.Buckets {
				got.Buckets[i].Lease = 0
			}
			require.Equal(t, want, got, "seed %d: %+v", seed, req)
			return want, lease
		}
		pool := []limiter.Bucket{
			{Owner: "a", Payer: "a", Name: "month", Quota: 300, Period: limiter.Monthly},
			{Owner: "a", Payer: "a", Name: "day", Quota: 90, Period: limiter.Daily, Billing: limiter.Billing{Day: 1}},
			{Owner: "a", Name: "hour", Quota: 100, Window: time.Hour, Block: time.Minute, Debt: true},
		}
		for round := range 60 {
			if round%20 == 0 {
				pool[0].Billing.Day = 1 + r.IntN(31)
			}
			var settlements [][]limiter.Bucket
			for range 4 {
				buckets := slices.Clone(pool[r.IntN(3):])
				for i := range buckets {
					buckets[i].Hold = limiter.Hold{Tokens: 1 + r.Int64N(60), UpTo: r.IntN(2) == 0}
				}
				res, lease := both(false, buckets)
				if slices.ContainsFunc(res.Buckets, func(s limiter.State) bool { return s.OnlyHeld }) {
					onlyHeld++
				}
				for i := range buckets {
					buckets[i].Hold, buckets[i].Cost = limiter.Hold{Release: buckets[i].Hold.Tokens, Lease: lease}, r.Int64N(80)
				}
				if res.Allowed {
					settlements = append(settlements, buckets)
				}
				now = now.Add(5 * time.Second)
			}
			for _, buckets := range settlements {
				both(true, buckets)
			}
			now = now.Add(time.Duration(magnitude(r, 70*24)) * time.Hour)
			want, err := memory.Statements(t.Context(), now)
			require.NoError(t, err)
			got, err := s.Statements(t.Context(), now)
			require.NoError(t, err)
			require.ElementsMatch(t, want, got, "seed %d, round %d", seed, round)
			statements += len(got)
		}
	}
	require.Greater(t, onlyHeld, 200)
	require.Greater(t, statements, 200)
}
