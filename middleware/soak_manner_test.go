package middleware_test

import (
	"bufio"
	"io"
	"math/rand/v2"
	"net"
	"net/http/httptest"
	"strings"
	"time"
)

// A manner is how one request is sent and served, whatever it asks for.
type manner struct {
	// act picks what the handler does.
	act     int
	byAdmit bool
	// leaves has the caller hang up at any moment, as in the queue, and cutUpload halfway
	// through its body.
	leaves, cutUpload        bool
	slowUpload, slowDownload bool
}

const (
	// actPlainly is an act that neither panics, hijacks nor hangs up.
	actPlainly = 3
	// soakStall outlasts a slot's patience, which runs on the real clock.
	soakStall = 300 * time.Millisecond
)

func mannerOf(rng *rand.Rand) manner {
	return manner{act: rng.IntN(12), byAdmit: rng.IntN(4) == 0, leaves: rng.IntN(20) == 0, cutUpload: rng.IntN(20) == 0}
}

// upload returns the body in two halves.
func (p *probe) upload() io.Reader {
	half := len(p.body) / 2
	return io.MultiReader(strings.NewReader(p.body[:half]), halfway{p}, strings.NewReader(p.body[half:]))
}

// halfway is an empty reader, in which the caller stalls or leaves.
type halfway struct{ *probe }

func (h halfway) Read([]byte) (int, error) {
	if h.slowUpload {
		time.Sleep(soakStall)
	}
	if h.cutUpload {
		h.hangUp()
		return 0, io.ErrUnexpectedEOF
	}
	return 0, io.EOF
}

// A soakWriter can be hijacked, and may be slow to take an answer.
type soakWriter struct {
	*httptest.ResponseRecorder
	slow bool
}

func (w soakWriter) Write(p []byte) (int, error) {
	if w.slow {
		time.Sleep(soakStall)
	}
	return w.ResponseRecorder.Write(p)
}

func (w soakWriter) WriteString(text string) (int, error) { return w.Write([]byte(text)) }

func (soakWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, _ := net.Pipe()
	return conn, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn)), nil
}
