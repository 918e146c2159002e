package protocol

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/problem"
)

const (
	retryInfoType = "google.rpc.RetryInfo"

	webTrailerFlag, connectEndFlag = 0x80, 0x02
)

// code returns the refusal's in gRPC, and its name in Connect.
func (r *Refusal) code() (code int64, name string) {
	switch r.RPCStatus {
	case http.StatusServiceUnavailable:
		return 14, "unavailable"
	case http.StatusUnauthorized:
		return 16, "unauthenticated"
	}
	return 8, "resource_exhausted"
}

// Refuse answers r with a code, the words and the wait.
func (p RPC) Refuse(w http.ResponseWriter, r *http.Request, why Refusal) {
	switch contentType := mediaType(r); p {
	case grpc:
		// A client retries only after an answer that is all trailers.
		for _, field := range why.trailers(r) {
			w.Header().Set(field[0], field[1])
		}
		write(w, http.StatusOK, contentType, nil)
	case grpcWeb:
		// In the body they need no Access-Control-Expose-Headers.
		var block []byte
		for _, field := range why.trailers(r) {
			block = fmt.Appendf(block, "%s: %s\r\n", field[0], field[1])
		}
		body := frame(webTrailerFlag, block)
		if strings.HasPrefix(contentType, webText) {
			body = base64.StdEncoding.AppendEncode(nil, body)
		}
		write(w, http.StatusOK, contentType, body)
	case connectStream:
		write(w, http.StatusOK, contentType, frame(connectEndFlag, marshal(connectEnd{why.connectError()})))
	default:
		write(w, why.RPCStatus, "application/json", marshal(why.connectError()))
	}
}

func frame(flag byte, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(payload))), payload...) //nolint:gosec // a refusal is short
}

func (r *Refusal) trailers(call *http.Request) [][2]string {
	code, _ := r.code()
	fields := [][2]string{
		{"grpc-status", strconv.FormatInt(code, 10)},
		{"grpc-message", percentEncode(r.Error.Message)},
		{"grpc-retry-pushback-ms", r.pushback(call)},
	}
	if r.Wait == 0 {
		return fields
	}
	detail := text(text(nil, 1, []byte("type.googleapis.com/"+retryInfoType)), 2, r.retryInfo())
	status := text(text(number(nil, 1, code), 2, []byte(r.Error.Message)), 3, detail)
	return append(fields, [2]string{"grpc-status-details-bin", base64.RawStdEncoding.EncodeToString(status)})
}

// pushback returns how many milliseconds a client is to sleep before it retries, or -1 for
// no retry. One that sleeps through its deadline reports that, and loses the words.
func (r *Refusal) pushback(call *http.Request) string {
	if r.AgentAction != problem.ActionWait || endsWithin(call, r.Wait) {
		return "-1"
	}
	return strconv.FormatInt((r.Wait + time.Millisecond - 1).Milliseconds(), 10)
}

// timeoutUnits has the last letter of a Grpc-Timeout, as package time spells it.
var timeoutUnits = map[byte]string{'H': "h", 'M': "m", 'S': "s", 'm': "ms", 'u': "us", 'n': "ns"}

// endsWithin reports whether a call's own deadline comes before the wait is over.
func endsWithin(call *http.Request, wait time.Duration) bool {
	sent := call.Header.Get("Grpc-Timeout")
	if sent == "" {
		return false
	}
	last := len(sent) - 1
	timeout, err := time.ParseDuration(sent[:last] + timeoutUnits[sent[last]])
	return err == nil && timeout <= wait
}

// percentEncode leaves spaces as they are, which package url does not.
func percentEncode(s string) string {
	var b []byte
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '%' {
			b = fmt.Appendf(b, "%%%02X", c)
		} else {
			b = append(b, c)
		}
	}
	return string(b)
}

type connectEnd struct {
	Error connectError `json:"error"`
}

type connectError struct {
	Code    string          `json:"code"`
	Message string          `json:"message"`
	Details []connectDetail `json:"details,omitempty"`
}

type connectDetail struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

func (r *Refusal) connectError() connectError {
	_, name := r.code()
	e := connectError{Code: name, Message: r.Error.Message}
	if r.Wait > 0 {
		e.Details = []connectDetail{{retryInfoType, base64.RawStdEncoding.EncodeToString(r.retryInfo())}}
	}
	return e
}

// retryInfo returns the wait as a protocol buffer. Three small messages are not worth
// linking a protobuf package for.
func (r *Refusal) retryInfo() []byte {
	return text(nil, 1, number(number(nil, 1, int64(r.Wait/time.Second)), 2, int64(r.Wait%time.Second)))
}

func number(b []byte, field byte, n int64) []byte {
	return binary.AppendUvarint(append(b, field<<3), uint64(n)) //nolint:gosec // never negative
}

func text(b []byte, field byte, value []byte) []byte {
	return append(binary.AppendUvarint(append(b, field<<3|2), uint64(len(value))), value...)
}
