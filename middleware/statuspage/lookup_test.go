package statuspage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// find returns the lookup as JSON, and as the page.
func (s *site) find(name string) (found lookup, page string) {
	target := "/?caller=" + url.QueryEscape(name)
	answer := struct{ Lookup *lookup }{&found}
	require.NoError(s.t, json.Unmarshal(s.fetch(http.MethodGet, target, "application/json").Body.Bytes(), &answer))
	w := s.fetch(http.MethodGet, target, "")
	require.Equal(s.t, http.StatusOK, w.Code, w.Body.String())
	return found, w.Body.String()
}

func TestLookupSaysWhy(t *testing.T) {
	s := newSite(t, middleware.Config{
		Routes: []middleware.Route{{Name: "search", Match: []string{"/search"}}},
		Guards: []middleware.Guard{{
			Name: "costly", When: middleware.Condition{Path: []string{"/search"}},
			Limits: []middleware.Limit{{Name: "searches", Quota: 2, Window: time.Hour}},
		}},
	})
	s.send(5, "/search")
	s.send(3, "/search?account=ann")

	for _, name := range []string{"192.0.2.1", " ip:192.0.2.1\t", "192.0.2.1:4711", "::ffff:192.0.2.1"} {
		l, page := s.find(name)
		require.Len(t, l.Refusals, 1, name)
		r := l.Refusals[0]
		assert.Equal(t, "3 costly searches search", fmt.Sprint(r.Count, " ", r.Guard, " ", r.Limit, " ", r.Route))
		assert.Equal(t, "searches", l.Usage[0].Name, "what is spent comes first")
		assert.Zero(t, l.Usage[0].Remaining)
		require.Len(t, l.Seen, 1)
		assert.Equal(t, "account:ann", l.Seen[0].Caller)
		assert.EqualValues(t, 1, l.Seen[0].Refusal.Count)
		assert.Contains(t, page, "guard costly, per caller")
		assert.NotContains(t, page, "route preflight")
	}
	assert.Contains(t, s.html(), `href="?caller=account%3aann"`)

	ann, err := s.m.Caller("ann")
	require.NoError(t, err)
	require.NoError(t, s.m.Block(t.Context(), ann, time.Hour))
	l, page := s.find("ann")
	assert.EqualValues(t, 3600, l.Blocked)
	assert.Empty(t, l.Seen)
	assert.Contains(t, page, "Blocked by the operator for another 1h.")

	s.clock = s.clock.Add(historySpan)
	l, _ = s.find("192.0.2.1")
	assert.Empty(t, l.Refusals)
	assert.Empty(t, l.Seen)
}

func TestLookupOfNoCaller(t *testing.T) {
	s := newSite(t, middleware.Config{})
	for name, want := range map[string]string{"10.0.0.0/8": "is a range", `x:"><script>`: "write an address", strings.Repeat("a", 3000): "at most"} {
		l, page := s.find(name)
		assert.Contains(t, l.Error, want)
		assert.NotContains(t, page, "<script>")
	}
}

func TestHistoryIsBoundedAndOutlastsAFlood(t *testing.T) {
	var h history
	now := time.Now()
	refuse := func(caller, route string) {
		id := identity.Identity{Caller: caller, Addr: netip.MustParseAddr("192.0.2.1")}
		h.add(&middleware.Decision{Time: now, Identity: id, Outcome: middleware.OutcomeRefused, Route: route})
	}
	refuse("reader", "page")
	for i := range 3 * historyKeys {
		refuse("flood", fmt.Sprint(i))
	}
	assert.Len(t, h.refusals.get("reader", now), 1)
	assert.Len(t, h.refusals.get("flood", now), rowsPerKey)
	for i := range 3 * historyKeys {
		refuse(fmt.Sprint(i), "page")
	}
	assert.LessOrEqual(t, len(h.refusals.young)+len(h.refusals.old), 2*historyKeys)
	assert.Len(t, h.refusals.get(fmt.Sprint(2*historyKeys), now), 1)
	assert.Len(t, h.seenAt.get(netip.MustParsePrefix("192.0.2.1/32"), now), rowsPerKey)
}

func TestCapacityHasAModeOfItsOwn(t *testing.T) {
	page := newSite(t, middleware.Config{Capacity: middleware.Capacity{InFlight: 4, Mode: middleware.Shadow}}).html()
	assert.Contains(t, page, "4 slots · shadow mode")
	assert.Contains(t, page, "partly enforcing")
}
