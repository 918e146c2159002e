package upstream

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/internal/unreached"
	"github.com/botbudget/botbudget/middleware"
)

// unreachedCost is what a window is charged for a request that the upstream never saw.
const unreachedCost = 1

// NotReached says that the upstream never saw the request with this context.
func NotReached(ctx context.Context) {
	middleware.ReportCost(ctx, unreachedCost)
	unreached.Mark(ctx)
}

// IsReport reports whether a canonical name is that of the cost or of the tokens.
func IsReport(name string) bool { return name == costField || name == tokensField }

// DropReports removes the cost and the tokens from a header or trailer, unread.
func DropReports(fields http.Header) {
	delete(fields, costField)
	delete(fields, tokensField)
}

// TakeReports removes the cost and the tokens from a header or trailer, and reports them for
// the request with this context.
func TakeReports(ctx context.Context, fields http.Header) {
	if cost, ok := takeNumber(fields, costField); ok {
		middleware.ReportCost(ctx, cost)
	}
	if tokens, ok := takeNumber(fields, tokensField); ok {
		middleware.ReportTokens(ctx, tokens)
	}
}

// takeNumber removes a field, and returns its value if that is one run of digits.
func takeNumber(fields http.Header, name string) (n int64, ok bool) {
	values := fields[name]
	delete(fields, name)
	if len(values) != 1 {
		return 0, false
	}
	digits := strings.Trim(values[0], " \t")
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return 0, false
	}
	n, _ = strconv.ParseInt(digits, 10, 64) // the maximum if out of range
	return n, true
}
