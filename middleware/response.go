package middleware

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// A response is the handler's ResponseWriter. It adds header fields once the
// status is known, and never buffers or delays the body.
type response struct {
	http.ResponseWriter
	x *exchange
	// values backs the fields that are added, to save allocations.
	values [2]string
	peek   *peek
	// mayDefault allows the route's default Cache-Control.
	mayDefault bool
	// sawBody is set by the first byte of the body.
	sawBody bool
}

// commit runs once, just before the final header is sent.
func (w *response) commit(status int) {
	x := w.x
	if x.decision.Status != 0 {
		return
	}
	x.decision.Status = status
	h := w.Header()
	if len(h) > 0 {
		x.decision.Cache = cacheResult(h)
	}
	if w.mayDefault && status == http.StatusOK && !x.report.failed.Load() {
		x.plan.cache.applyDefaults(h)
	}
	if x.decision.Outcome == OutcomeAllowed && x.plan.mode == Enforce && status/100 != 3 && !sharedCachesMayStore(h) {
		x.advertise(h)
	}
}

func (w *response) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.commit(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	if w.mayDefault && w.x.decision.Status == 0 && hasError(p[:min(len(p), peekSize)]) {
		w.mayDefault = false // a shared cache would hand the failure to everyone
	}
	w.commit(http.StatusOK)
	if !w.sawBody && len(p) > 0 {
		w.sawBody = true
		if w.x.decision.Status/100 == 2 {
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
	if err == nil && w.x.decision.Status == 0 {
		w.x.decision.Status = http.StatusSwitchingProtocols
	}
	return conn, rw, err
}

// Unwrap lets http.ResponseController reach the server's writer.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }
