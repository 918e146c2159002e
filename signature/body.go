package signature

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/botbudget/botbudget/internal/bodypool"
)

var (
	errBodyTooLarge = errors.New("the body is larger than 1 MiB, so its Content-Digest was not checked")
	errBodyTooSlow  = errors.New("the body took more than 2 s to arrive, so its Content-Digest was not checked")
)

// chunkSize is the most that one read takes.
const chunkSize = bodypool.Small

// peekBody returns r's body, and leaves in r.Body a reader that yields all of
// it from the start, however the attempt ended.
func peekBody(ctx context.Context, r *http.Request) ([]byte, error) {
	if r.Body == nil || r.Body == http.NoBody {
		return nil, nil
	}
	if r.ContentLength > maxBodyBytes {
		return nil, errBodyTooLarge
	}
	b := &replayBody{source: r.Body, lease: bodypool.LeaseFrom(ctx)}
	r.Body = b
	deadline := time.NewTimer(bodyTimeout)
	defer deadline.Stop()
	scratch := make([]byte, chunkSize)
	for b.err == nil && len(b.buffered) <= maxBodyBytes {
		if err := b.makeRoom(); err != nil {
			return nil, fmt.Errorf("the Content-Digest was not checked: %w", err)
		}
		b.startRead(scratch[:min(chunkSize, cap(b.buffered)-len(b.buffered))])
		select {
		case c := <-b.pending:
			b.accept(c)
		case <-deadline.C:
			return nil, errBodyTooSlow
		case <-ctx.Done():
			return nil, fmt.Errorf("the request ended before its body: %w", ctx.Err())
		}
	}
	switch {
	case len(b.buffered) > maxBodyBytes:
		return nil, errBodyTooLarge
	case !errors.Is(b.err, io.EOF):
		return nil, fmt.Errorf("the body could not be read: %w", b.err)
	}
	return b.buffered, nil
}

// A replayBody yields what was read ahead, then the result of a read still in
// flight, then the rest of its source.
type replayBody struct {
	source io.ReadCloser
	lease  *bodypool.Lease // covers buffered; nil outside the middleware

	mu       sync.Mutex // net/http may drain a body while a handler reads it
	buffered []byte
	pending  chan chunk // not nil while a read is in flight
	err      error      // what the source returned after buffered
}

type chunk struct {
	data []byte
	err  error
}

// makeRoom grows buffered if it is full.
func (b *replayBody) makeRoom() error {
	if len(b.buffered) < cap(b.buffered) {
		return nil
	}
	room := min(max(2*cap(b.buffered), chunkSize), maxBodyBytes+1)
	if err := b.lease.Grow(room); err != nil {
		return err
	}
	b.buffered = append(make([]byte, 0, room), b.buffered...)
	return nil
}

// startRead reads once in the background, since a Read cannot be interrupted
// without spoiling the body. The goroutine ends with that Read, which the
// server ends at the latest when the request does.
func (b *replayBody) startRead(scratch []byte) {
	done := make(chan chunk, 1)
	b.pending = done
	go func() {
		defer func() {
			if p := recover(); p != nil {
				done <- chunk{err: fmt.Errorf("reading the body panicked: %v", p)}
			}
		}()
		n, err := b.source.Read(scratch)
		done <- chunk{scratch[:n], err}
	}()
}

func (b *replayBody) accept(c chunk) {
	b.buffered, b.err, b.pending = append(b.buffered, c.data...), c.err, nil
}

func (b *replayBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.buffered) == 0 && b.pending != nil {
		b.accept(<-b.pending)
	}
	if len(b.buffered) > 0 {
		n := copy(p, b.buffered)
		if b.buffered = b.buffered[n:]; len(b.buffered) == 0 {
			b.buffered = nil // a long request need not hold the buffer
			b.lease.Release()
		}
		return n, nil
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.source.Read(p)
}

func (b *replayBody) Close() error { return b.source.Close() }
