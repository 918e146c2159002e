package retrybudget

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Marked reports whether a client's header says that a request is a retry.
func Marked(h http.Header) bool {
	// Each marker has a count on a first attempt too.
	above := func(name string, first int) bool {
		values := h[name]
		return len(values) > 0 && attempt(values[0]) > first
	}
	return above("X-Stainless-Retry-Count", 0) || above("Grpc-Previous-Rpc-Attempts", 0) ||
		above("Retry-Attempt", 0) || above("X-Envoy-Attempt-Count", 1) ||
		above("Amz-Sdk-Request", 1) || above("X-Goog-Api-Client", 1)
}

// attempt reads a count: alone, as in "attempt=2; max=3", or as in
// "gl-go/1.26 gccl-attempt-count/2". It is 0 if there is none.
func attempt(value string) int {
	if _, count, found := strings.Cut(value, "attempt="); found {
		value, _, _ = strings.Cut(count, ";")
	} else if _, count, found := strings.Cut(value, "gccl-attempt-count/"); found {
		value, _, _ = strings.Cut(count, " ")
	}
	n, _ := strconv.Atoi(strings.TrimSpace(value))
	return n
}

// A Request is what tells one request from another. Make it before the handler can
// change the request.
type Request struct {
	_ [0]func()

	Method, Host, Path, Query string
	// Marked says that the client calls the request a retry.
	Marked bool
	// IdempotencyKey and Repeatable are as [IdempotencyKey] returns them.
	IdempotencyKey string
	Repeatable     bool

	// Operation is what the request asks for, in a protocol whose method and path do
	// not tell. Failures are then counted for each operation.
	Operation string
	// Arguments is a hash that is the same for a repeat of the operation. It takes the
	// place of IdempotencyKey. It is zero if it is not known yet.
	Arguments uint64
	// Session names the session that the request is in, if its protocol has them.
	Session string
}

// RequestOf describes r, with no Operation.
func RequestOf(r *http.Request) Request {
	key, repeatable := IdempotencyKey(r)
	return Request{
		Method: r.Method, Host: r.Host, Path: r.URL.Path, Query: r.URL.RawQuery,
		Marked: Marked(r.Header), IdempotencyKey: key, Repeatable: repeatable,
	}
}

// IdempotencyKey returns what, besides its method and target, makes a request
// the same as another. Bodies are not read, so a request that has a body and no
// such key is never known to be a repeat.
func IdempotencyKey(r *http.Request) (key string, repeatable bool) {
	if r.ContentLength == 0 {
		return "", true
	}
	key = cmp.Or(firstValue(r.Header, "Idempotency-Key"), firstValue(r.Header, "X-Idempotency-Key"))
	return key, key != ""
}

// firstValue is Header.Get for a name that is canonical already.
func firstValue(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// repeatKey identifies the very same request, if that can be recognised.
func (r *Request) repeatKey(seed maphash.Seed, caller uint64) (key uint64, ok bool) {
	switch {
	case r.Arguments != 0:
		return mix(seed, caller^r.Arguments, r.Method, r.hostName(), r.Path, r.Query, r.Operation), true
	case r.Repeatable:
		return mix(seed, caller, r.Method, r.hostName(), r.Path, r.Query, r.Operation, r.IdempotencyKey), true
	}
	return 0, false
}

// sessionKey is zero only for a request outside a session.
func (r *Request) sessionKey(seed maphash.Seed) uint32 {
	if r.Session == "" {
		return 0
	}
	return uint32(maphash.String(seed, r.Session)) | 1
}

func (r *Request) endpointKey(seed maphash.Seed, caller uint64) uint64 {
	var buf [maxEndpoint]byte
	shape := maphash.Bytes(seed, appendShape(buf[:0], r.Path))
	return mix(seed, ^caller^shape, r.Method, r.hostName(), r.Operation)
}

// hostName is the same for every spelling of a host.
func (r *Request) hostName() string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
}

func mix(seed maphash.Seed, key uint64, parts ...string) uint64 {
	for _, part := range parts {
		key = (key ^ key>>29 ^ maphash.String(seed, part)) * 0x9e3779b97f4a7c15
	}
	return key
}

// maxEndpoint is how many bytes of a path's shape count.
const maxEndpoint = 128

// Endpoint returns a request's method and its path with id-like segments
// collapsed, such as "GET /v1/items/{id}". The path is cut at 128 bytes, and is
// the caller's own text.
func Endpoint(r *http.Request) string {
	var buf [maxEndpoint]byte
	return r.Method[:min(len(r.Method), 16)] + " " + string(appendShape(buf[:0], r.URL.Path))
}

func appendShape(b []byte, path string) []byte {
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" {
			continue
		}
		if isID(segment) {
			segment = "{id}"
		}
		if len(b)+1+len(segment) > maxEndpoint {
			break
		}
		b = append(append(b, '/'), segment...)
	}
	if len(b) == 0 {
		b = append(b, '/')
	}
	return b
}

// isID reports whether a segment looks like data rather than part of a route:
// it is long, or has a digit and is no version such as v2 or v1beta1, or has a
// character that routes do not.
func isID(segment string) bool {
	const longest, longestVersion = 24, 9
	if len(segment) > longest {
		return true
	}
	version := len(segment) > 1 && len(segment) <= longestVersion && segment[0] == 'v' && isDigit(segment[1]) &&
		(len(segment) == 2 || !isDigit(segment[2]))
	for i := range len(segment) {
		c := segment[i]
		isLetter := c|0x20 >= 'a' && c|0x20 <= 'z'
		inRoutes := isLetter || c == '-' || c == '_' || c == '.' || c == ':' || isDigit(c) && version
		if !inRoutes {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
