package middleware

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/body"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/tokens"
)

// claim works out what the request asks of the budgets. It refuses one that cannot be read
// for a limit's key.
func (p *policy) claim(
	req *request.Request, caller *identify.Caller, on *match, s *screening, inherits keyed.Inherits,
) (budget.Claim, *refusal.Refusal) {
	var claim budget.Claim
	if p.checkReplays {
		claim.Once = caller.Nonce()
	}
	if !isCharged(on, s) {
		return claim, nil
	}
	claim.Cost = on.rule.class.estimateOf(req)
	claim.Tokens = p.estimateTokens(req, on)
	claim.Spare = len(s.applied)

	var why *refusal.Refusal
	add := func(plan *limits.Plan, guard string, terms budget.Terms) {
		err := claim.Add(p.sets.For(plan, &caller.Payer), terms, req, &caller.Payer, inherits)
		if bodypool.Lacks(err) {
			why = why.Or(refuseForRoom(err, terms.Trial))
		} else if err != nil {
			why = why.Or(&refusal.Refusal{Cause: causeOfUnreadable(guard, err), Trial: terms.Trial})
		}
	}
	if on.metered() && !s.exempt {
		claim.Retries = on.retries()
		if on.pays(on.rule) {
			add(on.rule.limits, "", budget.Terms{Trial: on.rule.trial})
		}
		// It pays each other route at that route's cost.
		for _, other := range on.also {
			if on.pays(other) {
				add(other.limits, "", budget.Terms{Trial: other.trial, Fixed: other.class.estimateOf(req)})
			}
		}
	}
	for _, g := range s.applied {
		add(g.limits, g.name, budget.Terms{Trial: g.trial})
	}
	return claim, why
}

// estimateTokens returns what to hold of the limits on tokens, or zero if they are not to
// refuse the request. Without any model's route, only handlers can say what uses tokens.
func (p *policy) estimateTokens(req *request.Request, on *match) int64 {
	if !p.hasLLM {
		return 1
	}
	isLLM := func(r *rule) bool { return r.class.llm }
	if !isLLM(on.rule) && !slices.ContainsFunc(on.also, isLLM) {
		return 0
	}
	switch req.HTTP.Method {
	case http.MethodGet, http.MethodHead, http.MethodDelete, http.MethodOptions:
		return 0 // a stored answer shows its usage again
	}
	if req.Tokens == nil {
		req.Tokens = tokens.ReadAsk(req.Own(), &req.Bodies)
	}
	return req.Tokens.Estimate
}

// isCharged reports whether a route or a guard has limits for the request.
func isCharged(on *match, s *screening) bool { return s.limited || !s.exempt && on.metered() }

// causeOfUnreadable words the reason why a limit's key could not be read.
func causeOfUnreadable(guard string, err error) refusal.Cause {
	cause := refusal.Cause{Reason: ReasonAmbiguous, Guard: guard}
	switch {
	case errors.Is(err, body.ErrTooLarge):
		cause.Reason = ReasonTooLarge
		cause.Flaw = fmt.Sprintf("The body is over %d KiB, which is the most that this route takes.", keyed.MaxBody>>10)
	case errors.Is(err, keyed.ErrTooWide):
		cause.Flaw = fmt.Sprintf("A value that identifies the request has over %d KiB of text outside ASCII.", keyed.MaxWide>>10)
	case errors.Is(err, keyed.ErrTooManyValues):
		cause.Flaw = "The request gives more than four values for a name that should have one."
	default:
		cause.Flaw = "The body could not be read. Send it whole, in UTF-8, and not compressed."
	}
	return cause
}
