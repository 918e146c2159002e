package connlimit

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/clientaddr"
)

const (
	// grace is how long a connection must be idle before it counts as unused. A request
	// may be on its way until then.
	grace = time.Second
	// fewConns is how many connections an address keeps however full the server is. A
	// browser opens six.
	fewConns = 8
)

// Config configures [Listen].
type Config struct {
	// Max is how many connections are served at once.
	Max int
	// Proxies returns whom the policy in force trusts. Nil means nobody.
	Proxies func() *clientaddr.Finder
	// Log is told of each connection that finds no room, so it should be paced.
	Log *slog.Logger
}

// A Listener bounds the connections of one http.Server. To make room it closes:
//
//  1. the connection that has gone longest without a whole request header, if that is
//     longer than the grace;
//  2. or else one of the address that has most, if that is more than a few and it is no
//     trusted proxy. An idle one goes before a busy one.
//
// Failing both, the new connection waits, and the others end after their next answer.
type Listener struct {
	net.Listener
	cfg     Config
	waiting atomic.Bool
	changed chan struct{} // a connection, or the Listener, was closed

	mu      sync.Mutex
	closed  bool
	all     *queue
	parties map[netip.Prefix]*queue
	crowds  map[netip.Prefix]*queue // the parties with more than fewConns
}

// Listen wraps inner. Give the server to [Listener.Watch] before it serves.
func Listen(inner net.Listener, cfg Config) *Listener {
	cfg.Max = max(cfg.Max, 1)
	if cfg.Proxies == nil {
		cfg.Proxies = func() *clientaddr.Finder { return clientaddr.New("") }
	}
	return &Listener{
		Listener: inner, cfg: cfg, changed: make(chan struct{}, 1),
		all: newQueue(), parties: map[netip.Prefix]*queue{}, crowds: map[netip.Prefix]*queue{},
	}
}

// Watch sets the server's ConnState, and wraps its Handler.
func (l *Listener) Watch(server *http.Server) {
	next := server.Handler
	server.ConnState = l.setState
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.waiting.Load() && r.Header["Upgrade"] == nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

// Accept returns the next connection, once there is room for it. It is for one goroutine.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		inner, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{party: l.partyOf(inner)}
		c.closingConn = closingConn{inner, func() { l.remove(c) }}
		if l.add(c) <= l.cfg.Max {
			return c, nil
		}
		l.cfg.Log.Warn("botbudget: connections are at their bound, so the idle ones and those of the busiest address "+
			"are closed; raise the limit on open files for more", "addr", l.Addr().String(), "bound", l.cfg.Max)
		if l.makeRoom(c) {
			return c, nil
		}
	}
}

// Close also ends an Accept that waits for room.
func (l *Listener) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.wake()
	return l.Listener.Close()
}

func (l *Listener) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// partyOf counts an IPv6 site as one address. A trusted proxy, or a peer on a Unix socket,
// stands for many callers.
func (l *Listener) partyOf(c net.Conn) netip.Prefix {
	peer, trusted := l.cfg.Proxies().Client(&http.Request{RemoteAddr: c.RemoteAddr().String()})
	if trusted {
		return netip.Prefix{}
	}
	if site, ok := clientaddr.Site(peer); ok {
		return site
	}
	return clientaddr.Metered(peer)
}

// makeRoom reports whether the newcomer stays.
func (l *Listener) makeRoom(newcomer *conn) bool {
	defer l.waiting.Store(false)
	for {
		victim, full := l.choose(newcomer)
		switch {
		case !full:
			return true
		case victim != nil:
			_ = victim.Close()
			return victim != newcomer
		}
		l.waiting.Store(true)
		select {
		case <-l.changed:
		case <-time.After(grace / 10):
		}
	}
}

// choose returns the connection to close, if there is no room and one can be spared.
func (l *Listener) choose(newcomer *conn) (victim *conn, full bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return newcomer, true
	}
	if l.all.len() <= l.cfg.Max {
		return nil, false
	}
	l.mark(newcomer, true) // its time starts when it is served
	oldest := l.all.first()
	if time.Since(oldest.idleSince) >= grace {
		return oldest, true
	}
	var largest *queue
	for _, crowd := range l.crowds {
		if largest == nil || crowd.len() > largest.len() {
			largest = crowd
		}
	}
	if largest == nil {
		return nil, true
	}
	return largest.first(), true
}

// add returns how many connections there are with c.
func (l *Listener) add(c *conn) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.idleSince, c.inAll = time.Now(), l.all.add(c)
	if c.party.IsValid() {
		party := l.parties[c.party]
		if party == nil {
			party = newQueue()
			l.parties[c.party] = party
		}
		c.inParty = party.add(c)
		if party.len() > fewConns {
			l.crowds[c.party] = party
		}
	}
	return l.all.len()
}

func (l *Listener) remove(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.inAll == nil {
		return
	}
	l.all.order.Remove(c.inAll)
	if c.inParty != nil {
		party := l.parties[c.party]
		party.order.Remove(c.inParty)
		if party.len() <= fewConns {
			delete(l.crowds, c.party)
		}
		if party.len() == 0 {
			delete(l.parties, c.party)
		}
	}
	c.inAll, c.inParty = nil, nil
	l.wake()
}

// setState relies on net/http, which calls a connection active only once a request's
// whole header has come. An upgraded connection stays busy.
func (l *Listener) setState(served net.Conn, state http.ConnState) {
	if secured, ok := served.(*tls.Conn); ok {
		served = secured.NetConn()
	}
	c, ours := served.(*conn)
	if !ours || state != http.StateActive && state != http.StateIdle {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mark(c, state == http.StateIdle)
}

func (l *Listener) mark(c *conn, idle bool) {
	if c.inAll == nil {
		return
	}
	if idle {
		c.idleSince = time.Now()
	}
	l.all.move(c.inAll, idle)
	if c.inParty != nil {
		l.parties[c.party].move(c.inParty, idle)
	}
}
