package redisstore

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/redis/rueidis"
)

const (
	// lineInterval separates the pings of a line, and the attempts to open one.
	lineInterval = time.Second
	lineBuffer   = 4 << 10 // bytes
	// loneCalls is how many calls in a row must find no other in flight before the line
	// is used again. Under load the first of each wave would otherwise leave its batch.
	loneCalls = 4
)

// A line is a second connection to a single server, for a call that finds no other
// in flight. The caller's own goroutine writes and reads it: handing a call to the
// shared connection's goroutines and back takes longer than Redis does.
//
// Whoever takes it from Store.idleLine has it alone. It never dials again, so a
// caller waits for nothing but the reply.
type line struct {
	client rueidis.Client
	// open ends with drop, which closes the connection and so ends a call on it.
	open context.Context
	drop context.CancelFunc
}

// keepLine offers a working line until ctx ends. Without one, calls use the shared
// connection, which also reports why Redis cannot be reached.
func (s *Store) keepLine(ctx context.Context, opt rueidis.ClientOption) {
	for ctx.Err() == nil {
		l := dialLine(ctx, opt)
		if l.open.Err() == nil {
			s.idleLine.Store(l)
		}
		for ok := true; ok; ok = l.open.Err() == nil {
			select {
			case <-time.After(lineInterval):
			case <-ctx.Done():
			}
			if s.idleLine.CompareAndSwap(l, nil) {
				s.putBack(l, l.client.Do(context.Background(), l.client.B().Ping().Build()).Error() == nil)
			}
		}
		if l.client != nil {
			l.client.Close()
		}
	}
}

// dialLine returns a line, which is already dropped if it could not connect.
func dialLine(ctx context.Context, opt rueidis.ClientOption) *line {
	l := new(line)
	dial := opt.DialCtxFn
	l.open, l.drop = context.WithCancel(ctx)
	opt.ForceSingleClient = true
	opt.AlwaysPipelining = false
	opt.Dialer.KeepAlive = -1 // a ping by rueidis that met a call would start its goroutines for good
	opt.ReadBufferEachConn = lineBuffer
	opt.WriteBufferEachConn = lineBuffer
	opt.RingScaleEachConn = 1
	opt.DialCtxFn = func(_ context.Context, addr string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
		conn, err := dial(l.open, addr, dialer, config)
		if err == nil {
			context.AfterFunc(l.open, func() { _ = conn.Close() })
		}
		return conn, err
	}
	client, err := rueidis.NewClient(opt)
	if err != nil {
		l.drop()
		return l
	}
	l.client = client
	return l
}

func (s *Store) putBack(l *line, works bool) {
	if works && l.open.Err() == nil {
		s.idleLine.Store(l)
	} else {
		l.drop()
	}
}

// sendAlone sends p on the line, if that is idle and nothing is in flight, and
// reports whether it did. If ctx ends first, the line is dropped.
func (s *Store) sendAlone(ctx context.Context, shared rueidis.Client, p pendingCall) bool {
	if s.inFlight.Load() > 0 {
		s.untilLine.Store(loneCalls)
		return false
	}
	if s.untilLine.Load() > 0 {
		s.untilLine.Add(-1)
		return false
	}
	l := s.idleLine.Swap(nil)
	if l == nil {
		return false
	}
	s.inFlight.Add(1)
	inTime := context.AfterFunc(ctx, l.drop)
	err := s.send(l.client, batch{p})
	s.putBack(l, inTime() && err == nil)
	if err != nil {
		go s.leaveReplica(shared, err)
	}
	return true
}
