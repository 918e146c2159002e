package proxy

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/connlimit"
	"github.com/botbudget/botbudget/internal/socket"
)

const (
	// maxIdleConns is how many upstream connections are kept for reuse. The default
	// of two would have a busy proxy dial for most requests and run out of ports.
	maxIdleConns = 1024
	// connectTimeout bounds a dial, and then a TLS handshake.
	connectTimeout = 10 * time.Second
	// upstreamPatience is how long LLM SDKs wait.
	upstreamPatience = 10 * time.Minute
	// lastWriteGrace covers the flush that follows net/http's report that a
	// request is written.
	lastWriteGrace = time.Second
	// rejectionGrace lets the answer of an upstream that rejects an upload and hangs
	// up be read, before net/http hears of the failed write and reports that instead.
	rejectionGrace = 100 * time.Millisecond
)

// schemeH2C names an upstream that takes every request in cleartext HTTP/2.
const schemeH2C = "h2c"

// A transport reaches the upstream.
type transport struct {
	requests *http.Transport
	upgrades *http.Transport // HTTP/2 has none
	calls    *http.Transport // gRPC has only HTTP/2
	connect  func(ctx context.Context, network, addr string) (net.Conn, error)
	tls      *tls.Config
}

// newTransport connects to socketPath, or to the URL's host if that is empty.
func newTransport(upstream *url.URL, socketPath string) *transport {
	host, dialer := upstream.Hostname(), &net.Dialer{Timeout: connectTimeout}
	t := &transport{
		connect: dialer.DialContext,
		tls:     &tls.Config{ServerName: host, NextProtos: []string{"h2", "http/1.1"}},
	}
	if socketPath != "" {
		t.connect = socket.Dialer(dialer, socketPath)
	}
	t.connect = connlimit.Dialer(t.connect, connlimit.OfProcess().EachWay(), t.CloseIdleConnections)
	t.upgrades = newHTTPTransport()
	t.upgrades.DialContext, t.upgrades.TLSClientConfig = t.connect, &tls.Config{ServerName: host}
	t.requests = newHTTPTransport()
	t.requests.DialContext, t.requests.DialTLSContext, t.requests.ForceAttemptHTTP2 = t.dial, t.dialTLS, true
	if upstream.Scheme == schemeH2C {
		t.useOnlyHTTP2(t.requests)
	}
	t.calls = newHTTPTransport()
	t.calls.TLSClientConfig = &tls.Config{ServerName: host}
	t.calls.ResponseHeaderTimeout = 0 // a stream's header may wait for its first message
	t.useOnlyHTTP2(t.calls)
	return t
}

func (t *transport) useOnlyHTTP2(h *http.Transport) {
	h.DialContext, h.Protocols = t.connect, new(http.Protocols)
	h.Protocols.SetHTTP2(true)
	h.Protocols.SetUnencryptedHTTP2(true)
}

// newHTTPTransport leaves Proxy unset, so that HTTP_PROXY cannot divert the traffic.
func newHTTPTransport() *http.Transport {
	return &http.Transport{
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: upstreamPatience,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       90 * time.Second,
		MaxIdleConns:          maxIdleConns,
		MaxIdleConnsPerHost:   maxIdleConns,
		DisableCompression:    true, // the encoding is between caller and upstream
	}
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Upgrade") != "" {
		return t.upgrades.RoundTrip(r)
	}
	if isGRPC(r) {
		return t.calls.RoundTrip(r)
	}
	return t.requests.RoundTrip(r)
}

func (t *transport) CloseIdleConnections() {
	t.requests.CloseIdleConnections()
	t.upgrades.CloseIdleConnections()
	t.calls.CloseIdleConnections()
}

func (t *transport) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := t.connect(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &upstreamConn{Conn: conn}, nil
}

func (t *transport) dialTLS(ctx context.Context, network, addr string) (net.Conn, error) {
	plain, err := t.connect(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn := tls.Client(plain, t.tls)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, err
	}
	if conn.ConnectionState().NegotiatedProtocol == "h2" {
		return conn, nil
	}
	return &upstreamConn{Conn: conn}, nil
}

// An upstreamConn is an HTTP/1.1 connection that outlasts its upload. net/http
// closes one when the answer ends, though the upstream may still be reading.
type upstreamConn struct {
	net.Conn
	upload  atomic.Pointer[upload] // set once the answer to one has begun
	writing sync.Mutex
}

// An upload tells how the sending of a request's body ends.
type upload struct{ sent, abandoned <-chan struct{} }

func (c *upstreamConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.SetWriteDeadline(time.Now().Add(upstreamPatience))
	n, err := c.Conn.Write(p)
	if err != nil {
		time.Sleep(rejectionGrace)
	}
	return n, err
}

func (c *upstreamConn) Close() error {
	u := c.upload.Load()
	if u == nil {
		return c.Conn.Close()
	}
	go func() {
		select {
		case <-u.sent:
		case <-u.abandoned:
		}
		select {
		case <-u.sent:
			time.Sleep(lastWriteGrace)
			c.writing.Lock()
			defer c.writing.Unlock()
		default:
		}
		_ = c.Conn.Close()
	}()
	return nil
}
