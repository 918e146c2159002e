package middleware

import (
	"errors"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

// bodyParty returns whose share of the pool holds the caller's bodies. A name that was free
// to make has none of its own.
func bodyParty(caller *identify.Caller) bodypool.Party {
	if caller.Anonymous || caller.Minted {
		return bodypool.Party{Addr: caller.Addr}
	}
	return bodypool.Party{Name: caller.Caller}
}

// refusesEveryCall reports whether a block or a denial keeps out an MCP request, whatever its
// body holds. The body for a limit's key needs no such check, as it is read after screening.
func (m *Middleware) refusesEveryCall(p *policy, req *request.Request, caller *identify.Caller) bool {
	on := p.match(req, caller)
	_, why := screen(&on, nil, caller, m.blockedFor(caller, req.Now, m.heirsFor(req)))
	if !why.Enforced() {
		return false
	}
	if why.Reason == ReasonBlocked {
		return true
	}
	for _, g := range on.rule.guards {
		if g.name == why.Guard {
			return !g.when.ReadsCall() && !p.callExempts
		}
		if g.action == actionExempt && g.when.ReadsCall() {
			return false
		}
	}
	return !p.callPicksRoute
}

// refuseBarred keeps out a call that was left unread for a block that has just been lifted.
func refuseBarred(call *mcp.Call) *refusal.Refusal {
	if call == nil || !errors.Is(call.NoRoom, bodypool.ErrBarred) {
		return nil
	}
	return refuseForRoom(call.NoRoom, false)
}

// refuseForRoom refuses a request whose body the pool could not hold.
func refuseForRoom(lack error, trial bool) *refusal.Refusal {
	if errors.Is(lack, bodypool.ErrShareSpent) {
		cause := refusal.Cause{Reason: ReasonTooManyInFlight, Flaw: "Too many of your large requests have not finished. Send fewer at once."}
		return &refusal.Refusal{Cause: cause, Wait: waitAfterCrowding, Trial: trial}
	}
	cause := refusal.Cause{Reason: ReasonOverCapacity, Flaw: "The service has no room for a request of this size just now."}
	return &refusal.Refusal{Cause: cause, Wait: waitAfterShed, Trial: trial}
}
