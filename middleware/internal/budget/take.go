package budget

import (
	"math"
	"slices"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/signature"
)

// A taking is one try at charging some lines.
type taking struct {
	debit
	cost    int64
	allowed bool
	// tooCostly is a line that could never pay the cost. The store was not asked then.
	tooCostly *limits.Line
	replayed  bool
	latency   time.Duration
}

// take charges all of the lines and the nonce, or none.
func (m *Meter) take(req *request.Request, payer *limits.Payer, ls lines, cost int64, nonce *signature.Result) taking {
	own := ls.putOwnFirst()
	// Room on the stack is cleared, so it is only as large as it must be.
	var buckets []limiter.Bucket
	if len(ls) < 4 {
		buckets = make([]limiter.Bucket, len(ls), 4)
	} else {
		buckets = slices.Grow(make([]limiter.Bucket, 0, 10), len(ls))[:len(ls)]
	}
	estimated := false
	for i := range ls {
		l, b := &ls[i], &buckets[i]
		if l.Reserved > l.Quota {
			return taking{debit: debit{book: ledger.Primary}, cost: cost, tooCostly: l}
		}
		l.Describe(b, payer, m.Ledger.Bills)
		b.Cost = l.Reserved
		if l.IsEstimate(l.Reserved) {
			estimated = true
			m.reserveEstimate(l, b)
		}
	}
	if nonce != nil {
		buckets = append(buckets, nonceBucket(nonce))
	}
	reply := m.Ledger.Take(req.HTTP.Context(), req.Now, buckets, own)
	answered := min(len(reply.Buckets), len(ls))
	nonceState := reply.Buckets[answered:]
	t := taking{
		debit: debit{lines: ls, states: reply.Buckets[:answered], book: reply.Book, estimated: estimated},
		cost:  cost, allowed: reply.Allowed, latency: reply.Latency,
		replayed: len(nonceState) > 0 && nonceState[0].Wait > 0,
	}
	if t.allowed && estimated {
		t.renewal = m.Ledger.Renew(buckets, reply.Buckets)
	}
	if !t.allowed {
		m.spreadHeldWaits(t.states)
		m.checkMarks(&t.debit, payer, buckets)
	}
	return t
}

// checkMarks is for a caller with nothing left, who settles nothing. An event may still be
// owed from before a restart, or because its quota was lowered.
func (m *Meter) checkMarks(d *debit, payer *limits.Payer, buckets []limiter.Bucket) {
	if d.book != ledger.Primary {
		return
	}
	for i, state := range d.states {
		if l := d.lines[i].Compiled; len(l.NotifyAt) > 0 {
			m.Marks.Watcher(l, payer, &buckets[i])(state)
		}
	}
}

func (m *Meter) holds(l *limits.Line) bool { return m.Ledger.Holds && l.IsEstimate(l.Reserved) }

// prepaid returns what a line is charged up front. A store without holds cannot take an
// estimate of tokens as what is left, so there it is only asked for one.
func (m *Meter) prepaid(l *limits.Line) int64 {
	switch {
	case m.holds(l):
		return 0
	case l.Unit == limits.UnitTokens:
		return 1
	}
	return l.Reserved
}

func (m *Meter) reserveEstimate(l *limits.Line, b *limiter.Bucket) {
	b.Cost = m.prepaid(l)
	if m.holds(l) {
		b.Hold = limiter.Hold{Tokens: l.Reserved, UpTo: l.Unit == limits.UnitTokens}
	}
}

const shortestHeldWait, longestHeldWait = 500 * time.Millisecond, 5 * time.Second

// spreadHeldWaits keeps requests that met holds together from all coming back together,
// when most would meet one another's. Steps of the golden ratio spread any number evenly.
func (m *Meter) spreadHeldWaits(states []limiter.State) {
	var wait time.Duration
	for i := range states {
		if !states[i].OnlyHeld {
			continue
		}
		if wait == 0 {
			_, share := math.Modf(float64(m.heldTurns.Add(1)%1e6) * math.Phi)
			wait = shortestHeldWait + time.Duration(share*float64(longestHeldWait-shortestHeldWait))
		}
		states[i].Wait = wait.Round(time.Millisecond)
	}
}

// shortenRetryWait tells a retry that came too soon after the service's own failure to wait
// only until it would not count, if the floor takes longer to refill.
func (t *taking) shortenRetryWait(early time.Duration) {
	if early > 0 && len(t.states) > 0 && t.lines[0].Compiled == limits.RetryFloor {
		t.states[0].Wait = min(t.states[0].Wait, early)
	}
}

// granted returns what was charged, which is nothing after a refusal.
func (t *taking) granted() debit {
	if !t.allowed {
		return debit{}
	}
	return t.debit
}

// refusal names the limit with the longest wait. It is nil unless a limit refused.
func (t *taking) refusal(caller *identify.Caller) *refusal.Refusal {
	if l := t.tooCostly; l != nil {
		return &refusal.Refusal{Cause: t.cause(refusal.CostTooHigh, l, l.Label), OnlyForProof: caller.Escapes(l.Compiled)}
	}
	if t.allowed || t.replayed {
		return nil
	}
	violated := make([]byte, 0, 64)
	onlyForProof := true
	worst := t.longestWait()
	for i := range t.states {
		if t.states[i].Wait == 0 || t.states[i].OnlyHeld != t.states[worst].OnlyHeld {
			continue
		}
		l := &t.lines[i]
		onlyForProof = onlyForProof && caller.Escapes(l.Compiled)
		if !t.refusedBefore(i, l.Label) {
			violated = append(append(violated, ','), l.Label...)
		}
	}
	l, state := &t.lines[worst], t.states[worst]
	cause := t.cause(reasonOf(l, state), l, string(violated[1:]))
	return &refusal.Refusal{Cause: cause, Wait: state.Wait, OnlyForProof: onlyForProof}
}

// refusedBefore reports whether a line before the given one refused under the same label.
func (t *taking) refusedBefore(line int, label string) bool {
	for i := range line {
		if t.states[i].Wait > 0 && t.states[i].OnlyHeld == t.states[line].OnlyHeld && t.lines[i].Label == label {
			return true
		}
	}
	return false
}

// longestWait finds a line that only holds refused if no other did.
func (t *taking) longestWait() (found int) {
	var longest time.Duration
	for i := range t.states {
		wait := t.states[i].Wait
		if t.states[i].OnlyHeld {
			wait = time.Nanosecond
		}
		if wait > longest {
			found, longest = i, wait
		}
	}
	return found
}

func (t *taking) cause(reason refusal.Reason, l *limits.Line, violated string) refusal.Cause {
	return refusal.Cause{Reason: reason, Guard: l.Guard, Limit: l.Compiled, Cost: l.CostOf(t.cost), Violated: violated}
}

func reasonOf(l *limits.Line, state limiter.State) refusal.Reason {
	switch {
	case state.Blocked:
		return refusal.Blocked
	case state.OnlyHeld:
		return refusal.Held
	case l.Compiled == limits.RetryFloor:
		return refusal.Retry
	}
	return refusal.Quota
}

// shown returns the line that the caller is told of, and its state if that is known: the
// one that refused, or else the one with room for the fewest requests like this.
func (t *taking) shown() (*limits.Line, *limiter.State) {
	i := -1
	switch {
	case t.tooCostly != nil:
		return t.tooCostly, nil
	case t.allowed:
		i = t.leastLeft()
	case !t.replayed:
		i = t.longestWait()
	}
	if i < 0 {
		return nil, nil
	}
	return &t.lines[i], &t.states[i]
}

// leastLeft never finds the retry floor, which says nothing of first attempts.
func (t *taking) leastLeft() int {
	found, least := -1, math.Inf(1)
	for i := range t.states {
		l := &t.lines[i]
		room := float64(t.states[i].Remaining) / float64(max(1, l.Reserved))
		if room < least && l.Compiled != limits.RetryFloor {
			found, least = i, room
		}
	}
	return found
}
