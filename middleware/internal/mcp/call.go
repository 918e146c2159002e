// Package mcp reads the requests of the Model Context Protocol over Streamable HTTP.
//
// A caller must not pay for one tool and run another. So the operation comes from the
// body alone, and a body that two parsers could read differently has none.
package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/middleware/internal/body"
)

const (
	// MaxBody is the size of the largest request.
	MaxBody = 4 << 20
	// maxName bounds a method, a tool's or a prompt's name, and an id, in bytes.
	maxName = 256
)

// A Call is one request to an MCP endpoint.
type Call struct {
	// Operation is the JSON-RPC method, with a colon and the name of a tool or a
	// prompt. It is empty for a request without a method.
	Operation string
	// Arguments is the same for two calls that ask for the same, and for each round of one call.
	Arguments uint64
	// ID is the request's id as JSON, or empty if it has none that can be trusted.
	ID string
	// Housekeeping reports a request that only keeps a session going.
	Housekeeping bool
	// discovery marks a request for OAuth's metadata.
	discovery bool
	// AnsweredElsewhere says that the client is on the older transport, and reads results only
	// from its event stream.
	AnsweredElsewhere bool
	// WantsTask says that the client expects a task in place of the result.
	WantsTask bool
	// Task is the hash of the ID of the task that is polled, or zero.
	Task uint64
	// Continues says that the request claims to be a later round of a call. Paid is for the
	// middleware to set, if that is so.
	Continues, Paid bool
	// Flaw says why the request has no one reading. TooLarge is one such reason.
	Flaw     string
	TooLarge bool
	// NoRoom is why the body was not read, if it was not. Then at most the ID is known.
	NoRoom error
}

const toolCall, promptCall = "tools/call", "prompts/get"

// The operations that poll a task.
const (
	TaskStatus = "tasks/get"
	TaskResult = "tasks/result"
)

// CallsTool reports whether the answer goes to a model.
func (c *Call) CallsTool() bool { return strings.HasPrefix(c.Operation, toolCall+":") }

var housekeeping = []string{
	"initialize", "server/discover", "ping", "logging/setLevel",
	"tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/list", "tasks/cancel",
	TaskStatus, TaskResult, "tasks/update", "subscriptions/listen", "resources/unsubscribe",
}

// Read returns nil for a request that is not part of MCP. r must be the middleware's own
// copy; see [body.Peek].
func Read(r *http.Request, leases *bodypool.Leases) *Call {
	method := strings.ToUpper(r.Method)
	mayLackBody := method == http.MethodGet || method == http.MethodDelete
	if !mayLackBody && method != http.MethodPost {
		return nil
	}
	if mayLackBody && r.ContentLength == 0 {
		return bodiless(r)
	}
	text, err := body.Peek(r, MaxBody, leases)
	switch {
	case errors.Is(err, body.ErrTooLarge):
		return &Call{ID: leadingID(r), TooLarge: true, Flaw: "The body is over 4 MiB."}
	case bodypool.Lacks(err):
		return &Call{ID: leadingID(r), NoRoom: err}
	case err != nil:
		return &Call{Flaw: "The body did not arrive whole."}
	case len(text) == 0 && mayLackBody:
		return bodiless(r)
	case !isPlainUTF8(r.Header):
		return &Call{Flaw: "The body must be UTF-8, and not compressed."}
	}
	c := &Call{AnsweredElsewhere: isOlderTransport(r)}
	c.Flaw = c.parse(text)
	if c.Flaw != "" {
		c.Operation, c.Housekeeping = "", false
	}
	return c
}

// isOlderTransport goes by the session in the URL that an HTTP+SSE server hands out.
func isOlderTransport(r *http.Request) bool {
	return strings.Contains(strings.ToLower(r.URL.RawQuery), "session") && !acceptsStream(r)
}

func acceptsStream(r *http.Request) bool {
	return strings.Contains(strings.Join(r.Header["Accept"], ","), "text/event-stream")
}

// bodiless takes a GET that asks for no stream to be for a page.
func bodiless(r *http.Request) *Call {
	if r.Method == http.MethodDelete || acceptsStream(r) {
		return &Call{Housekeeping: true}
	}
	return nil
}

func isPlainUTF8(h http.Header) bool {
	for _, contentType := range h["Content-Type"] {
		_, charsets, stated := strings.Cut(strings.ToLower(contentType), "charset")
		if !stated {
			continue
		}
		for charset := range strings.SplitSeq(charsets, "charset") {
			charset, _, _ = strings.Cut(charset, ";")
			charset = strings.Trim(charset, `=" `)
			if charset != "utf-8" && charset != "utf8" {
				return false
			}
		}
	}
	compresses := func(coding string) bool { return coding != "" && !strings.EqualFold(coding, "identity") }
	return !slices.ContainsFunc(h["Content-Encoding"], compresses)
}

// parse fills in the call, and returns its flaw.
func (c *Call) parse(text []byte) (flaw string) {
	if !json.Valid(text) {
		return "The body is not one JSON value."
	}
	message := trimSpace(text)
	if !message.isObject() {
		return "The body is not one JSON-RPC message. Send each message of a batch by itself."
	}
	members, unique := pick(message, "id", "method", "params", "result", "error")
	if !unique {
		return "The message repeats a member, or spells one in another way."
	}
	id, method, params, result, failure := members[0], members[1], members[2], members[3], members[4]
	if len(id) > maxName {
		return "The id is over 256 bytes."
	}
	c.ID = usableID(id)
	if method == nil && (result != nil || failure != nil) {
		c.ID, c.Housekeeping = "", true // the id is the server's
		return ""
	}
	var ok bool
	c.Operation, ok = nameIn(method)
	if !ok || strings.Contains(c.Operation, ":") {
		return "The method must be plain text of 1 to 256 bytes, without a colon."
	}
	c.Housekeeping = id == nil && isNotification(c.Operation) || slices.Contains(housekeeping, c.Operation)
	c.readParams(params)
	if c.Operation == TaskStatus || c.Operation == TaskResult {
		return c.readTask(params)
	}
	if !strings.EqualFold(c.Operation, toolCall) && !strings.EqualFold(c.Operation, promptCall) {
		return ""
	}
	members, unique = pick(params, "name")
	if !unique {
		return "The params repeat the name, or spell it in another way."
	}
	called, ok := nameIn(members[0])
	if !ok {
		return "The params must have a name, in plain text of 1 to 256 bytes."
	}
	c.Operation += ":" + called
	return ""
}

func isNotification(method string) bool { return strings.HasPrefix(method, "notifications/") }

// readTask keeps a caller from getting a result, with its cost, under an ID that is not seen here.
func (c *Call) readTask(params value) (flaw string) {
	members, unique := pick(params, "taskId", "taskid")
	if !unique || members[1] != nil {
		return "The params repeat the taskId, or spell it in another way."
	}
	if id := members[0]; id != nil {
		c.Task, _ = id.hash()
	}
	return ""
}

// usableID returns a string or a number that can be sent back, and otherwise "".
func usableID(id value) string {
	if len(id) == 0 || len(id) > maxName || !utf8.Valid(id) {
		return ""
	}
	if id[0] == '"' || id[0] == '-' || unicode.IsDigit(rune(id[0])) {
		return string(id)
	}
	return ""
}

// nameIn takes only a string that every parser decodes alike.
func nameIn(v value) (string, bool) {
	if len(v) == 0 || v[0] != '"' {
		return "", false
	}
	name := string(v.text())
	fits := name != "" && len(name) <= maxName
	return name, fits && name == strings.TrimSpace(name) && !strings.ContainsFunc(name, isUnsafe)
}

// isUnsafe holds for what some parsers drop, replace or stop at.
func isUnsafe(r rune) bool { return unicode.IsControl(r) || r == utf8.RuneError }

// pick finds up to five members by name; a value that is no object has none. It reports
// false if a lenient parser could take another member for one of them.
func pick(object value, names ...string) (found [5]value, unique bool) {
	if !object.isObject() {
		return found, true
	}
	for key, member := range object.members() {
		name := key.text()
		i := slices.Index(names, string(name))
		if i >= 0 && found[i] == nil {
			found[i] = member
		} else if slices.Contains(names, string(looseName(name))) {
			return found, false
		}
	}
	return found, true
}

// looseName returns a member's name as the most lenient parsers read it.
func looseName(name []byte) []byte {
	if !bytes.ContainsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return name
	}
	name, _, _ = bytes.Cut(name, []byte{0})
	return bytes.Map(func(r rune) rune {
		switch {
		case 'a' <= r && r <= 'z':
			return r
		case r == '_', r == '-', unicode.IsSpace(r), isUnsafe(r):
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// readParams leaves out of Arguments what differs between calls, or rounds, that ask for the
// same. Arguments is never zero.
func (c *Call) readParams(params value) {
	if !params.isObject() {
		c.Arguments = xxhash.Sum64(params) | 1
		return
	}
	for key, member := range params.members() {
		switch name := key.text(); string(name) {
		case "_meta":
		case "inputResponses", "requestState":
			c.Continues = true
		case "task":
			c.WantsTask = member.isObject()
		default:
			if string(member) == "{}" {
				continue
			}
			hash, _ := member.hash()
			c.Arguments += mix(xxhash.Sum64(name), hash)
		}
	}
	c.Arguments |= 1
}
