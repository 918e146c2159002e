package connlimit

import (
	"container/list"
	"errors"
	"net"
	"net/netip"
	"time"
)

// A closingConn reports that it has been closed, each time.
type closingConn struct {
	net.Conn
	closed func()
}

func (c *closingConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// CloseWrite passes on a half-close, which net/http and tunnels look for.
func (c *closingConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// A conn is a caller's connection. Its fields change under its Listener's lock.
type conn struct {
	closingConn
	// party is the zero Prefix for a connection that shares a count with no other.
	party netip.Prefix
	// idleSince is when it was accepted, or last finished its requests.
	idleSince time.Time
	// inAll and inParty are its places in two queues, and nil once it has left them.
	inAll, inParty *list.Element
}

// A queue holds connections in the order in which they can be spared: the idle ones,
// longest idle first, and then the busy ones, the latest request first.
type queue struct {
	order   list.List
	divider *list.Element // between the idle and the busy
}

func newQueue() *queue {
	q := new(queue)
	q.divider = q.order.PushBack(nil)
	return q
}

func (q *queue) len() int                  { return q.order.Len() - 1 }
func (q *queue) add(c *conn) *list.Element { return q.order.InsertBefore(c, q.divider) }

func (q *queue) move(place *list.Element, idle bool) {
	if idle {
		q.order.MoveBefore(place, q.divider)
	} else {
		q.order.MoveAfter(place, q.divider)
	}
}

// first needs a queue that is not empty.
func (q *queue) first() *conn {
	place := q.order.Front()
	if place == q.divider {
		place = place.Next()
	}
	c, _ := place.Value.(*conn)
	return c
}
