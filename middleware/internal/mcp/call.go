// Package mcp reads the requests of the Model Context Protocol over Streamable HTTP.
//
// A caller must not pay for one tool and run another. So the operation comes from the
// body alone, and a body that two parsers could read differently has none.
package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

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
	// Arguments is the same for two calls that ask for the same, in one process.
	Arguments uint64
	// ID is the request's id as JSON, or empty if it has none that can be trusted.
	ID string
	// Housekeeping reports a request that only keeps a session going.
	Housekeeping bool
	// Flaw says why the request has no one reading. TooLarge is one such reason.
	Flaw     string
	TooLarge bool
	// NoRoom is why the body was not read, if it was not. Then at most the ID is known.
	NoRoom error
}

const toolCall, promptCall = "tools/call", "prompts/get"

// CallsTool reports whether the answer goes to a model.
func (c *Call) CallsTool() bool { return strings.HasPrefix(c.Operation, toolCall+":") }

var housekeeping = []string{
	"initialize", "server/discover", "ping", "logging/setLevel",
	"tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/list", "tasks/cancel",
	"subscriptions/listen", "resources/unsubscribe",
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
	c := new(Call)
	c.Flaw = c.parse(text)
	if c.Flaw != "" {
		c.Operation, c.Housekeeping = "", false
	}
	return c
}

// bodiless takes a GET that asks for no stream to be for a page.
func bodiless(r *http.Request) *Call {
	if r.Method == http.MethodDelete || strings.Contains(strings.Join(r.Header["Accept"], ","), "text/event-stream") {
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
	isNotification := id == nil && strings.HasPrefix(c.Operation, "notifications/")
	c.Housekeeping = isNotification || slices.Contains(housekeeping, c.Operation)
	c.Arguments = hashParams(params)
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

var seed = maphash.MakeSeed()

// hashParams leaves out _meta, which differs from call to call. It is never zero.
func hashParams(params value) (sum uint64) {
	if !params.isObject() {
		return maphash.Bytes(seed, params) | 1
	}
	for key, member := range params.members() {
		if name := key.text(); string(name) != "_meta" && string(member) != "{}" {
			hash, _ := member.hash()
			sum += mix(maphash.Bytes(seed, name), hash)
		}
	}
	return sum | 1
}
