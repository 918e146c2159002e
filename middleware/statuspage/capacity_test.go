package statuspage

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func TestCapacity(t *testing.T) {
	assert.NotContains(t, newSite(t, middleware.Config{}).html(), "slots")

	s := newSite(t, middleware.Config{
		Capacity: middleware.Capacity{InFlight: 1, Wait: new(time.Duration(0))}, Tiers: map[identity.Tier]middleware.Tier{"T2": {InFlight: 7}},
	})
	held := s.m.Admit(httptest.NewRequest(http.MethodGet, "/?account=a", nil))
	defer held.Done(middleware.Answer{})
	s.send(3, "/")
	for _, wait := range []time.Duration{0, 10 * time.Millisecond, 30 * time.Millisecond} {
		s.clock = s.clock.Add(time.Minute)
		s.Observe(nil, middleware.Decision{Identity: identity.Identity{Tier: "visitor"}, Priority: middleware.PriorityVisitor, Queued: wait})
	}

	c := s.json().Capacity
	require.NotNil(t, c)
	assert.Equal(t, priorityRow{Priority: "account", InUse: 1}, c.Priorities[1])
	assert.Equal(t, priorityRow{Priority: "visitor", queueCounts: queueCounts{Requests: 3, Queued: 2}, MeanWait: new(20.0), LongestWait: new(30.0)}, c.Priorities[2])
	assert.Equal(t, priorityRow{Priority: "anonymous", queueCounts: queueCounts{Requests: 3, Shed: 3}}, c.Priorities[5])
	for _, words := range []string{"1 in flight, 0 waiting · 1 slots", "Browsers with a pass", "20 ms", "swatch c-visitor", "in flight:</span> 7"} {
		assert.Contains(t, s.html(), words)
	}
}

func TestAFullSiteComesFirst(t *testing.T) {
	s := newSite(t, middleware.Config{
		Capacity: middleware.Capacity{InFlight: 1, Wait: new(time.Duration(0))},
		Routes:   []middleware.Route{{Name: "history", Match: []string{"/commit/"}}},
	})
	assert.Contains(t, s.html(), "The site has room")
	defer s.m.Admit(httptest.NewRequest(http.MethodGet, "/commit/1", nil)).Done(middleware.Answer{})
	s.send(3, "/commit/2")
	assert.Regexp(t, `(?s)The site is full.*3 requests have been shed.*<b>history</b>.*What fills the site.*Who is served.*Requests<b>`, s.html())
	assert.NotContains(t, s.html(), "no data")

	trial := newSite(t, middleware.Config{Capacity: middleware.Capacity{InFlight: middleware.AutoInFlight, Mode: middleware.Shadow}})
	assert.Contains(t, trial.html(), "auto would choose 16 slots")
}

func shed(caller int, at time.Time) middleware.Decision {
	return middleware.Decision{
		Time: at, Identity: identity.Identity{Tier: "T2", Caller: "ip:" + strconv.Itoa(caller)},
		Outcome: middleware.OutcomeRefused, Reason: middleware.ReasonOverCapacity, Priority: middleware.PriorityAnonymous,
	}
}

func TestASwarmIsCountedInBoundedRoom(t *testing.T) {
	s := newSite(t, middleware.Config{Capacity: middleware.Capacity{InFlight: 1}})
	for i := range 100_000 {
		s.Observe(nil, shed(i, s.clock))
	}
	assert.EqualValues(t, 100_000, s.json().Capacity.Priorities[5].Shed)
	assert.Less(t, len(s.runs.byCaller), openRuns+100)
	assert.Len(t, (*s.slot(s.clock)).rankings[mostRefused].Entries(), keysPerMinute)
}

func BenchmarkObserveSwarm(b *testing.B) {
	p, now := New(Config{}), time.Now()
	for i := 0; b.Loop(); i++ {
		p.Observe(nil, shed(i%100_000, now))
	}
}
