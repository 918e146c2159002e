package middleware

import (
	"cmp"
	"net/http"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/budget"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/tokens"
	"github.com/botbudget/botbudget/retrybudget"
)

// statusCallerLeft is nginx's status for a request that its caller gave up on.
const statusCallerLeft = 499

// An ending is how a request turned out.
type ending struct {
	status int
	// failed includes errorBody, which is a failure dressed as a success.
	failed, errorBody bool
	cache             CacheResult
	// cost and tokens are what was charged in the end.
	cost, tokens int64
	// billedTo is the route that the request turned out to be on, if that is another.
	billedTo *class
	budget.StoreUse
}

// conclude works out from the answer and the handler's reports how the request ended, and
// what that means for its charge.
func (s *scope) conclude(reading answer.Reading, req *request.Request, v *verdict) (ending, budget.Result) {
	rule := v.match.rule
	end := ending{
		status:    cmp.Or(reading.Status, http.StatusInternalServerError), // a panic sends no header
		cache:     reading.Cache,
		errorBody: reading.ErrorBody && !rule.class.ignoresErrorBodies,
	}
	failedByStatus := retrybudget.FailedStatus(end.status) && !reading.Expected
	end.failed = end.errorBody || failedByStatus || s.failed.Load()
	if end.failed && !s.answered && s.callerLeft() {
		end.status = statusCallerLeft
	}

	refusedFurtherIn := end.status == int(s.refusedWith.Load())
	unanswered := end.status == statusCallerLeft || refusedFurtherIn
	if unanswered {
		end.failed, end.errorBody = false, false
	}
	if v.receipt.Granted() {
		end.cost = s.costOn(rule, v.receipt.Estimate, end.cache)
	}
	end.tokens = s.tokensOf(req.Tokens, reading.Tokens, end.status)
	outcome := limits.Outcome{
		Status: end.status, Failed: end.failed, Unserved: s.unreached.Load(),
		Cost: end.cost, Reported: s.costPlusOne.Load() > 0, Tokens: end.tokens,
	}
	return end, budget.Result{Outcome: outcome, Arguments: s.messagesHash(end.status), Unanswered: unanswered}
}

// tokensOf takes a nil ask for a request that was not read as a model's, and a nil count for
// an answer that was not seen.
func (s *scope) tokensOf(ask *tokens.Ask, count *tokens.Count, status int) int64 {
	switch reported := s.tokensPlusOne.Load(); {
	case reported > 0:
		return reported - 1
	case ask == nil, s.unreached.Load():
		return 0
	case status == statusCallerLeft:
		return ask.Input()
	case status/100 != 2:
		return 0 // the model did not run
	case count == nil:
		return ask.Estimate
	}
	return min(count.Tokens(ask), limiter.MaxQuota)
}

// costOn returns what the request has cost under a rule.
func (s *scope) costOn(rule *rule, estimate int64, cache CacheResult) int64 {
	cost := s.costOr(estimate)
	// A cached answer may repeat the cost that was reported when it was made.
	if cache == CacheHit {
		return min(cost, rule.cache.HitCost)
	}
	return cost
}

// messagesHash returns what tells an RPC from a new one, or zero. Messages that the service
// failed without reading are all alike, unless it was down.
func (s *scope) messagesHash(status int) uint64 {
	if s.messages == nil {
		return 0
	}
	hash, read := s.messages.Hash()
	if !read && status >= http.StatusBadGateway {
		return 0
	}
	return hash
}
