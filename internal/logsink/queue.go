// Package logsink keeps logging from holding up or flooding a server.
package logsink

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

const (
	// queueLength is how many records may wait for the reader.
	queueLength = 8192
	// closeGrace is how long Close waits for them to be written.
	closeGrace = 2 * time.Second
)

// A Queue is a writer of records, one a Write, that never blocks or fails. It
// drops and counts those that it has no room for or cannot pass on. It is safe
// for concurrent use.
type Queue struct {
	records       chan []byte
	closing, done chan struct{}
	dropped       atomic.Uint64
	onDrop        func(error)
}

// NewQueue returns a Queue that writes to out until it is closed. onDrop, which
// must not block, is told why each dropped record was.
func NewQueue(out io.Writer, onDrop func(error)) *Queue {
	q := &Queue{records: make(chan []byte, queueLength), closing: make(chan struct{}), done: make(chan struct{}), onDrop: onDrop}
	go q.drain(out)
	return q
}

var errBehind = errors.New("the log's reader is not keeping up")

func (q *Queue) Write(record []byte) (int, error) {
	select {
	case q.records <- bytes.Clone(record):
	default:
		q.drop(errBehind)
	}
	return len(record), nil
}

// Dropped returns how many records have been lost.
func (q *Queue) Dropped() uint64 { return q.dropped.Load() }

// Close gives waiting records a short time to be written. Call it once.
func (q *Queue) Close() {
	close(q.closing)
	select {
	case <-q.done:
	case <-time.After(closeGrace):
		for range len(q.records) {
			q.drop(errBehind)
		}
	}
}

func (q *Queue) drop(why error) {
	q.dropped.Add(1)
	q.onDrop(why)
}

func (q *Queue) drain(out io.Writer) {
	defer close(q.done)
	torn := false // a full disk left half a line, which must not spoil the next
	for record, ok := q.next(); ok; record, ok = q.next() {
		if torn {
			record = append([]byte{'\n'}, record...)
		}
		n, err := out.Write(record)
		if n > 0 {
			torn = record[n-1] != '\n'
		}
		if err != nil {
			q.drop(err)
		}
	}
}

// next waits for a record, until the queue is closed and empty.
func (q *Queue) next() ([]byte, bool) {
	select {
	case record := <-q.records:
		return record, true
	case <-q.closing:
		if len(q.records) == 0 {
			return nil, false
		}
		return <-q.records, true
	}
}
