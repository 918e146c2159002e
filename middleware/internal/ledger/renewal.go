package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// renewEvery leaves room for one renewal to fail.
const renewEvery = limiter.LeaseTime / 3

// A Renewal keeps a request's holds from lapsing for as long as this process serves it.
// A nil Renewal is for holds that cannot lapse.
type Renewal struct {
	ledger *Ledger

	mu    sync.Mutex
	timer *time.Timer // nil once it has stopped
	// buckets each release a hold, and make it again.
	buckets []limiter.Bucket
}

// Renew takes a charge that the primary book has granted.
func (l *Ledger) Renew(buckets []limiter.Bucket, states []limiter.State) *Renewal {
	var leased []limiter.Bucket
	for i := range states {
		if lease := states[i].Lease; lease != 0 {
			b := buckets[i]
			b.Cost, b.Hold = 0, limiter.Hold{Tokens: b.Hold.Tokens, Release: b.Hold.Tokens, Lease: lease}
			leased = append(leased, b)
		}
	}
	if leased == nil {
		return nil
	}
	r := &Renewal{ledger: l, buckets: leased}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(l.renewEvery, r.renew)
	return r
}

func (r *Renewal) renew() {
	l := r.ledger
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer == nil || l.closed.Load() {
		return
	}
	reply := l.enter(context.Background(), Primary, l.now(), r.buckets, true)
	for i, state := range reply.Buckets {
		r.buckets[i].Hold.Lease = state.Lease
	}
	r.timer.Reset(l.renewEvery)
}

// Stop ends the renewing, and gives the buckets that release holds their latest leases.
func (r *Renewal) Stop(releasing []limiter.Bucket) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	for i := range releasing {
		for j := range r.buckets {
			if nameOf(&releasing[i]) == nameOf(&r.buckets[j]) {
				releasing[i].Hold.Lease = r.buckets[j].Hold.Lease
			}
		}
	}
}
