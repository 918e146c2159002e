package answer

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/middleware/internal/answer/internal/jsonscan"
	"github.com/botbudget/botbudget/middleware/internal/rpccode"
)

func statusOfCode(code string) int {
	n, err := strconv.ParseUint(strings.TrimSpace(code), 10, 8)
	if err != nil {
		return http.StatusInternalServerError
	}
	return rpccode.Status(n)
}

// grpcStatus returns zero if h has no code. Announced trailers are set in h like
// any field; the name after a TrailerPrefix is in any case.
func grpcStatus(h http.Header) int {
	for name, values := range h {
		if len(values) > 0 && strings.EqualFold(strings.TrimPrefix(name, http.TrailerPrefix), "grpc-status") {
			return statusOfCode(values[0])
		}
	}
	return 0
}

// The flags of a frame.
const (
	compressedFrame = 0x01
	connectEndFrame = 0x02
	webTrailerFrame = 0x80
)

// frames skips the messages of gRPC-Web or streaming Connect, to read the frame
// that ends them.
type frames struct {
	lastFlag byte
	encoding string // of compressed frames

	prefix    [5]byte // flags and length
	prefixLen int
	left      int64
	last      sink // nil until that frame's first byte
	inflater  *inflater
	trailers  webTrailers
	endStream message
}

func (f *frames) reset(lastFlag byte, encoding string) {
	*f = frames{lastFlag: lastFlag, encoding: encoding}
	f.endStream.reset(false)
}

func (f *frames) Feed(p []byte) bool {
	for len(p) > 0 {
		if f.prefixLen < len(f.prefix) {
			n := copy(f.prefix[f.prefixLen:], p)
			f.prefixLen, p = f.prefixLen+n, p[n:]
			if f.prefixLen < len(f.prefix) {
				break
			}
			f.left = int64(binary.BigEndian.Uint32(f.prefix[1:]))
		}
		part := p[:min(f.left, int64(len(p)))]
		f.left, p = f.left-int64(len(part)), p[len(part):]
		if f.prefix[0]&f.lastFlag != 0 {
			return (len(part) == 0 || f.feedLast(part)) && f.left > 0
		}
		if f.left == 0 {
			f.prefixLen = 0
		}
	}
	return true
}

func (f *frames) feedLast(p []byte) bool {
	if f.last == nil {
		if f.last = &f.trailers; f.lastFlag == connectEndFrame {
			f.last = &f.endStream
		}
		if f.prefix[0]&compressedFrame != 0 {
			c := codingOf(f.encoding, p)
			if c == plain || c == unreadable {
				return false
			}
			f.inflater = inflate(c, maxInflated, f.last)
			f.last = f.inflater
		}
	}
	return f.last.Feed(p)
}

// end returns the status that the last frame gives, or zero.
func (f *frames) end() int {
	if f.inflater != nil {
		f.inflater.close()
	}
	if f.endStream.Value(apiError).Kind != jsonscan.Object {
		f.trailers.endLine()
		return f.trailers.status
	}
	for name, status := range rpccode.Failures() {
		if f.endStream.Value(apiErrorCode).Is(name) {
			return status
		}
	}
	return http.StatusInternalServerError
}

// webTrailers reads the trailer frame of gRPC-Web.
type webTrailers struct {
	line   line
	status int
}

func (t *webTrailers) Feed(p []byte) bool {
	for len(p) > 0 {
		if _, p = t.line.read(p); t.line.ended {
			t.endLine()
		}
	}
	return true
}

func (t *webTrailers) endLine() {
	if bytes.EqualFold(t.line.name.bytes(), []byte("grpc-status")) {
		t.status = statusOfCode(string(t.line.value.bytes()))
	}
}

// webText decodes gRPC-Web's base64, which is padded wherever it was flushed.
type webText struct {
	to      sink
	n       int
	encoded [512]byte
	decoded [384]byte
}

func (t *webText) Feed(p []byte) bool {
	for len(p) > 0 {
		part := p[:min(len(p), len(t.encoded)-t.n)]
		if pad := bytes.IndexByte(part, '='); pad >= 0 {
			part = part[:pad+1]
		}
		t.n, p = t.n+copy(t.encoded[t.n:], part), p[len(part):]
		whole := t.n &^ 3
		n, err := base64.StdEncoding.Decode(t.decoded[:], t.encoded[:whole])
		if err != nil || !t.to.Feed(t.decoded[:n]) {
			return false
		}
		t.n = copy(t.encoded[:], t.encoded[whole:t.n])
	}
	return true
}
