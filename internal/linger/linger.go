// Package linger keeps a proxy's request to its upstream going after the caller has hung up.
//
// Most origins finish a page that nobody will read. If the proxy let go at once, its slot would
// be free while the work went on, and callers that hang up could put any load on the origin.
package linger

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// Key is the context key under which the middleware has a value if the request holds a slot.
type Key struct{}

type stopKey struct{}

// Until returns ctx for requests that linger only until stop is closed.
func Until(ctx context.Context, stop <-chan struct{}) context.Context {
	return context.WithValue(ctx, stopKey{}, stop)
}

// longest bounds the wait for an upstream whose caller has left.
const longest = 10 * time.Second

// Request returns the writer and the request to pass on, and a function to call afterwards.
//
// The request's context ends some time after r's if it holds a slot, and at once if it is gRPC
// or its answer is a stream: there, hanging up is how a caller says stop.
func Request(w http.ResponseWriter, r *http.Request) (_ http.ResponseWriter, _ *http.Request, done func()) {
	caller := r.Context()
	isGRPC := r.ProtoMajor == 2 && hasType(r.Header, "application/grpc") && !hasType(r.Header, "application/grpc-web")
	if caller.Value(Key{}) == nil || isGRPC {
		return w, r, func() {}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	lingering := &writer{ResponseWriter: w, caller: caller, cancel: cancel}
	stop := context.AfterFunc(caller, func() {
		if lingering.needless.Load() {
			cancel()
			return
		}
		stopped, _ := caller.Value(stopKey{}).(<-chan struct{})
		select {
		case <-time.After(longest):
		case <-stopped:
		case <-ctx.Done():
		}
		cancel()
	})
	return lingering, r.WithContext(ctx), func() {
		stop()
		cancel()
	}
}

// A writer hides that the caller has gone, so that the rest of a page is still read.
type writer struct {
	http.ResponseWriter
	caller context.Context
	cancel context.CancelFunc
	// needless says that the answer is a stream, or is already made since its length is known.
	needless atomic.Bool
}

func (w *writer) WriteHeader(status int) {
	h := w.Header()
	w.needless.Store(IsStream(h) || h["Content-Length"] != nil || status == http.StatusSwitchingProtocols)
	if w.needless.Load() && w.caller.Err() != nil {
		w.cancel()
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	if err != nil && w.caller.Err() != nil && !w.needless.Load() {
		return len(p), nil // the request's context ends the copying
	}
	return n, err
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

var streamTypes = []string{
	eventStream, "application/grpc", "application/connect+", "application/x-ndjson", "multipart/x-mixed-replace", "audio/", "video/",
}

const eventStream = "text/event-stream"

// IsStream reports whether a message's type is one that may go on without end.
func IsStream(h http.Header) bool {
	for _, prefix := range streamTypes {
		if hasType(h, prefix) {
			return true
		}
	}
	return false
}

// IsEventStream reports whether it is that of server-sent events.
func IsEventStream(h http.Header) bool { return hasType(h, eventStream) }

func hasType(h http.Header, prefix string) bool {
	stated := h["Content-Type"]
	return len(stated) > 0 && len(stated[0]) >= len(prefix) && strings.EqualFold(stated[0][:len(prefix)], prefix)
}
