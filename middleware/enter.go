package middleware

import (
	"context"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/capacity"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

const (
	// Nobody knows when a slot will be free. These spread the retries a little.
	waitAfterShed, waitAfterCrowding = 2 * time.Second, time.Second
	// lightPerRequest is how many assets or other built-in requests a caller may have in
	// flight for each that its tier allows.
	lightPerRequest = 16
)

// An entry is how a request fared with the bounds on what is in flight.
type entry struct {
	// place is nil if the request is under none.
	place *place
	// priority is empty unless it asked for a slot, and queued is how long it waited.
	priority Priority
	queued   time.Duration
}

// A place is what a request holds of this process while it is served.
type place struct {
	// at is the middleware that the request entered.
	at   *Middleware
	slot *capacity.Slot
	// enforced says that the slot is not only counted, in shadow mode.
	enforced bool
	// download follows the answer once its header is sent, unless that released the slot.
	download *capacity.Download
	// counted lists the owners whose in-flight counts include the request.
	counted []capacity.Owner
}

// enter counts the request in flight, and waits for a slot. It comes before the charge,
// so that shedding needs no store. The place must be left, even after a refusal.
func (m *Middleware) enter(p *policy, req *request.Request, caller *identify.Caller, rule *rule) (e entry, why *refusal.Refusal) {
	bounded := rule.inFlight > 0 || p.capacity.InFlight != 0
	if !bounded || m.isServing(req.HTTP.Context()) {
		return entry{}, nil
	}
	e.place = &place{at: m}
	if rule.inFlight > 0 && !e.place.count(caller, rule) {
		why = &refusal.Refusal{
			Cause: refusal.Cause{Reason: ReasonTooManyInFlight}, Wait: waitAfterCrowding,
			Trial: rule.trial, OnlyForProof: caller.FallsBack,
		}
	}
	if p.capacity.InFlight == 0 || why.Enforced() {
		return e, why
	}

	ticket := ticketOf(req, caller, rule)
	terms := capacity.Terms{Wait: p.capacity.Wait, Waited: req.Queued, Trial: rule.capacityOnTrial, IsCall: isCall(req, caller)}
	slot, outcome := m.gate.Enter(req.HTTP.Context(), ticket, terms, req.Now)
	e.place.slot, e.place.enforced = slot, !terms.Trial
	e.priority = priorities[ticket.Class]
	if outcome.Queued {
		e.queued = p.now().Sub(req.Now)
	}
	if !outcome.Shed {
		return e, why
	}
	if req.HTTP.Context().Err() == nil {
		m.alarm.Shed(req.Now.Add(e.queued), !terms.Trial)
	}
	return e, why.Or(&refusal.Refusal{Cause: refusal.Cause{Reason: ReasonOverCapacity}, Wait: waitAfterShed, Trial: terms.Trial})
}

// isServing reports whether the request has entered m further out, so that it would wait
// for the slot that it holds.
func (m *Middleware) isServing(ctx context.Context) bool {
	for outer := range scopes(ctx) {
		if outer.place != nil && outer.place.at == m {
			return true
		}
	}
	return false
}

// count reports whether the caller, and the holder of its pass, have room for one more
// request in flight.
func (pl *place) count(caller *identify.Caller, rule *rule) bool {
	most, light := rule.inFlight, rule.class.builtIn
	if light {
		most *= lightPerRequest
	}
	fits := pl.countFor(capacity.Owner{Name: caller.Caller, Light: light}, most)
	if fits && caller.Holder != caller.Caller {
		fits = pl.countFor(capacity.Owner{Name: caller.Holder, Light: light}, most*limits.PassesPerAddress)
	}
	if !fits {
		pl.uncount()
	}
	return fits
}

func (pl *place) countFor(owner capacity.Owner, most int) bool {
	if !pl.at.inFlight.Add(owner, most) {
		return false
	}
	pl.counted = append(pl.counted, owner)
	return true
}

func (pl *place) uncount() {
	for _, owner := range pl.counted {
		pl.at.inFlight.Remove(owner)
	}
	pl.counted = nil
}

// leave gives back all that the request holds, and takes a slot that it still has to be unused.
// A second call does nothing, nor does one on nil.
func (pl *place) leave() {
	if pl != nil {
		pl.slot.Cancel()
		pl.uncount()
	}
}
