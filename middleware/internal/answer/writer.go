package answer

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/botbudget/botbudget/internal/cachestatus"
	"github.com/botbudget/botbudget/middleware/internal/tokens"
)

// A Stamper has the last word on an answer's header.
type Stamper interface {
	// Stamp is called once, just before the final header is sent. start is the
	// write that caused that, if one did.
	Stamp(h http.Header, status int, start []byte)
	// Hijacked is called instead, if the handler takes over the connection.
	Hijacked()
	// Writing and Wrote are called around each write that may wait for the caller.
	Writing()
	Wrote(n int64)
}

// A Writer is the handler's ResponseWriter. It never buffers or changes the body, and
// delays it only for OnSequel.
type Writer struct {
	http.ResponseWriter
	Stamper Stamper
	// MCP says that the answer is to an MCP request, and LLM that it is a language model's.
	// Set them before serving.
	MCP, LLM bool
	// OnSequel, if set, is called once before a result with a sequel is written. The client
	// may go on the moment that it has that.
	OnSequel func(Sequel)

	format format
	start  start
	status int // zero until the header is sent
	cache  cachestatus.Result
	scan   *scan
	tokens *tokenScan
	size   int64
}

// A start keeps the first bytes of a body.
type start struct {
	buf [32]byte
	n   uint8
}

func (s *start) add(p []byte) { s.n += uint8(copy(s.buf[s.n:], p)) }

// A Reading is what a [Writer] saw.
type Reading struct {
	// Status is zero if no header was sent. For an RPC that sent its code in a
	// 200, it is the status for that code.
	Status int
	Cache  cachestatus.Result
	// ErrorBody reports a 2xx whose body is an error. Expected reports an error
	// that a protocol calls for, whatever its status.
	ErrorBody, Expected bool
	// Cost is what an MCP result said that it cost, if HasCost.
	Cost    int64
	HasCost bool
	// Sequel is how the call goes on, if it does.
	Sequel Sequel
	// Polled is what it says of a task, if the request asked for one's status.
	Polled TaskEnd
	// Tokens is nil unless the answer was a language model's.
	Tokens *tokens.Count
}

// A Sequel is how an MCP call goes on after its answer. The zero Sequel is none.
type Sequel struct {
	// AwaitsInput says that the client is to call again.
	AwaitsInput bool
	// Task is the hash of the ID of a task that has begun.
	Task uint64
}

// A TaskEnd says whether a task has ended, and how.
type TaskEnd struct {
	Ended, Failed, HasCost bool
	Cost                   int64
}

// Content describes an answer's body.
type Content struct {
	Type string
	// Start is the first bytes of the body, of Size in all.
	Start []byte
	Size  int64
	// AllowsCORS reports a field that only the answer to a preflight has.
	AllowsCORS bool
}

// Content describes what was written. After End, the first bytes of a body that was
// inflated are the inflated ones.
func (w *Writer) Content() Content {
	h := w.Header()
	return Content{
		Type: firstValue(h, "Content-Type"), Start: w.start.buf[:w.start.n], Size: w.size,
		AllowsCORS: h["Access-Control-Allow-Methods"] != nil || h["Access-Control-Allow-Headers"] != nil,
	}
}

// Returned notes that the handler returned, and the status that follows if none was sent.
func (w *Writer) Returned(status int) { w.commit(status, nil) }

// End returns what the answer was. Call it once, however the handler ended.
func (w *Writer) End() Reading {
	var r Reading
	if s := w.scan; s != nil {
		var inflated start
		w.scan = nil
		r, inflated = s.end()
		if inflated.n > 0 {
			w.start = inflated
		}
	}
	if w.tokens != nil {
		r.Tokens, w.tokens = w.tokens.end(), nil
	} else if w.LLM {
		r.Tokens = tokens.Unread(w.size)
	}
	if r.Status == 0 && w.format.isGRPC() && w.status == http.StatusOK {
		r.Status = grpcStatus(w.Header())
	}
	w.format = opaque // a late write must not start a scan that nobody ends
	r.Status = cmp.Or(r.Status, w.status)
	r.Cache = w.cache
	r.ErrorBody = r.ErrorBody && w.status/100 == 2
	return r
}

func (w *Writer) commit(status int, start []byte) {
	if w.status != 0 {
		return
	}
	h := w.Header()
	w.status = status
	w.cache = cachestatus.Read(h)
	w.format = formatOf(h)
	w.Stamper.Stamp(h, status, start)
}

// WriteHeader lets interim answers pass unread.
func (w *Writer) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.commit(status, nil)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *Writer) Write(p []byte) (int, error) {
	w.commit(http.StatusOK, p)
	if w.size == 0 && len(p) > 0 && w.format.isScanned(w.status) {
		w.scan = newScan(w.format, w.Header(), p, w.MCP)
	}
	if w.LLM && w.size == 0 && len(p) > 0 {
		w.tokens = newTokenScan(w.format, w.Header(), p)
	}
	w.start.add(p)
	w.size += int64(len(p))
	if w.scan.wantsMore() {
		w.scan.feed(p)
		w.tellOfSequel()
	}
	w.Stamper.Writing()
	n, err := w.ResponseWriter.Write(p)
	w.Stamper.Wrote(int64(n))
	if w.tokens != nil {
		w.tokens.feed(p)
	}
	return n, err
}

func (w *Writer) tellOfSequel() {
	if w.OnSequel == nil {
		return
	}
	if sequel := w.scan.sequel(); sequel != (Sequel{}) {
		w.OnSequel(sequel)
		w.OnSequel = nil
	}
}

// copySize is how much ReadFrom passes through Write at a time.
const copySize = 32 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}

// ReadFrom keeps sendfile working for what is not scanned. The first bytes go
// through Write, to be looked at, and because a reader that fails at once leaves
// the handler free to send another status.
func (w *Writer) ReadFrom(r io.Reader) (int64, error) {
	buf := copyBuffers.Get().(*[copySize]byte)
	defer copyBuffers.Put(buf)
	var head int64
	for step := int64(4 << 10); head == 0 || w.scan.wantsMore() || w.tokens != nil; step = copySize {
		n, err := io.CopyBuffer(struct{ io.Writer }{w}, io.LimitReader(r, step), buf[:])
		head += n
		if err != nil || n < step {
			return head, err
		}
	}
	w.Stamper.Writing()
	rest, err := io.Copy(w.ResponseWriter, r)
	w.Stamper.Wrote(rest)
	w.size += rest
	return head + rest, err
}

// Flush implements [http.Flusher].
func (w *Writer) Flush() { _ = w.FlushError() }

// FlushError is Flush for [http.ResponseController].
func (w *Writer) FlushError() error {
	w.commit(http.StatusOK, nil)
	w.Stamper.Writing()
	defer w.Stamper.Wrote(0)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Hijack hands the connection over. That is read as a 101.
func (w *Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, rw, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil && w.status == 0 {
		w.status = http.StatusSwitchingProtocols
		w.Stamper.Hijacked()
	}
	return conn, rw, err
}

// Unwrap lets http.ResponseController reach the server's writer.
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
