package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/internal/linger"
	"github.com/botbudget/botbudget/internal/upstream"
)

const (
	// statusCallerLeft is nginx's status for a caller that did not wait.
	statusCallerLeft = 499
	// flushAfter is how long part of an answer of known length may be buffered.
	flushAfter = 10 * time.Millisecond
)

// An exchange is one admitted request on its way to the upstream and back. It is
// ReverseProxy's transport and its writer.
type exchange struct {
	http.ResponseWriter
	proxy  *Proxy
	in     *http.Request
	body   *callerBody
	call   *grpcCall // nil unless the request is gRPC
	status int

	trailersOnly bool // the answer is a gRPC status and nothing else

	reached atomic.Bool   // the upstream was sent the request's header
	held    atomic.Bool   // the connection stays open for the upload
	sent    chan struct{} // closed when the upload has ended
}

// forward serves an admitted request.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	// Otherwise the server discards the rest of the upload when the answer starts.
	_ = http.NewResponseController(w).EnableFullDuplex()
	w, r, done := linger.Request(w, r)
	defer done()
	x := &exchange{ResponseWriter: w, proxy: p, in: r, body: callerBodyOf(r), call: newGRPCCall(r), sent: make(chan struct{})}
	x.body.patient.Store(isRPCStream(r))
	(&httputil.ReverseProxy{
		Rewrite:       p.rewrite,
		Transport:     costTransport{x},
		FlushInterval: flushAfter,
		BufferPool:    &p.buffers,
		ErrorHandler:  x.fail,
		ErrorLog:      p.copyErrors,
	}).ServeHTTP(x, r)
	x.finishUpload()
}

// RoundTrip sends the request with its trailers, and notes how far it got.
func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	out = out.WithContext(httptrace.WithClientTrace(out.Context(), x.trace(out.Context(), out.Body != nil)))
	if out.Body != nil {
		if len(out.Trailer) > 0 { // HTTP/1.1 has trailers only after chunks
			out.ContentLength = -1
		} else if out.ContentLength < 0 {
			out.Trailer = http.Header{}
		}
		// ReverseProxy's body cannot be read once the answer has ended.
		body := struct {
			io.Reader
			io.Closer
		}{x.in.Body, x.body}
		out.Body = &trailedBody{ReadCloser: body, atEnd: func() { x.copyTrailers(out.Trailer) }}
	}
	res, err := x.proxy.transport.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	if x.trailersOnly = res.ContentLength == 0 && res.Header.Get(grpcStatusField) != ""; x.trailersOnly {
		return res, nil
	}
	if x.call != nil && res.StatusCode == http.StatusOK {
		res.Body = &grpcBody{ReadCloser: res.Body, call: x.call, answer: res}
	}
	// HTTP/2 allows trailers after a body of stated length, and HTTP/1.1 does not.
	trailed := len(res.Trailer) > 0 || httpguts.HeaderValuesContainsToken(out.Header["Te"], "trailers")
	if res.ProtoMajor == 2 && trailed && out.Method != http.MethodHead {
		res.Header.Del("Content-Length")
		res.ContentLength = -1
	}
	return res, nil
}

func (x *exchange) trace(ctx context.Context, uploading bool) *httptrace.ClientTrace {
	trace := &httptrace.ClientTrace{WroteHeaders: func() { x.reached.Store(true) }}
	var conn atomic.Pointer[upstreamConn]
	trace.GotConn = func(info httptrace.GotConnInfo) {
		c, _ := info.Conn.(*upstreamConn)
		if conn.Store(c); c != nil {
			c.upload.Store(nil)
		}
	}
	if !uploading {
		return trace
	}
	trace.GotFirstResponseByte = func() {
		if c := conn.Load(); c != nil {
			c.upload.Store(&upload{sent: x.sent, abandoned: ctx.Done()})
			x.held.Store(true)
		}
	}
	ended := sync.OnceFunc(func() { close(x.sent) })
	trace.WroteRequest = func(httptrace.WroteRequestInfo) { ended() }
	return trace
}

func (x *exchange) copyTrailers(to http.Header) {
	if to == nil {
		return
	}
	for name, values := range x.body.request.Trailer {
		// No proxy describes its client in a trailer, so none is believed.
		if !x.proxy.forgeable(name, false) && name != "Forwarded" && httpguts.ValidTrailerHeader(name) {
			to[name] = values
		}
	}
}

// finishUpload waits for an upload that the upstream accepted before it had it
// all. After any other answer the caller may stop sending.
func (x *exchange) finishUpload() {
	if !x.held.Load() || x.status/100 != 2 {
		return
	}
	if begun, _ := x.body.state(); !begun && x.in.Header.Get("Expect") != "" {
		return // the caller was never told to continue
	}
	select {
	case <-x.sent:
		return
	default:
	}
	_ = http.NewResponseController(x.ResponseWriter).Flush()
	select {
	case <-x.sent:
	case <-x.in.Context().Done():
	}
}

// WriteHeader keeps net/http from changing the upstream's answer.
func (x *exchange) WriteHeader(status int) {
	if status < http.StatusOK {
		if x.in.ProtoAtLeast(1, 1) { // HTTP/1.0 would take it for the final answer
			x.ResponseWriter.WriteHeader(status)
		}
		return
	}
	x.status = status
	h := x.Header()
	if _, stated := h["Content-Type"]; !stated {
		h["Content-Type"] = nil // or it is guessed
	}
	// What is left of an upload must never be read as the next request.
	if _, err := x.body.state(); !errors.Is(err, io.EOF) && x.in.ProtoMajor == 1 {
		h.Set("Connection", "close")
	}
	x.ResponseWriter.WriteHeader(status)
	// A header field would be repeated in the trailer of the same name.
	for name := range strings.SplitSeq(h.Get("Trailer"), ", ") {
		delete(h, name)
	}
}

// FlushError holds back an answer of trailers only. Its header must end the
// stream, or clients find no status and will not retry.
func (x *exchange) FlushError() error {
	if x.trailersOnly {
		return nil
	}
	return http.NewResponseController(x.ResponseWriter).Flush()
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// fail answers a request that got no answer, and blames the side at fault.
func (x *exchange) fail(w http.ResponseWriter, r *http.Request, err error) {
	if !x.reached.Load() {
		upstream.NotReached(r.Context())
	}
	left := r.Context().Err() != nil
	if left && x.in.ProtoMajor == 1 {
		// The server cancels the request just before the Read that failed returns.
		x.body.reading.Lock()
		defer x.body.reading.Unlock()
	}
	switch _, bodyErr := x.body.state(); {
	case errors.Is(bodyErr, os.ErrDeadlineExceeded):
		http.Error(w, "the request's body stopped arriving", http.StatusRequestTimeout)
	case left:
		w.WriteHeader(statusCallerLeft)
	case bodyErr != nil && !errors.Is(bodyErr, io.EOF) && !errors.Is(bodyErr, http.ErrBodyReadAfterClose):
		http.Error(w, "the request's body is malformed", http.StatusBadRequest)
	default:
		x.proxy.upstreamErrors.Error("botbudget: the upstream did not answer", "error", err)
		if x.call != nil {
			x.call.fail(w)
		} else {
			http.Error(w, "the upstream did not answer", http.StatusBadGateway)
		}
	}
}
