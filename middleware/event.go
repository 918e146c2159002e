package middleware

import (
	"context"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/marks"
)

// An Event is something that Config.Notify is told of. Its JSON is what [Webhook] posts.
type Event struct {
	_ struct{}

	// ID is the same in every try at sending the event, and on every replica.
	ID   string    `json:"id"`
	Type EventType `json:"type"`
	Time time.Time `json:"timestamp"`
	// Quota is set for EventQuotaCrossed.
	Quota *QuotaCrossing `json:"data,omitempty"`
}

// An EventType says what happened. There may be more in later releases.
type EventType string

// EventQuotaCrossed means that spending has reached one of a [Limit]'s NotifyAt. It is sent
// once for each mark, bucket and period, by one of the replicas that share the Store.
const EventQuotaCrossed EventType = "quota.crossed"

// A QuotaCrossing describes an [EventQuotaCrossed].
type QuotaCrossing struct {
	_ struct{}

	// Kind and ID say whose quota it is, as in a [Statement]. They are empty for that of a
	// caller whom the application does not know, and for one that is shared or keyed on
	// anything but "org".
	Kind string `json:"kind,omitempty"`
	ID   string `json:"id,omitempty"`
	// Caller's request reached the mark.
	Caller string `json:"caller"`

	Limit string `json:"limit"`
	Route string `json:"route,omitempty"`
	Guard string `json:"guard,omitempty"`
	Unit  Unit   `json:"unit"`
	// Mark is the share of Quota that Spent has reached, such as 0.8.
	Mark  float64 `json:"mark"`
	Quota int64   `json:"quota"`
	Spent int64   `json:"spent"`
	// Resets is when the period ends.
	Resets time.Time `json:"resets"`
}

// notifyOf tells the policy in force, so that a reload can mend a wrong URL in time. With no
// Notify, the log is told.
func (m *Middleware) notifyOf(ctx context.Context, c marks.Crossing) error {
	l := c.Limit
	crossing := &QuotaCrossing{
		Caller: c.Caller, Limit: l.Name, Route: l.Route, Guard: l.Guard, Unit: l.Unit,
		Mark: c.Mark, Quota: l.Quota, Spent: c.Spent, Resets: c.PeriodEnd,
	}
	crossing.Kind, crossing.ID = splitPayer(c.Payer)
	notify := m.policy.Load().notify
	if notify == nil {
		m.log.Info("botbudget: spending has reached a mark, and there is no Notify (notify) to tell",
			"caller", c.Caller, "limit", l.Label, "mark", c.Mark, "spent", c.Spent)
		return nil
	}
	return notify(ctx, Event{ID: c.ID, Type: EventQuotaCrossed, Time: c.At.UTC(), Quota: crossing})
}
