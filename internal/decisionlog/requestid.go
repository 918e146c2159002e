package decisionlog

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
)

// RequestIDField carries a request's id from one server's log to the next.
const RequestIDField = "X-Request-Id"

const (
	maxRequestID = 128
	hexDigits    = "0123456789abcdef"
	idBytes      = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_.:=+/@|"
)

type requestIDKey struct{}

// RequestID returns the request's X-Request-Id if that is a plain token, or else the
// trace id of its traceparent, or the id from [EnsureRequestID], or "". A caller can
// choose it, so it is for joining logs and nothing else.
func RequestID(r *http.Request) string {
	if id := firstValue(r.Header, RequestIDField); id != "" && len(id) <= maxRequestID && only(id, idBytes) {
		return id
	}
	// A traceparent is VERSION-TRACE-PARENT-FLAGS, of 2, 32, 16 and 2 digits.
	if p := firstValue(r.Header, "Traceparent"); len(p) >= 55 && p[2] == '-' && p[35] == '-' && p[52] == '-' {
		if trace := p[3:35]; only(trace, hexDigits) && !only(trace, "0") {
			return trace
		}
	}
	id, _ := r.Context().Value(requestIDKey{}).(string)
	return id
}

// EnsureRequestID returns a context under which r has an id. The header stays as it
// came, since a signature may cover it.
func EnsureRequestID(r *http.Request) context.Context {
	if RequestID(r) != "" {
		return r.Context()
	}
	return context.WithValue(r.Context(), requestIDKey{}, rand.Text())
}

// firstValue is Header.Get for a name that is canonical already.
func firstValue(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func only(text, allowed string) bool { return strings.TrimLeft(text, allowed) == "" }
