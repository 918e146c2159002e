package middleware

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/route"
	"github.com/botbudget/botbudget/retrybudget"
)

// One MCP call may take several requests: rounds of input, or a task and its polls. The first
// pays the price, and the rest are housekeeping. The last says how the call went, and what it
// really cost. A later round is believed only if the server has asked for it.

// ticketFor names the store's count of the rounds that the server has asked for.
func ticketFor(r *http.Request, call *mcp.Call, caller string) string {
	endpoint := r.Host + strings.TrimSuffix(r.URL.Path, "/")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", caller, endpoint, call.Operation, call.Arguments))
	return "*round:" + base64.RawURLEncoding.EncodeToString(sum[:18])
}

// redeemRound reports whether an earlier request has paid for this one.
func (m *Middleware) redeemRound(p *policy, req *request.Request, call *mcp.Call, caller *identify.Caller) bool {
	return p.housekeeping != nil && m.meter.Ledger.Redeem(req.HTTP.Context(), ticketFor(req.HTTP, call, caller.Caller))
}

// returnRound is for a round that was paid for, and then not served.
func (a *Admission) returnRound() {
	if call := a.request.Call; call != nil && call.Paid {
		a.m.meter.Ledger.Issue(a.arrived.Context(), ticketFor(a.arrived, call, a.caller.Caller))
	}
}

// sequelWatcher returns what prepares for a call's next request, or nil if that has no need.
func (a *Admission) sequelWatcher() func(answer.Sequel) {
	m, arrived, call, caller := a.m, a.arrived, a.request.Call, a.caller.Caller
	if call == nil || call.Housekeeping || !call.Paid && !a.verdict.receipt.Granted() {
		return nil
	}
	return func(s answer.Sequel) {
		if s.AwaitsInput {
			m.meter.Ledger.Issue(arrived.Context(), ticketFor(arrived, call, caller))
		} else {
			m.tasks.Begin(mcp.TaskKey{Caller: caller, ID: s.Task}, mcp.Task{Operation: call.Operation, Arguments: call.Arguments})
		}
	}
}

// matchAsHousekeeping puts a request in that class, whatever its operation.
func (p *policy) matchAsHousekeeping(req *request.Request, caller *identify.Caller) match {
	subject := subjectOf(req, caller)
	on := p.matchOn(route.Match{Route: &p.housekeeping.Route, Sure: true}, &subject, caller)
	on.guards = slices.DeleteFunc(on.guards, func(g *guardRule) bool { return g.onlyNamedOperations })
	return on
}

// settleCall returns the ending and the result of a request that may be part of a longer call.
func (a *Admission) settleCall(reading *answer.Reading, end ending, result budget.Result) (ending, budget.Result) {
	call := a.request.Call
	own := answer.TaskEnd{Ended: !result.Unanswered, Failed: end.failed, HasCost: result.Reported, Cost: a.scope.costOr(0)}
	result.Pending = reading.Sequel != answer.Sequel{} && !call.Housekeeping
	switch {
	case call.Operation == mcp.TaskStatus:
		end.StoreUse = a.followTask(call.Task, reading.Polled)
	case call.Operation == mcp.TaskResult:
		own.Ended = own.Ended && end.status == http.StatusOK
		end.StoreUse = a.followTask(call.Task, own)
	case reading.Sequel.Task != 0:
		if own.HasCost && !call.Paid {
			a.m.tasks.Update(mcp.TaskKey{Caller: a.caller.Caller, ID: reading.Sequel.Task}, func(t *mcp.Task) { t.Reported = &own.Cost })
			return end, result
		}
	case reading.Sequel.AwaitsInput:
	case call.Paid && (end.status == http.StatusBadGateway || end.status == http.StatusServiceUnavailable):
		a.returnRound()
	case call.Paid:
		end.StoreUse = a.concludeCall(mcp.Task{Operation: call.Operation, Arguments: call.Arguments}, own, end.status)
	default:
		return end, result
	}
	// A reported cost is the whole call's, and not this request's.
	end.cost = a.verdict.receipt.Estimate
	result.Cost, result.Reported = end.cost, false
	return end, result
}

// followTask counts a task's end once, however often it is polled.
func (a *Admission) followTask(id uint64, how answer.TaskEnd) budget.StoreUse {
	if !how.Ended {
		return budget.StoreUse{}
	}
	task, found := a.m.tasks.Update(mcp.TaskKey{Caller: a.caller.Caller, ID: id}, func(t *mcp.Task) {
		t.Judged = true
		if how.HasCost {
			t.Reported = &how.Cost
		}
	})
	isNewCost := how.HasCost && (task.Reported == nil || *task.Reported != how.Cost)
	if !found || task.Judged && !isNewCost {
		return budget.StoreUse{}
	}
	return a.concludeCall(task, how, http.StatusOK)
}

// concludeCall puts a call's end to the account of its first request.
func (a *Admission) concludeCall(first mcp.Task, how answer.TaskEnd, status int) budget.StoreUse {
	p, caller := a.policy, &a.caller
	req := a.request.AsItArrived(a.arrived)
	req.Call = &mcp.Call{Operation: first.Operation, Arguments: first.Arguments}
	req.Retry.Operation, req.Retry.Arguments = first.Operation, first.Arguments
	on := p.match(&req, caller)
	screened, _ := screen(&on, req.Call, caller, 0)
	claim, _ := p.claim(&req, caller, &on, &screened, a.m.heirsFor(&req))
	if how.Ended && !first.Judged && claim.Retries != nil {
		a.m.meter.Conclude(&req, caller.Caller, claim.Retries, retrybudget.Answer{Status: status, Failed: how.Failed})
	}
	if !how.HasCost {
		return budget.StoreUse{}
	}
	return a.m.meter.Reprice(&req, &caller.Payer, claim, first.Reported, how.Cost)
}
