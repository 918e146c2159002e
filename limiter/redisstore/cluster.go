package redisstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redis/rueidis"

	"github.com/botbudget/botbudget/internal/shard"
	"github.com/botbudget/botbudget/internal/storeclock"
	"github.com/botbudget/botbudget/limiter"
)

// A spread is a request whose owners may be on different shards.
type spread struct {
	store   *Store
	client  rueidis.Client
	req     order
	began   time.Time
	charges chan answer
	refunds chan answer
}

// takeSpread charges every owner at once, and refunds them unless all agree.
func (s *Store) takeSpread(ctx context.Context, client rueidis.Client, req order, owners []string) (limiter.Result, error) {
	req.Buckets = slices.Clone(req.Buckets) // a refund may outlive Take
	sp := spread{s, client, req, time.Now(), make(chan answer, len(owners)), make(chan answer, len(owners))}
	for i := range owners {
		s.start(client, s.newCall(req, owners[i:i+1]), sp.charges)
	}

	res := limiter.Result{Buckets: make([]limiter.State, len(req.Buckets))}
	var (
		answered, charged []answer
		err               error
	)
	pending := len(owners)
	for pending > 0 && ctx.Err() == nil {
		select {
		case a := <-sp.charges:
			pending--
			err = cmp.Or(err, a.err)
			a.copyTo(res.Buckets)
			if a.err == nil {
				answered = append(answered, a)
			}
			if a.charged() {
				charged = append(charged, a)
			}
		case <-ctx.Done():
		}
	}
	res.Allowed = len(charged) == len(owners)
	if res.Allowed {
		return res, nil
	}
	if pending > 0 {
		err = gaveUp(ctx)
	}
	if err != nil {
		err = shard.Blame(sp.shardsBesides(answered), err)
	}
	if req.Adjust { // it may have been clamped, so it cannot be undone
		return limiter.Result{}, err
	}

	for _, a := range charged {
		sp.refund(a)
	}
	if pending > 0 {
		go sp.refundLate(pending)
	}
	// A refusal stands even if its refunds are lost.
	for range charged {
		select {
		case a := <-sp.refunds:
			a.copyTo(res.Buckets)
		case <-ctx.Done():
		}
	}
	if err != nil {
		return limiter.Result{}, err
	}
	return res, nil
}

// shardsBesides returns the shards of the owners that are not among answered.
func (sp spread) shardsBesides(answered []answer) shard.Set {
	var rest []limiter.Bucket
	for i, b := range sp.req.Buckets {
		if !slices.ContainsFunc(answered, func(a answer) bool { return slices.Contains(a.indexes, i) }) {
			rest = append(rest, b)
		}
	}
	return shardMap{sp.store}.Holding(rest)
}

// refundLate undoes the charges whose answers come after Take has given up.
func (sp spread) refundLate(pending int) {
	for range pending {
		if a := <-sp.charges; a.charged() {
			sp.refund(a)
		}
	}
}

// refund starts to undo one owner's charge.
func (sp spread) refund(charge answer) {
	elapsed := time.Since(sp.began)
	if storeclock.TrustsNow(sp.store) {
		elapsed = 0
	}
	undo := order{Request: limiter.Request{Now: sp.req.Now, Adjust: true}, undoes: charge.states}
	for i, index := range charge.indexes {
		b := sp.req.Buckets[index]
		if b.Period == limiter.Rolling {
			b.Cost = refundable(b, charge.states[i].Remaining, elapsed)
		}
		b.Cost = -b.Cost
		b.Hold = limiter.Hold{Release: b.Hold.Tokens, Lease: charge.states[i].Lease}
		undo.Buckets = append(undo.Buckets, b)
	}
	c := sp.store.newCall(undo, []string{undo.Buckets[0].Owner})
	c.indexes = charge.indexes
	sp.store.start(sp.client, c, sp.refunds)
}

// refundable is how much of b's cost may be given back, elapsed after it was
// charged and left remaining. Refill that would have overflowed without the
// charge has repaid part of it already, and others may have spent that part.
func refundable(b limiter.Bucket, remaining int64, elapsed time.Duration) int64 {
	earned := int64(float64(b.Quota) * min(float64(elapsed)/float64(b.Window), 1))
	return min(max(b.Quota-remaining-earned, 0), b.Cost)
}
