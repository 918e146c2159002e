package middleware

import (
	"context"

	"github.com/botbudget/botbudget/limiter"
)

// ReportCost states what the request with this context has really cost. When the
// handler ends, however it ends, the last cost reported replaces the estimate:
// the difference is refunded, or becomes debt. A stream can therefore report its
// running total.
//
// A negative cost is ignored, and one above limiter.MaxQuota counts as that. The
// call is safe for concurrent use, and does nothing once the handler has ended.
func ReportCost(ctx context.Context, cost int64) {
	if cost < 0 {
		return
	}
	for s := range scopes(ctx) {
		s.costPlusOne.Store(min(cost, limiter.MaxQuota) + 1)
	}
}

// ReportTokens is [ReportCost] for the limits that count tokens. The last count reported
// takes the place of whatever is read from the answer.
func ReportTokens(ctx context.Context, tokens int64) {
	if tokens < 0 {
		return
	}
	for s := range scopes(ctx) {
		s.tokensPlusOne.Store(min(tokens, limiter.MaxQuota) + 1)
	}
}

// MarkFailed tells the retry budget that the answer to the request with this
// context is a failure, whatever its status. It is safe for concurrent use.
func MarkFailed(ctx context.Context) {
	for s := range scopes(ctx) {
		s.failed.Store(true)
	}
}

// tellOuterScopes keeps the middlewares further out from taking a refusal for a failure.
func tellOuterScopes(ctx context.Context, status int) {
	for outer := range scopes(ctx) {
		outer.refusedWith.Store(int32(status))
	}
}

// costOr returns the last cost that was reported, or else the estimate.
func (s *scope) costOr(estimate int64) int64 {
	if reported := s.costPlusOne.Load(); reported > 0 {
		return reported - 1
	}
	return estimate
}
