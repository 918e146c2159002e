package caddybudget

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/botbudget/botbudget/internal/upstream"
)

// A reportWriter reports the cost and the tokens that an answer states, in its header or its
// trailer, and keeps them from the caller.
type reportWriter struct {
	http.ResponseWriter
	ctx context.Context
	// begun says that the final header has been read.
	begun bool
}

func (w *reportWriter) begin() {
	if w.begun {
		return
	}
	w.begun = true
	upstream.TakeReports(w.ctx, w.Header())
	unlist(w.Header(), "Trailer", upstream.IsReport)
}

// end reads the trailer, whose fields have a prefix unless they were announced.
func (w *reportWriter) end() {
	w.begin()
	h := w.Header()
	for key, values := range h {
		if field, prefixed := strings.CutPrefix(key, http.TrailerPrefix); prefixed && upstream.IsReport(field) {
			delete(h, key)
			h[field] = values
		}
	}
	upstream.TakeReports(w.ctx, h)
}

func (w *reportWriter) WriteHeader(status int) {
	if status < http.StatusOK && status != http.StatusSwitchingProtocols {
		upstream.DropReports(w.Header())
	} else {
		w.begin()
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *reportWriter) Write(p []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile working for file_server.
func (w *reportWriter) ReadFrom(r io.Reader) (int64, error) {
	w.begin()
	return io.Copy(w.ResponseWriter, r)
}

func (w *reportWriter) FlushError() error {
	w.begin()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *reportWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
