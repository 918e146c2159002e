package middleware_test

import (
	"context"
	"fmt"
	"strconv"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func (s *soak) countTokens(account string, tokens int64) {
	if tokens > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.tokens[account] += tokens
	}
}

func (s *soak) notify(_ context.Context, e middleware.Event) error {
	s.note(string(e.Type), true)
	if e.Quota == nil {
		return nil
	}
	assert.GreaterOrEqual(s.t, float64(e.Quota.Spent), e.Quota.Mark*float64(e.Quota.Quota))
	s.mu.Lock()
	defer s.mu.Unlock()
	assert.False(s.t, s.crossings[e.ID], "sent twice: %+v", e.Quota)
	s.crossings[e.ID] = true
	return nil
}

// heldBy adds up what is held in a caller's buckets.
func (s *soak) heldBy(id identity.Identity) (held int64, err error) {
	usage, err := s.m.Usage(s.t.Context(), id)
	for _, l := range usage.Limits {
		held += l.Held
	}
	return held, err
}

// assertNothingIsHeld looks at everyone who calls the model.
func (s *soak) assertNothingIsHeld() {
	var callers []string
	for n := range soakCallers {
		callers = append(callers, nth("198.18", n))
	}
	for n := range soakRegulars {
		callers = append(callers, "account:"+strconv.Itoa(n))
	}
	for _, caller := range callers {
		id, err := s.m.Caller(caller)
		require.NoError(s.t, err)
		held, err := s.heldBy(id)
		require.NoError(s.t, err)
		assert.Zero(s.t, held, "held for %s", caller)
	}
}

// assertBills checks that the store has exactly the tokens of today's decisions, and that
// months begin on billing days.
func (s *soak) assertBills() {
	billed := map[string]int64{}
	for _, statement := range statementsOf(s.rig) {
		n, err := strconv.Atoi(statement.ID)
		hasBillingDay := err == nil
		if statement.Limit == "tokens" && statement.Current.Spent > 0 {
			billed[statement.ID] = statement.Current.Spent
		}
		if statement.Limit == "month" && hasBillingDay {
			assert.Equal(s.t, soakUserOf(n).BillingDay, statement.Current.Until.Day(), "%+v", statement)
			s.note("billing-day", statement.Previous.Spent > 0)
		}
	}
	assert.Equal(s.t, s.tokens, billed)
	s.note("billed", len(billed) > 0)
}

func statementsOf(g *rig) []middleware.Statement {
	statements, err := g.m.Statements(g.t.Context())
	require.NoError(g.t, err)
	return statements
}

// spendsOf leaves out what a statement takes from the policy.
func spendsOf(statements []middleware.Statement) (lines []string) {
	for _, s := range statements {
		lines = append(lines, fmt.Sprintln(s.Kind, s.ID, s.Limit, s.Quota, s.Current, s.Previous))
	}
	return lines
}
