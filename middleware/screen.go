package middleware

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
)

// A screening is what the rules that need no store made of a request.
type screening struct {
	// applied holds the guards that had their say. limited says that some have limits,
	// which the request must pay.
	applied []*guardRule
	limited bool
	// exempt frees the request from its route's limits and from capacity. exemptBy names
	// the guard that did, if one did.
	exempt   bool
	exemptBy string
	// exemptOnTrial says that an exemption in shadow mode has matched.
	exemptOnTrial bool
}

// screen applies all that needs no store: the operator's block, which has blockedFor to run,
// the guards, and last the route's own denial. It changes nothing.
func screen(on *match, call *mcp.Call, caller *identify.Caller, blockedFor time.Duration) (s screening, why *refusal.Refusal) {
	rule, class := on.rule, on.rule.class
	if caller.Tier == identity.TierInternal {
		return screening{exempt: class.Exempt}, nil
	}
	// Without its operation, a call could have met any condition.
	exemptAnyway := class.Exempt && class.when == nil
	if call != nil && !exemptAnyway {
		why = refuseUnread(call, rule.policyOnTrial)
	}
	if class.Exempt {
		return screening{exempt: true}, why
	}
	if blockedFor > 0 {
		why = why.Or(&refusal.Refusal{Cause: refusal.Cause{Reason: ReasonBlocked}, Wait: blockedFor, Trial: rule.policyOnTrial})
	}
	for _, g := range on.guards {
		if why.Enforced() {
			return s, why
		}
		var denial *refusal.Refusal
		s, denial = g.act(s, caller, call)
		why = why.Or(denial)
	}
	if s.exemptOnTrial && rule.trial && len(on.also) == 0 {
		s.exempt = true
	}
	if s.exempt {
		return s, why
	}
	why = why.Or(rule.denial(caller.Kind))
	for _, other := range on.also {
		why = why.Or(other.denial(caller.Kind))
	}
	return s, why
}

// denial is nil unless the route is closed to the kind.
func (r *rule) denial(kind identity.Kind) *refusal.Refusal {
	if !slices.Contains(r.class.Deny, kind) {
		return nil
	}
	return &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonDenied}, Trial: r.trial}
}

// refuseUnread returns nil for a call that has one reading.
func refuseUnread(call *mcp.Call, trial bool) *refusal.Refusal {
	switch {
	case errors.Is(call.NoRoom, bodypool.ErrBarred):
		return nil // the block or the denial follows
	case call.NoRoom != nil:
		return refuseForRoom(call.NoRoom, trial)
	case call.TooLarge:
		return &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonTooLarge, Flaw: call.Flaw}, Trial: trial}
	case call.Flaw != "":
		return &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonAmbiguous, Flaw: call.Flaw}, Trial: trial}
	}
	return nil
}

// blockedFor returns how long the operator's blocks keep a caller out.
func (m *Middleware) blockedFor(caller *identify.Caller, now time.Time, inherits keyed.Inherits) time.Duration {
	blocks := m.meter.Ledger
	if !blocks.HasBlocks() {
		return 0
	}
	if isOrg(&caller.Identity) {
		return m.orgBlockedFor(caller.Org, now, inherits)
	}
	wait := blocks.BlockedFor(caller.Caller, now)
	if caller.Org != "" {
		wait = max(wait, m.orgBlockedFor(caller.Org, now, inherits))
	}
	if caller.Minted {
		wait = max(wait, blocks.BlockedFor(identity.AddressCaller(caller.Addr), now))
	}
	return wait
}

// heard reports whether a guard had its say, under whichever rule.
func (s *screening) heard(g *guardRule) bool {
	return slices.ContainsFunc(s.applied, func(other *guardRule) bool { return other.guard == g.guard })
}

// guardNames lists the guards that had their say, with commas between them.
func (s *screening) guardNames() string {
	var names []string
	for _, g := range s.applied {
		names = append(names, g.name)
	}
	return strings.Join(names, ",")
}
