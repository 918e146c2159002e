package middleware

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/botbudget/botbudget/internal/cachestatus"
)

// A response is the handler's ResponseWriter. It adds header fields once the
// status is known, and never buffers or delays the body.
type response struct {
	http.ResponseWriter
	limits limitFields
	// defaults is set if the route's default Cache-Control may be used.
	defaults *cachePlan

	scope   scope
	peek    *peek
	status  int32 // zero until the header is sent
	sawBody bool
	// These stand for a CacheResult, which would cost the visit a size class.
	cacheHit, cacheMiss bool
}

func (w *response) cacheResult() CacheResult {
	switch {
	case w.cacheHit:
		return CacheHit
	case w.cacheMiss:
		return CacheMiss
	}
	return ""
}

// commit runs once, just before the final header is sent.
func (w *response) commit(status int) {
	if w.status != 0 {
		return
	}
	w.status = int32(status)
	h := w.Header()
	if w.defaults != nil && status == http.StatusOK && !w.scope.report.failed.Load() {
		w.defaults.applyDefaults(h)
	}
	if len(h) > 0 {
		result := CacheResult(cachestatus.Read(h))
		if w.cacheHit, w.cacheMiss = result == CacheHit, result == CacheMiss; sharedCachesMayStore(h) {
			return
		}
	}
	if status/100 != 3 {
		w.limits.addTo(h)
	}
}

func (w *response) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.commit(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	if w.defaults != nil && w.status == 0 && hasError(p[:min(len(p), peekSize)]) {
		w.defaults = nil // a shared cache would hand the failure to everyone
	}
	w.commit(http.StatusOK)
	if !w.sawBody && len(p) > 0 {
		w.sawBody = true
		if w.status/100 == 2 && mayBeginJSON(p[0]) {
			w.peek = newPeek(w.Header(), p)
		}
	}
	if w.peek != nil {
		w.peek.add(p)
	}
	return w.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile working. The first bytes go through Write, to be
// looked at, and because a reader that fails at once leaves the handler free to
// send another status.
func (w *response) ReadFrom(r io.Reader) (int64, error) {
	head, err := io.Copy(struct{ io.Writer }{w}, io.LimitReader(r, peekSize))
	if err != nil || head < peekSize {
		return head, err
	}
	rest, err := io.Copy(w.ResponseWriter, r)
	return head + rest, err
}

func (w *response) Flush() { _ = w.FlushError() }

func (w *response) FlushError() error {
	w.commit(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Hijack hands the connection over. The Decision records that as a 101.
func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, rw, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil && w.status == 0 {
		w.status = http.StatusSwitchingProtocols
	}
	return conn, rw, err
}

// Unwrap lets http.ResponseController reach the server's writer.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }
