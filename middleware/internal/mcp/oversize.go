package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
)

// maxStart is how much of an unread body is searched for its id.
const maxStart = 1024

// leadingID returns the id of a request that is not read whole, if it and a method
// stand in the first bytes. The Go SDK writes them there, and ends its session on an
// error that has no id. The handler can still read the whole body.
func leadingID(r *http.Request) string {
	buffered := bufio.NewReaderSize(r.Body, maxStart)
	r.Body = struct {
		io.Reader
		io.Closer
	}{buffered, r.Body}
	start, _ := buffered.Peek(maxStart)

	decoder := json.NewDecoder(bytes.NewReader(start))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return ""
	}
	var id json.RawMessage
	for isRequest := false; id == nil || !isRequest; {
		var member json.RawMessage
		name, err := decoder.Token()
		// A number that reaches the last byte may go on.
		if err != nil || decoder.Decode(&member) != nil || decoder.InputOffset() == int64(len(start)) {
			return ""
		}
		switch name {
		case "method":
			isRequest = true
		case "id":
			id = member
		}
	}
	return usableID(value(id))
}
