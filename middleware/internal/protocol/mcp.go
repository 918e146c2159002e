package protocol

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/problem"
)

// invalidRequest is JSON-RPC's own code. Other refusals have their HTTP status for one.
const invalidRequest = -32600

type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  *toolResult     `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type toolResult struct {
	Type    string    `json:"resultType"`
	IsError bool      `json:"isError"`
	Content []content `json:"content"`
	Meta    struct {
		Problem problem.Details `json:"botbudget/problem"`
	} `json:"_meta"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    problem.Details `json:"data"`
}

// MCPStatus returns the HTTP status of a call's refusal. Clients read the body only of a 200,
// but sign in only after a 401. Without an id or on the older transport, none reads a body.
func MCPStatus(call *mcp.Call, status int) int {
	if call.ID == "" || call.AnsweredElsewhere || status == http.StatusUnauthorized {
		return status
	}
	return http.StatusOK
}

// RefuseMCP answers a tool call with a failed result, which the model reads, and any
// other call with an error. So it does one that expects a task.
func RefuseMCP(w http.ResponseWriter, call *mcp.Call, why Refusal) {
	res := response{Version: "2.0", ID: json.RawMessage(cmp.Or(call.ID, "null"))}
	status := MCPStatus(call, why.Status)
	switch {
	case call.CallsTool() && !call.WantsTask && status == http.StatusOK:
		res.Result = &toolResult{Type: "complete", IsError: true, Content: []content{{"text", why.Error.Message}}}
		res.Result.Meta.Problem = why.Details
	case call.Flaw != "":
		res.Error = &rpcError{invalidRequest, why.Error.Message, why.Details}
	default:
		res.Error = &rpcError{why.Status, why.Error.Message, why.Details}
	}
	write(w, status, "application/json", marshal(res))
}
