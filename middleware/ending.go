package middleware

import (
	"cmp"
	"net/http"

	"github.com/botbudget/botbudget/middleware/internal/answer"
	"github.com/botbudget/botbudget/middleware/internal/budget"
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
	// cost is what was charged in the end.
	cost int64
	// billedTo is the route that the request turned out to be on, if that is another.
	billedTo *class
	budget.StoreUse
}

// conclude works out from the answer and the handler's reports how the request ended, and
// what that means for its charge.
func (s *scope) conclude(reading answer.Reading, v *verdict) (ending, budget.Result) {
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
	answered := retrybudget.Answer{Status: end.status, Failed: end.failed, Arguments: s.messagesHash(end.status)}
	return end, budget.Result{Answer: answered, Unanswered: unanswered, Cost: end.cost, Reported: s.costPlusOne.Load() > 0}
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
