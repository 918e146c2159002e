package middleware

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/capacity"
)

// An Overload is a span of time in which requests are shed for want of [Capacity].
type Overload struct {
	_ struct{}

	// Began is when the first request was shed. It is the same in both events.
	Began time.Time `json:"began"`
	// Mode is Shadow if those that would have been shed were all served.
	Mode Mode `json:"mode"`
	// Shed counts the requests so far.
	Shed uint64 `json:"shed"`
	// Slots is Load.Slots, and Routes names those that took a fifth of their time or, if none
	// did, the busiest. In both events they are as it began.
	Slots  int      `json:"slots"`
	Routes []string `json:"routes"`
}

func overloadOf(span capacity.Overload, used *capacity.Load) *Overload {
	o := &Overload{Began: span.Began.UTC(), Mode: Shadow, Shed: span.Shed, Slots: used.Slots, Routes: []string{}}
	if span.Enforced {
		o.Mode = Enforce
	}
	for i, r := range loadByRoute(used.Lanes) {
		if i == 0 || r.Share >= 0.2 {
			o.Routes = append(o.Routes, r.Route)
		}
	}
	return o
}

// tellOfOverload gives the start or the end of shedding its log line and its event.
func (m *Middleware) tellOfOverload(span capacity.Overload, ended bool) {
	if !ended {
		m.loadAtOverload = m.gate.Load()
	}
	o := overloadOf(span, &m.loadAtOverload)
	e := Event{ID: "evt_" + strings.ToLower(rand.Text()), Type: EventOverloadBegan, Time: span.Last.UTC(), Overload: o}
	if ended {
		e.Type = EventOverloadEnded
		m.log.Info("botbudget: the service is no longer full", "lasted", span.Last.Sub(span.Began).Round(time.Second), "shed", o.Shed, "mode", o.Mode)
	} else {
		m.log.Warn("botbudget: the service is full, and requests are being shed", "routes", strings.Join(o.Routes, ","), "slots", o.Slots, "mode", o.Mode)
	}
	if m.policy.Load().notify != nil && !m.outbox.Add(overloadNotice{m, e}) {
		m.log.Error("botbudget: an event was dropped, since too many wait", "type", e.Type)
	}
}

// An overloadNotice is an [outbox.Delivery].
type overloadNotice struct {
	m     *Middleware
	event Event
}

func (n overloadNotice) Try(ctx context.Context) error {
	notify := n.m.policy.Load().notify
	if notify == nil {
		return nil
	}
	return notify(ctx, n.event)
}

func (n overloadNotice) Failed(err error, last bool) {
	n.m.log.Warn("botbudget: an event was not delivered", "type", n.event.Type, "will_retry", !last, "error", err)
}
