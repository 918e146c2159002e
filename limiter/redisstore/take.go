package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/rueidis"

	"github.com/botbudget/botbudget/limiter"
)

// Take implements [limiter.Store], on Redis's clock. It returns as soon as ctx
// ends; Redis may then still charge the request, but never twice. Just after
// Open it waits for the first attempt to connect.
func (s *Store) Take(ctx context.Context, req limiter.Request) (limiter.Result, error) {
	res, err := s.execute(ctx, order{Request: req})
	if err == nil && res.Allowed {
		s.payers.note(req, res.Buckets)
	}
	return res, err
}

// KeepsHolds implements [limiter.HoldStore]. Each hold has a lease.
func (*Store) KeepsHolds() {}

// KeepsPeriods implements [limiter.PeriodStore].
func (*Store) KeepsPeriods() {}

// Reset implements [limiter.Resetter].
func (s *Store) Reset(ctx context.Context, now time.Time, buckets []limiter.Bucket) error {
	_, err := s.execute(ctx, order{Request: limiter.Request{Now: now, Buckets: buckets, Adjust: true}, reset: true})
	return err
}

func (s *Store) execute(ctx context.Context, req order) (limiter.Result, error) {
	if err := req.Validate(); err != nil {
		return limiter.Result{}, err
	}
	if len(req.Buckets) == 0 {
		return limiter.Result{Allowed: true}, nil
	}
	client, err := s.client(ctx)
	if err != nil {
		return limiter.Result{}, err
	}
	res, err := s.take(ctx, client, req)
	if errors.Is(err, errCrossedSlots) { // so nothing ran, and keys now go apart
		return s.take(ctx, client, req)
	}
	return res, err
}

func (s *Store) take(ctx context.Context, client rueidis.Client, req order) (limiter.Result, error) {
	owners := ownersOf(req.Buckets)
	if len(owners) > 1 && s.keysApart(client) {
		return s.takeSpread(ctx, client, req, owners)
	}
	answers := make(chan answer, 1)
	c := s.newCall(req, owners)
	if !s.sendAlone(ctx, client, pendingCall{c, answers}) {
		s.start(client, c, answers)
	}
	select {
	case a := <-answers:
		if a.err != nil && ctx.Err() != nil {
			return limiter.Result{}, gaveUp(ctx)
		}
		if a.err != nil {
			return limiter.Result{}, a.err
		}
		res := limiter.Result{Allowed: a.charged(), Buckets: make([]limiter.State, len(req.Buckets))}
		a.copyTo(res.Buckets)
		return res, nil
	case <-ctx.Done():
		return limiter.Result{}, gaveUp(ctx)
	}
}
