package main

import (
	"context"
	"errors"
	"maps"
	"math/big"
	"sync"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

const maxRows = 100_000

// errFull makes the middleware fall back to its own memory store.
var errFull = errors.New("customstore: too many buckets")

// tableStore has the shape of a store on a database: in one transaction it reads
// a row for each bucket, decides, and writes the rows back. It counts tokens as
// exact fractions, which is slower than limiter.Memory and easier to follow.
type tableStore struct {
	mu    sync.Mutex // stands in for the transaction
	rows  map[key]row
	swept time.Time
}

type key struct{ owner, name string }

type row struct {
	at           time.Time
	spent        *big.Rat // at time at; above the quota is debt
	blockedUntil time.Time
	expires      time.Time
}

func newTableStore() *tableStore { return &tableStore{rows: map[key]row{}} }

func (s *tableStore) Take(_ context.Context, req limiter.Request) (limiter.Result, error) {
	if err := req.Validate(); err != nil {
		return limiter.Result{}, err
	}
	now := req.Now.Truncate(time.Microsecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.swept) >= time.Minute {
		maps.DeleteFunc(s.rows, func(_ key, r row) bool { return !r.expires.After(now) })
		s.swept = now
	}
	if len(s.rows)+len(req.Buckets) > maxRows {
		return limiter.Result{}, errFull
	}

	res := limiter.Result{Allowed: true, Buckets: make([]limiter.State, len(req.Buckets))}
	rows := make([]row, len(req.Buckets))
	startedBlock := make([]bool, len(req.Buckets))
	for i, b := range req.Buckets {
		rows[i] = s.rows[key{b.Owner, b.Name}].refilled(b, now)
		if !req.Adjust {
			res.Buckets[i].Wait, startedBlock[i] = rows[i].admit(b)
			res.Allowed = res.Allowed && res.Buckets[i].Wait == 0
		}
	}
	for i, b := range req.Buckets {
		r, state := &rows[i], &res.Buckets[i]
		if res.Allowed {
			r.charge(b)
		}
		state.Reset = max(timeToEarn(b, r.spent), r.blockLeft(b))
		if state.Blocked = r.blockLeft(b) > 0; !state.Blocked {
			state.Remaining = max(b.Quota-ceil(r.spent), 0)
		}
		if res.Allowed || startedBlock[i] {
			r.expires = r.at.Add(max(state.Reset, r.blockedUntil.Sub(r.at)))
			s.rows[key{b.Owner, b.Name}] = *r
		}
	}
	return res, nil
}

// refilled returns a copy of the row as it stands at time now.
func (r row) refilled(b limiter.Bucket, now time.Time) row {
	if r.spent == nil {
		return row{at: now, spent: tokens(0)}
	}
	r.spent = clamp(r.spent, tokens(2*b.Quota)) // the quota may have been lowered
	if now.After(r.at) {
		earned := new(big.Rat).Mul(perMicrosecond(b), tokens(now.Sub(r.at).Microseconds()))
		r.at, r.spent = now, clamp(new(big.Rat).Sub(r.spent, earned), r.spent)
	}
	return r
}

func (r *row) admit(b limiter.Bucket) (wait time.Duration, startedBlock bool) {
	if b.Cost > b.Quota {
		return limiter.Never, false
	}
	refill := timeToEarn(b, new(big.Rat).Add(r.spent, tokens(b.Cost-b.Quota)))
	if refill > 0 && b.Block > 0 && r.blockLeft(b) == 0 {
		r.blockedUntil, startedBlock = r.at.Add(b.Block.Truncate(time.Microsecond)), true
	}
	return max(refill, r.blockLeft(b)), startedBlock
}

func (r *row) charge(b limiter.Bucket) {
	ceiling := tokens(b.Quota)
	if b.Debt {
		ceiling = tokens(2 * b.Quota)
	}
	if r.spent.Cmp(ceiling) > 0 {
		ceiling = r.spent // an earlier debt stays
	}
	r.spent = clamp(new(big.Rat).Add(r.spent, tokens(b.Cost)), ceiling)
}

func (r *row) blockLeft(b limiter.Bucket) time.Duration {
	if b.Block == 0 {
		return 0
	}
	return max(r.blockedUntil.Sub(r.at), 0)
}

func timeToEarn(b limiter.Bucket, n *big.Rat) time.Duration {
	return time.Duration(max(ceil(new(big.Rat).Quo(n, perMicrosecond(b))), 0)) * time.Microsecond
}

func perMicrosecond(b limiter.Bucket) *big.Rat { return big.NewRat(b.Quota, b.Window.Microseconds()) }

func tokens(n int64) *big.Rat { return big.NewRat(n, 1) }

// clamp holds n between 0 and ceiling.
func clamp(n, ceiling *big.Rat) *big.Rat {
	switch {
	case n.Sign() < 0:
		return tokens(0)
	case n.Cmp(ceiling) > 0:
		return ceiling
	}
	return n
}

func ceil(n *big.Rat) int64 { return -new(big.Int).Div(new(big.Int).Neg(n.Num()), n.Denom()).Int64() }
