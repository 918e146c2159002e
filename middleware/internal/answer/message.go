package answer

import (
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/answer/internal/jsonscan"
)

// The members that say how an answer outside MCP went.
var (
	apiShape jsonscan.Shape

	apiError       = apiShape.Member(jsonscan.Root, "error")
	apiErrorCode   = apiShape.Member(apiError, "code")
	eventType      = apiShape.Member(jsonscan.Root, "type")
	graphData      = apiShape.Member(jsonscan.Root, "data")
	_              = apiShape.Member(jsonscan.Root, "extensions")
	graphErrors    = apiShape.Member(jsonscan.Root, "errors")
	graphError     = apiShape.First(graphErrors)
	graphMessage   = apiShape.Member(graphError, "message")
	graphErrorCode = apiShape.Member(apiShape.Member(graphError, "extensions"), "code")
)

// The members that say how an MCP call went.
var (
	mcpShape jsonscan.Shape

	mcpMethod = mcpShape.Member(jsonscan.Root, "method")
	mcpError  = mcpShape.Member(jsonscan.Root, "error")
	mcpResult = mcpShape.Member(jsonscan.Root, "result")
	mcpOwn    = outcomeAt(mcpResult)

	mcpResultType = mcpShape.Member(mcpResult, "resultType")
	mcpTaskID     = mcpShape.Member(mcpResult, "taskId")
	mcpOldTaskID  = mcpShape.Member(mcpShape.Member(mcpResult, "task"), "taskId")
	mcpTaskStatus = mcpShape.Member(mcpResult, "status")
	mcpTaskResult = mcpShape.Member(mcpResult, "result")
	mcpOfTask     = outcomeAt(mcpTaskResult)
)

// An outcome is the members of a result that say how a call went.
type outcome struct{ isError, cost jsonscan.Field }

func outcomeAt(result jsonscan.Field) outcome {
	return outcome{mcpShape.Member(result, "isError"), mcpShape.Member(mcpShape.Member(result, "_meta"), "botbudget/cost")}
}

// A message is one JSON object: a body, an event's data or a last frame.
type message struct {
	jsonscan.Scanner
	mcp bool
}

func (m *message) reset(mcp bool) {
	if m.mcp = mcp; mcp {
		m.Reset(&mcpShape)
	} else {
		m.Reset(&apiShape)
	}
}

// judgeBody notes in r what m says as a whole body.
func (m *message) judgeBody(r *Reading) {
	if m.mcp {
		m.judgeResponse(r)
		return
	}
	graphFailed := m.isGraphQLFailure()
	r.Expected = m.asksToPoll() || graphFailed && m.asksForQuery()
	r.ErrorBody = !r.Expected && (graphFailed || m.Value(apiError).Filled)
}

// judgeEvent adds to r what m says as the data of an event.
func (m *message) judgeEvent(r *Reading, namedError bool) {
	if m.mcp {
		m.judgeResponse(r)
		return
	}
	kind := m.Value(eventType)
	if namedError || m.Value(apiError).Filled || kind.Is("error") || kind.Is("response.failed") {
		r.ErrorBody = r.ErrorBody || !m.asksToPoll()
	}
}

func (m *message) judgeResponse(r *Reading) {
	if m.Value(mcpMethod).Kind == jsonscan.String {
		return // a notification, or the server's own request
	}
	r.ErrorBody = r.ErrorBody || m.has(mcpError) || m.isTrue(mcpOwn.isError)
	if cost, ok := m.Value(mcpOwn.cost).Ceil(); ok {
		r.Cost, r.HasCost = cost, true
	}
	if m.has(mcpResult) {
		r.Sequel, r.Polled = m.sequel(), m.polled()
	}
}

func (m *message) sequel() Sequel {
	resultType := m.Value(mcpResultType)
	if resultType.Is("task") {
		return Sequel{Task: m.Value(mcpTaskID).Hash}
	}
	return Sequel{Task: m.Value(mcpOldTaskID).Hash, AwaitsInput: resultType.Is("input_required")}
}

func (m *message) polled() (p TaskEnd) {
	p.Failed = m.Value(mcpTaskStatus).Is("failed") || m.isTrue(mcpOfTask.isError)
	p.Ended = p.Failed || m.has(mcpTaskResult)
	p.Cost, p.HasCost = m.Value(mcpOfTask.cost).Ceil()
	p.Cost = min(p.Cost, limiter.MaxQuota)
	return p
}

func (m *message) isTrue(f jsonscan.Field) bool {
	v := m.Value(f)
	return v.Kind == jsonscan.Bool && v.Filled
}

// has reports whether f is there and not null.
func (m *message) has(f jsonscan.Field) bool {
	kind := m.Value(f).Kind
	return kind != jsonscan.Absent && kind != jsonscan.Null
}

// isGraphQLFailure allows no foreign member, because REST APIs list "errors"
// beside the items that succeeded.
func (m *message) isGraphQLFailure() bool {
	errs := m.Value(graphErrors)
	return errs.Kind == jsonscan.Array && errs.Filled && !m.has(graphData) && m.Complete() &&
		!m.Value(jsonscan.Root).HasOthers && m.Value(apiError).Kind == jsonscan.Absent && m.Value(eventType).Kind == jsonscan.Absent
}

// asksToPoll reports the errors of RFC 8628, section 3.5.
func (m *message) asksToPoll() bool {
	err := m.Value(apiError)
	return err.Is("authorization_pending") || err.Is("slow_down")
}

// asksForQuery reports the errors of Apollo's automatic persisted queries.
func (m *message) asksForQuery() bool {
	words, code := m.Value(graphMessage), m.Value(graphErrorCode)
	return words.Is("PersistedQueryNotFound") || code.Is("PERSISTED_QUERY_NOT_FOUND") ||
		words.Is("PersistedQueryNotSupported") || code.Is("PERSISTED_QUERY_NOT_SUPPORTED")
}

// HasError reports whether JSON, which may be cut short, is an object with an
// "error" or a failed GraphQL answer, expected or not.
func HasError(body []byte) bool {
	var m message
	var r Reading
	m.reset(false)
	m.Feed(body)
	m.judgeBody(&r)
	return r.ErrorBody || r.Expected
}
