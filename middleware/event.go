package middleware

import (
	"context"
	"encoding/json"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/marks"
)

// An Event is something that Config.Notify is told of. Its JSON is what [Webhook] posts.
type Event struct {
	_ struct{}

	// ID is the same in every try at sending the event, and for a quota on every replica.
	ID   string    `json:"id"`
	Type EventType `json:"type"`
	Time time.Time `json:"timestamp"`
	// Quota is set for EventQuotaCrossed.
	Quota *QuotaCrossing `json:"-"`
	// Overload is set for EventOverloadBegan and EventOverloadEnded.
	Overload *Overload `json:"-"`
}

// plainEvent is an Event without its methods.
type plainEvent Event

// MarshalJSON puts Quota or Overload under "data".
func (e Event) MarshalJSON() ([]byte, error) {
	if e.Overload != nil {
		return json.Marshal(eventWith[Overload]{plainEvent(e), e.Overload})
	}
	return json.Marshal(eventWith[QuotaCrossing]{plainEvent(e), e.Quota})
}

type eventWith[T any] struct {
	plainEvent
	Data *T `json:"data,omitempty"`
}

// UnmarshalJSON reads what [Webhook] posts. It leaves out the data of a type that it does not know.
func (e *Event) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, (*plainEvent)(e)); err != nil {
		return err
	}
	var err error
	switch e.Type {
	case EventQuotaCrossed:
		e.Quota, err = dataOf[QuotaCrossing](text)
	case EventOverloadBegan, EventOverloadEnded:
		e.Overload, err = dataOf[Overload](text)
	}
	return err
}

func dataOf[T any](text []byte) (*T, error) {
	var e eventWith[T]
	err := json.Unmarshal(text, &e)
	return e.Data, err
}

// An EventType says what happened. There may be more in later releases.
type EventType string

const (
	// EventQuotaCrossed means that spending has reached one of a [Limit]'s NotifyAt. It is sent
	// once for each mark, bucket and period, by one of the replicas that share the Store.
	EventQuotaCrossed EventType = "quota.crossed"
	// EventOverloadBegan means that this process has begun to shed requests for want of
	// [Capacity].
	EventOverloadBegan EventType = "overload.began"
	// EventOverloadEnded means that it has since shed none for 30s.
	EventOverloadEnded EventType = "overload.ended"
)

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
