// Package body lets the middleware look at a request's body before the handler does.
package body

import (
	"errors"
	"io"
	"net/http"

	"github.com/botbudget/botbudget/internal/bodypool"
)

// ErrTooLarge means that a body has more bytes than may be read.
var ErrTooLarge = errors.New("the request body is too large to inspect")

// Peek returns r's body if it has at most `most` bytes, and otherwise ErrTooLarge.
// If reading fails, it returns the bytes that arrived with the error, since a
// handler may act on those. The caller must not change the bytes.
//
// What is read is leased as it arrives, until the handler has read it. If there is
// no room for it, [bodypool.Lacks] holds for the error.
//
// r must be the middleware's own copy of the request, for Peek replaces r.Body.
// Whatever Peek returns, the handler reads the same bytes and the same error as
// without it, and a later Peek reuses what was read.
func Peek(r *http.Request, most int, leases *bodypool.Leases) ([]byte, error) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, nil
	}
	if r.ContentLength > int64(most) {
		return nil, ErrTooLarge
	}
	b := replayOf(r)
	if err := b.hold(most+1, r.ContentLength, leases); err != nil {
		return nil, err
	}
	switch {
	case len(b.held) > most:
		return nil, ErrTooLarge
	case b.end == io.EOF: //nolint:errorlint // only io.EOF itself is a clean end
		return b.held, nil
	}
	return b.held, b.end
}

// Start is Peek for a reader that can do with part of a body: as much as has arrived and
// there is room for, up to about `most` bytes.
func Start(r *http.Request, most int, leases *bodypool.Leases) (start []byte, whole bool) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, true
	}
	b := replayOf(r)
	_ = b.hold(most, r.ContentLength, leases)
	return b.held, b.end != nil
}

func replayOf(r *http.Request) *replay {
	b, ok := r.Body.(*replay)
	if !ok {
		b = &replay{source: r.Body}
		r.Body = b
	}
	return b
}

// firstRoom bounds the memory that a body gets before any of it has arrived.
const firstRoom = 512

// A replay yields the bytes that Peek took from a body, and then the rest.
type replay struct {
	held   []byte
	lease  *bodypool.Lease // nil while held is small
	source io.ReadCloser
	end    error // what ended source, which need not say so twice
}

// hold reads until size bytes are held or the body ends. declared is its ContentLength.
func (b *replay) hold(size int, declared int64, leases *bodypool.Leases) error {
	for len(b.held) < size && b.end == nil {
		if len(b.held) == cap(b.held) {
			room := min(max(firstRoom, 2*len(b.held)), size)
			if declared > 0 && int64(len(b.held)) <= declared {
				room = min(room, int(declared)+1) // one more, for the read that finds the end
			}
			if err := b.grow(room, leases); err != nil {
				return err
			}
		}
		var n int
		n, b.end = b.source.Read(b.held[len(b.held):min(cap(b.held), size)])
		b.held = b.held[:len(b.held)+n]
	}
	return nil
}

func (b *replay) grow(room int, leases *bodypool.Leases) error {
	if room > bodypool.Small && b.lease == nil {
		b.lease = leases.Open()
	}
	if err := b.lease.Grow(room); err != nil {
		return err
	}
	b.held = append(make([]byte, 0, room), b.held...)
	return nil
}

func (b *replay) Read(p []byte) (n int, err error) {
	if len(b.held) > 0 {
		n = copy(p, b.held)
		b.held = b.held[n:]
		if len(b.held) == 0 {
			b.held = nil
			b.lease.Release()
		}
		return n, nil
	}
	if b.end == nil {
		n, b.end = b.source.Read(p)
	}
	return n, b.end
}

func (b *replay) Close() error { return b.source.Close() }
