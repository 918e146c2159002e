// Package protocol writes a refusal in the caller's own protocol. Clients of MCP, gRPC
// and Connect take a plain 429 for a broken transport, and drop its words.
package protocol

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/botbudget/botbudget/problem"
)

// A Refusal is what there is to say, in any protocol.
type Refusal struct {
	problem.Details
	// Wait is zero if waiting will not help.
	Wait time.Duration
	// RPCStatus stands for its code in gRPC and Connect: 401, 429 or 503.
	RPCStatus int
}

// An RPC is a protocol of the gRPC family.
type RPC uint8

// The protocols that a request can be in.
const (
	NotRPC RPC = iota
	grpc
	grpcWeb
	connectUnary
	connectStream
)

// AnyRPC stands for a request that is only known to be in one of them.
const AnyRPC = connectUnary

// HasTrailers reports whether the status of a call is sent apart from its body.
func (p RPC) HasTrailers() bool { return p == grpc }

// RPCOf tells a request's protocol.
func RPCOf(r *http.Request) RPC {
	if r.Method != http.MethodPost {
		if r.Method == http.MethodGet && hasConnectQuery(r.URL) {
			return connectUnary
		}
		return NotRPC
	}
	switch base, _, _ := strings.Cut(mediaType(r), "+"); {
	case base == "application/grpc":
		return grpc
	case base == "application/grpc-web", base == webText:
		return grpcWeb
	case base == "application/connect":
		return connectStream
	case base == "application/proto", r.Header["Connect-Protocol-Version"] != nil:
		return connectUnary
	}
	return NotRPC
}

func hasConnectQuery(u *url.URL) bool {
	if !strings.Contains(u.RawQuery, "connect=v1") {
		return false // without the cost of parsing
	}
	query := u.Query()
	return query.Get("connect") == "v1" && query.Has("encoding")
}

// NamesMethod reports whether a path ends as an RPC's does, in a service and a method.
// Any other may hold ids, whatever the request's header says.
func NamesMethod(path string) bool { return methodPath.MatchString(path) }

var methodPath = regexp.MustCompile(`/(\w+\.)*[A-Z]\w*/[A-Za-z]\w*$|/(\w+\.)+\w+/[A-Za-z]\w*$`)

const webText = "application/grpc-web-text"

func mediaType(r *http.Request) string {
	values := r.Header["Content-Type"]
	if len(values) == 0 {
		return ""
	}
	name, _, _ := strings.Cut(values[0], ";")
	return strings.ToLower(strings.TrimSpace(name))
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	if len(body) > 0 {
		_, _ = w.Write(body)
	}
}

func marshal[T connectError | connectEnd | response](v T) []byte {
	body, _ := json.Marshal(v) // strings, numbers and checked JSON cannot fail
	return body
}
