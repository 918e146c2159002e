package ledger_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
)

// A flaky store fails before or after it has done what was asked. It gives holds the second
// of their making as a lease.
type flaky struct {
	*limiter.Memory
	down, mute atomic.Bool
	released   atomic.Int64
}

func (s *flaky) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	if s.down.Load() {
		return limiter.Result{}, errors.New("down")
	}
	res, err := s.Memory.Take(ctx, req)
	if s.mute.Load() {
		return limiter.Result{}, errors.New("the answer was lost")
	}
	if hold := req.Buckets[0].Hold; hold.Tokens > 0 {
		res.Buckets[0].Lease = req.Now.Unix()
	} else if hold.Release > 0 {
		s.released.Store(hold.Lease)
	}
	return res, err
}

func month(cost int64) []limiter.Bucket {
	return []limiter.Bucket{{Owner: "ann", Payer: "ann", Quota: 100, Period: limiter.Monthly, Billing: limiter.Billing{Day: 1}, Cost: cost}}
}

func (s *flaky) spent(t *testing.T) int64 {
	res, err := s.Memory.Take(t.Context(), limiter.Request{Now: time.Now(), Buckets: month(0), Adjust: true})
	require.NoError(t, err)
	return res.Buckets[0].Spent
}

func newFlaky() *flaky { return &flaky{Memory: limiter.NewMemory(limiter.MemoryConfig{})} }

func TestSpendingReachesTheStoreOnceWhateverFails(t *testing.T) {
	for _, noFallback := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newFlaky()
			l := ledger.New(ledger.Config{Store: s, Log: quiet, NoFallback: noFallback})
			defer l.Close()
			var told atomic.Int64
			watchers := []ledger.Watcher{func(s limiter.State) { told.Store(s.Spent) }}
			l.Adjust(t.Context(), ledger.Primary, time.Now(), month(10), watchers)
			s.mute.Store(true)
			l.Adjust(t.Context(), ledger.Primary, time.Now(), month(20), watchers)
			time.Sleep(5 * time.Second)
			s.down.Store(true)
			reply := l.Take(t.Context(), time.Now(), month(0), 1)
			if !noFallback {
				assert.EqualValues(t, 70, reply.Buckets[0].Remaining)
			}
			l.Adjust(t.Context(), reply.Book, time.Now(), month(40), watchers)
			time.Sleep(5 * time.Second)
			assert.EqualValues(t, 30, s.spent(t))

			s.down.Store(false)
			s.mute.Store(false)
			time.Sleep(5 * time.Second)
			assert.EqualValues(t, 70, s.spent(t))
			assert.EqualValues(t, 70, told.Load())
		})
	}
}

func TestCloseLogsWhatTheStoreLacks(t *testing.T) {
	s, log := newFlaky(), new(testenv.Log)
	l := ledger.New(ledger.Config{Store: s, Log: log.Logger()})
	s.down.Store(true)
	l.Adjust(t.Context(), ledger.Primary, time.Now(), month(20), nil)
	l.Close()
	assert.Regexp(t, `not confirmed.*payer=ann.*amount=20`, log.String())
}

func TestAHoldIsRenewedWhileItsRequestLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFlaky()
		l := ledger.New(ledger.Config{Store: s, Log: quiet})
		defer l.Close()
		hold, release := month(0), month(0)
		hold[0].Hold.Tokens, release[0].Hold.Release = 30, 30
		renewal := l.Renew(hold, l.Take(t.Context(), time.Now(), hold, 1).Buckets)
		time.Sleep(time.Hour + time.Second)
		renewal.Stop(release)
		reply := l.Adjust(t.Context(), ledger.Primary, time.Now(), release, nil)
		assert.Equal(t, time.Now().Unix()-1, s.released.Load())
		assert.Zero(t, reply.Buckets[0].Held)
	})
}
