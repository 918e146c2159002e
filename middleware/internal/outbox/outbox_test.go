package outbox

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type letter struct {
	failures int64
	hangs    bool
	tries    atomic.Int64
	givenUp  atomic.Bool
}

func (l *letter) Try(ctx context.Context) error {
	if l.hangs {
		<-ctx.Done()
	}
	if l.tries.Add(1) <= l.failures {
		return errors.New("not now")
	}
	return nil
}

func (l *letter) Failed(_ error, last bool) { l.givenUp.Store(last) }

func TestADeliveryIsTriedForADayAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, lost, late, prompt := New(), &letter{failures: 99}, &letter{failures: 3}, new(letter)
		for _, l := range []*letter{lost, late, prompt} {
			o.Add(l)
		}
		synctest.Wait()
		assert.EqualValues(t, 1, prompt.tries.Load())
		time.Sleep(23 * time.Hour)
		assert.EqualValues(t, 4, late.tries.Load())
		assert.False(t, lost.givenUp.Load())
		time.Sleep(2 * time.Hour)
		assert.True(t, lost.givenUp.Load())
	})
}

func TestTheQueueAndCloseAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, last := New(), &letter{failures: 99, hangs: true}
		o.Add(&letter{hangs: true})
		synctest.Wait()
		for range capacity - 1 {
			o.Add(&letter{hangs: true})
		}
		assert.True(t, o.Add(last))
		assert.False(t, o.Add(new(letter)))
		began := time.Now()
		o.Close()
		assert.Equal(t, closeTime, time.Since(began))
		assert.True(t, last.givenUp.Load())
	})
}
