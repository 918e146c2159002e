package middleware

import (
	"math"
	"net/netip"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/retrybudget"
)

// An admission is what a request asked of its budgets, and what they said.
type admission struct {
	plan *plan
	set  *limitSet
	// The states are in few if they fit, which saves an allocation, or in many.
	answered int
	few      [typicalLimits]limiter.State
	many     []limiter.State
	// named is the limit that RateLimit names, as an index into set.limits.
	named   int
	ledger  ledger
	attempt retrybudget.Attempt
}

// typicalLimits is how many limits a request has room for on the stack.
const typicalLimits = 4

// states answers for set.limits, or for the first of them if only the fallback
// answered.
func (a *admission) states() []limiter.State {
	if a.answered > len(a.few) {
		return a.many
	}
	return a.few[:a.answered]
}

// keep copies the states that answer for limits, and returns the rest.
func (a *admission) keep(states []limiter.State) (rest []limiter.State) {
	if a.answered = min(len(states), len(a.set.limits)); a.answered > len(a.few) {
		a.many = make([]limiter.State, a.answered)
	}
	return states[copy(a.states(), states):]
}

// admit charges the estimate to every limit that applies, or to none.
func (x *exchange) admit() ruling {
	d := &x.decision
	var scratch [typicalLimits]limiter.Bucket
	buckets := scratch[:0]
	for i, l := range x.set.limits {
		cost := l.charge(d.Estimate)
		if cost > l.Quota {
			x.rejectBy(i, ReasonCostTooHigh)
			return rulingOf(l)
		}
		buckets = append(buckets, limiter.Bucket{})
		x.fill(&buckets[i], l, cost)
	}
	if x.checksNonce() {
		buckets = append(buckets, nonceBucket(d.Identity.Signature))
	}
	if len(buckets) == 0 {
		return stands
	}

	var res limiter.Result
	if store := x.m.store; store.remote == nil {
		// Memory needs no guard, and called directly it allocates nothing.
		var err error
		x.ledger = primaryLedger
		if res, err = store.memory.Take(x.request.Context(), limiter.Request{Now: d.Time, Buckets: buckets}); err != nil {
			res.Allowed, x.ledger = true, noLedger
		}
	} else {
		reply := store.take(x.request.Context(), d.Time, buckets, x.set.own)
		res, x.ledger = reply.Result, reply.ledger
		d.StoreLatency += reply.latency
	}
	d.Degraded = x.ledger != primaryLedger
	nonce := x.keep(res.Buckets)
	if res.Allowed {
		d.Cost, x.named = d.Estimate, x.leastLeft()
		return stands
	}
	if len(nonce) > 0 && nonce[0].Wait > 0 {
		markReplayed(d.Identity.Signature)
		return asUnsigned
	}
	return x.rejectByLongestWait()
}

func (x *exchange) rejectByLongestWait() ruling {
	states, longest, result := x.states(), 0, asUnsigned
	for i := range states {
		state := &states[i]
		if state.Wait > states[longest].Wait {
			longest = i
		}
		if state.Wait > 0 && rulingOf(x.set.limits[i]) == stands {
			result = stands
		}
	}
	reason := ReasonQuota
	if states[longest].Blocked {
		reason = ReasonBlocked
	} else if x.set.limits[longest] == &retryFloor {
		reason = ReasonRetry
	}
	x.rejectBy(longest, reason)
	x.decision.Wait = states[longest].Wait
	return result
}

// rulingOf says what a refusal by l alone comes to. Domain limits exist only
// because the caller signed, and signing must not leave it worse off.
func rulingOf(l *limit) ruling {
	if l.Per == PerDomain {
		return asUnsigned
	}
	return stands
}

func (x *exchange) rejectBy(limit int, reason Reason) {
	l := x.set.limits[limit]
	x.named, x.decision.Limit, x.decision.Per = limit, l.Name, l.Per
	x.reject(reason)
}

// leastLeft returns the limit with room for the fewest requests like this one.
// That is never the retry floor, which says nothing of first attempts.
func (x *exchange) leastLeft() int {
	least, leastRoom := 0, math.Inf(1)
	states := x.states()
	for i := range states {
		room := float64(states[i].Remaining) / float64(max(1, x.set.limits[i].charge(x.decision.Estimate)))
		if room < leastRoom && x.set.limits[i] != &retryFloor {
			least, leastRoom = i, room
		}
	}
	return least
}

// fill makes b the request's bucket of l. Returning one would cost two copies.
func (x *exchange) fill(b *limiter.Bucket, l *limit, cost int64) {
	b.Owner, b.Name = x.decision.Identity.Caller, l.bucket
	b.Quota, b.Window, b.Block = l.Quota, l.Window, l.Block
	if b.Cost, b.Debt = cost, l.Per == PerCaller; l.Per != PerCaller {
		b.Owner = x.sharedOwner(l)
	}
}

// sharedOwner returns whose bucket of a shared limit the request is charged to.
// It begins with a character that no resolver's name can.
func (x *exchange) sharedOwner(l *limit) string {
	switch id := &x.decision.Identity; {
	case l.byAddress:
		return "*signers-at:" + identity.AddressCaller(id.Addr)
	case l.Per == PerDomain:
		return "*domain:" + id.Domain
	case l.Per == PerPrefix:
		return "*prefix:" + netip.PrefixFrom(id.Addr, 48).Masked().String()
	case l.Per == PerNetwork:
		return "*network:" + x.decision.Network
	}
	return "*all:" + string(x.plan.tier)
}
