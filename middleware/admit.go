package middleware

import (
	"github.com/botbudget/botbudget/limiter"
)

// An admission is what a request asked of its budgets, and what they said.
type admission struct {
	plan *plan
	set  *limitSet
	// states answers for set.limits, or for the first of them if only the
	// fallback answered.
	states []limiter.State
	// named is the limit that RateLimit names, as an index into set.limits.
	named  int
	ledger ledger
}

// admit charges the estimate to every limit that applies, or to none.
func (x *exchange) admit() {
	d := &x.decision
	x.set = &x.plan.sets[0]
	for i, l := range x.set.limits {
		if l.charge(d.Estimate) > l.Quota {
			x.rejectBy(i, ReasonCostTooHigh)
			return
		}
	}

	var scratch [8]limiter.Bucket
	buckets := scratch[:0]
	for _, l := range x.set.limits {
		buckets = append(buckets, x.bucket(l, l.charge(d.Estimate)))
	}
	reply := x.m.store.take(x.Context, limiter.Request{Now: d.Time, Buckets: buckets}, x.set.own)
	x.states, x.ledger = reply.Buckets, reply.ledger
	d.StoreLatency += reply.latency
	d.Degraded = reply.ledger != primaryLedger
	if reply.Allowed {
		d.Outcome, d.Cost = OutcomeAllowed, d.Estimate
		x.named = x.leastLeft()
		return
	}

	longest := 0
	for i, state := range x.states {
		if state.Wait > x.states[longest].Wait {
			longest = i
		}
	}
	reason := ReasonQuota
	if x.states[longest].Blocked {
		reason = ReasonBlocked
	}
	x.rejectBy(longest, reason)
	d.Wait = x.states[longest].Wait
}

func (x *exchange) rejectBy(limit int, reason Reason) {
	l := x.set.limits[limit]
	x.named, x.decision.Limit, x.decision.Per = limit, l.Name, l.Per
	x.reject(reason)
}

// leastLeft returns the limit with room for the fewest requests like this one.
func (x *exchange) leastLeft() int {
	least, leastRoom := 0, 0.0
	for i, state := range x.states {
		room := float64(state.Remaining) / float64(max(1, x.set.limits[i].charge(x.decision.Estimate)))
		if i == 0 || room < leastRoom {
			least, leastRoom = i, room
		}
	}
	return least
}

func (x *exchange) bucket(l *limit, cost int64) limiter.Bucket {
	return limiter.Bucket{
		Owner: x.owner(l), Name: l.bucket,
		Quota: l.Quota, Window: l.Window, Block: l.Block,
		Cost: cost, Debt: l.Per == PerCaller,
	}
}

// owner returns whose bucket of l the request is charged to. Shared owners
// begin with a character that no resolver's name can.
func (x *exchange) owner(l *limit) string {
	if l.Per == PerAll {
		return "*all:" + string(x.plan.tier)
	}
	return x.decision.Identity.Caller
}
