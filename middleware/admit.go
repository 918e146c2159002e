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
	// states answers for set.limits, or for the first of them if only the
	// fallback answered.
	states []limiter.State
	// named is the limit that RateLimit names, as an index into set.limits.
	named   int
	ledger  ledger
	attempt retrybudget.Attempt
}

// admit charges the estimate to every limit that applies, or to none.
func (x *exchange) admit() ruling {
	d := &x.decision
	var scratch [4]limiter.Bucket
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

	reply := x.m.store.take(x.request.Context(), d.Time, buckets, x.set.own)
	d.StoreLatency += reply.latency
	d.Degraded = reply.ledger != primaryLedger
	x.ledger = reply.ledger
	x.states = reply.Buckets[:min(len(reply.Buckets), len(x.set.limits))]
	if reply.Allowed {
		d.Cost, x.named = d.Estimate, x.leastLeft()
		return stands
	}
	if nonce := reply.Buckets[len(x.states):]; len(nonce) > 0 && nonce[0].Wait > 0 {
		markReplayed(d.Identity.Signature)
		return asUnsigned
	}
	return x.rejectByLongestWait()
}

func (x *exchange) rejectByLongestWait() ruling {
	longest, result := 0, asUnsigned
	for i, state := range x.states {
		if state.Wait > x.states[longest].Wait {
			longest = i
		}
		if state.Wait > 0 && rulingOf(x.set.limits[i]) == stands {
			result = stands
		}
	}
	reason := ReasonQuota
	if x.states[longest].Blocked {
		reason = ReasonBlocked
	} else if x.set.limits[longest] == &retryFloor {
		reason = ReasonRetry
	}
	x.rejectBy(longest, reason)
	x.decision.Wait = x.states[longest].Wait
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
	for i, state := range x.states {
		room := float64(state.Remaining) / float64(max(1, x.set.limits[i].charge(x.decision.Estimate)))
		if room < leastRoom && x.set.limits[i] != &retryFloor {
			least, leastRoom = i, room
		}
	}
	return least
}

// fill makes b the request's bucket of l. Returning one would cost two copies.
func (x *exchange) fill(b *limiter.Bucket, l *limit, cost int64) {
	b.Owner, b.Name = x.owner(l), l.bucket
	b.Quota, b.Window, b.Block = l.Quota, l.Window, l.Block
	b.Cost, b.Debt = cost, l.Per == PerCaller
}

// owner returns whose bucket of l the request is charged to. Shared owners
// begin with a character that no resolver's name can.
func (x *exchange) owner(l *limit) string {
	switch id := &x.decision.Identity; {
	case l.Per == PerCaller:
		return id.Caller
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
