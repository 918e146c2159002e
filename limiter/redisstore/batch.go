package redisstore

import (
	"context"
	"fmt"
	"runtime"

	"github.com/redis/rueidis"
)

// maxBatch bounds how long one run of the script keeps Redis from other clients.
const maxBatch = 32

// A batch is the calls that share one run of the script, and so the cost of
// starting it, reading the clock and fetching keys. Each is decided by itself.
type batch []pendingCall

type pendingCall struct {
	call
	answers chan<- answer
}

// start sends c once, and delivers its answer to a channel that has room for it.
//
// A batch has its own goroutine and no deadline but the connection's. rueidis
// ignores a context while it waits for a dial or a full queue, and a handshake
// that is slower than every caller's deadline must still be able to finish.
func (s *Store) start(client rueidis.Client, c call, answers chan<- answer) {
	if s.inFlight.Add(1) > maxInFlight {
		s.inFlight.Add(-1)
		answers <- answer{err: errBacklog}
		return
	}
	p := pendingCall{c, answers}
	if s.keysApart(client) {
		go func() { s.leaveReplica(client, s.send(client, batch{p})) }()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filling == nil || len(*s.filling) == maxBatch {
		s.filling = new(make(batch, 0, min(s.inFlight.Load(), maxBatch)))
		go s.gather(client, s.filling)
	}
	*s.filling = append(*s.filling, p)
}

// gather sends b with the calls that join it meanwhile. It waits for no timer and
// no reply: if the store is busy, it only lets goroutines that are ready run first.
func (s *Store) gather(client rueidis.Client, b *batch) {
	if s.inFlight.Load() > 1 {
		runtime.Gosched()
	}
	s.mu.Lock()
	if s.filling == b {
		s.filling = nil
	}
	s.mu.Unlock()
	s.leaveReplica(client, s.send(client, *b))
}

// send runs the script and answers each call. It returns the client's error.
func (s *Store) send(client rueidis.Client, b batch) error {
	keys := make([]string, 0, len(b))
	args := make([]string, len(b))
	for i, p := range b {
		keys = append(keys, p.keys...)
		args[i] = rueidis.BinaryString(p.arg)
	}
	result := s.script.Exec(context.Background(), client, keys, args)
	s.inFlight.Add(-int64(len(b)))
	replies, err := result.ToArray()
	switch {
	case len(keys) > 1 && crossedSlots(result.Error()):
		s.hiddenSlots.Store(true)
		err = errCrossedSlots
	case result.Error() != nil:
		err = fmt.Errorf("redisstore: %w", err)
	case len(replies) != len(b):
		err = errBadReply
	}
	for i, p := range b {
		a := answer{indexes: p.indexes, err: err}
		if err == nil {
			a.states, a.err = p.decode(replies[i])
		}
		p.answers <- a
	}
	return result.Error()
}
