package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}

// writeError answers in a shape that the SDKs of both APIs read.
func writeError(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	if errors.Is(err, errTooLarge) {
		status = http.StatusRequestEntityTooLarge
	}
	writeJSON(w, status, object{"type": "error", "error": object{"type": "invalid_request_error", "message": err.Error()}})
}

// A stream writes server-sent events until it is cut.
type stream struct {
	w   http.ResponseWriter
	r   *http.Request
	cut bool
}

func newStream(w http.ResponseWriter, r *http.Request) *stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	return &stream{w: w, r: r}
}

// send writes one event, which has a name if it has a type. It reports whether
// the stream is still whole.
func (s *stream) send(event object) bool {
	data, _ := json.Marshal(event) // strings and integers cannot fail
	if name, ok := event["type"]; ok {
		return s.write(fmt.Appendf(nil, "event: %s\ndata: %s\n\n", name, data))
	}
	return s.write(fmt.Appendf(nil, "data: %s\n\n", data))
}

func (s *stream) write(frame []byte) bool {
	if s.cut = s.cut || s.r.Context().Err() != nil; s.cut {
		return false
	}
	_, err := s.w.Write(frame)
	s.cut = err != nil || http.NewResponseController(s.w).Flush() != nil
	return !s.cut
}
