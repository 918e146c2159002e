package fetch

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
)

// serve starts a TLS server, and returns a client that may reach it and a count
// of its connections.
func serve(t *testing.T, h http.HandlerFunc) (*httptest.Server, Client, *atomic.Int32) {
	var conns atomic.Int32
	srv := httptest.NewUnstartedServer(h)
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	srv.Config.ConnState = func(_ net.Conn, s http.ConnState) {
		if s == http.StateNew {
			conns.Add(1)
		}
	}
	srv.StartTLS()
	t.Cleanup(srv.Close)
	roots := x509.NewCertPool()
	roots.AddCert(srv.Certificate())
	return srv, Client{InsecureAllowPrivate: true, RootCAs: roots, DNS: loopbackDNS(t), Timeout: 10 * time.Second}, &conns
}

// loopbackDNS resolves every name to 127.0.0.1.
func loopbackDNS(t *testing.T) *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		buf := make([]byte, 1500)
		for {
			n, from, err := conn.ReadFrom(buf)
			var m dnsmessage.Message
			if err != nil || m.Unpack(buf[:n]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			answer, _ := m.Pack()
			_, _ = conn.WriteTo(answer, from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", conn.LocalAddr().String())
	}}
}

func TestCheckAddress(t *testing.T) {
	for _, host := range []string{
		"127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.100.100.200", "169.254.169.254",
		"168.63.129.16", "224.0.0.1", "255.255.255.255", "[::]", "[::1]", "[fe80::1%eth0]", "[fd00:ec2::254]",
		"[::ffff:10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]", "[2002:a00:1::%eth0]", "[2001::1]", "name.test",
	} {
		assert.ErrorIs(t, checkAddress(host+":443"), ErrNotPublic, host)
	}
	for _, address := range []string{"93.184.216.34:443", "93.184.216.34:8443", "[2606:2800:220:1::1]:443"} {
		assert.NoError(t, checkAddress(address))
	}
}

func TestGuardStopsTheDial(t *testing.T) {
	srv, open, conns := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	guarded := open
	guarded.InsecureAllowPrivate = false
	urls := []string{srv.URL, strings.Replace(srv.URL, "127.0.0.1", "example.com", 1)}
	for _, url := range urls {
		_, err := guarded.Get(t.Context(), Request{URL: url})
		assert.ErrorIs(t, err, ErrNotPublic, url)
	}
	assert.Zero(t, conns.Load())
	assert.Nil(t, guarded.transport(t.Context()).Proxy, "a proxy would dial on our behalf, unchecked")

	for _, url := range urls {
		resp, err := open.Get(t.Context(), Request{URL: url})
		require.NoError(t, err)
		assert.Equal(t, "ok", string(resp.Body))
	}
}

func TestOnlyPlainHTTPSURLs(t *testing.T) {
	srv, c, conns := serve(t, http.NotFound)
	host := srv.Listener.Addr().String()
	for _, url := range []string{"http://" + host, "https://user:pw@" + host, "https:///path", ""} {
		_, err := c.Get(t.Context(), Request{URL: url})
		assert.ErrorContains(t, err, "must be https", url)
	}
	assert.Zero(t, conns.Load())
}

func TestUntrustedCertificate(t *testing.T) {
	srv, c, _ := serve(t, http.NotFound)
	c.RootCAs = x509.NewCertPool()
	_, err := c.Get(t.Context(), Request{URL: srv.URL})
	assert.ErrorAs(t, err, new(*tls.CertificateVerificationError))
}

func TestRedirectIsNotFollowed(t *testing.T) {
	srv, c, conns := serve(t, http.RedirectHandler("/elsewhere", http.StatusMovedPermanently).ServeHTTP)
	_, err := c.Get(t.Context(), Request{URL: srv.URL})
	assert.EqualError(t, err, `status 301: the redirect to "/elsewhere" is not followed`)
	assert.EqualValues(t, 1, conns.Load())
}

func TestNotModifiedNeedsAConditionalRequest(t *testing.T) {
	srv, c, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotModified) })
	_, err := c.Get(t.Context(), Request{URL: srv.URL})
	assert.EqualError(t, err, "status 304")
	resp, err := c.Get(t.Context(), Request{URL: srv.URL, ETag: `"a"`})
	require.NoError(t, err)
	assert.True(t, resp.NotModified)
}

func TestSizeLimits(t *testing.T) {
	srv, c, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, out := make([]byte, defaultMaxBytes), io.Writer(w)
		if r.URL.Query().Has("gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			zw := gzip.NewWriter(w)
			defer zw.Close()
			out = zw
		}
		switch r.URL.Path {
		case "/header":
			w.Header().Set("Padding", strings.Repeat("a", maxHeaderBytes))
		case "/over":
			body = append(body, 0)
		case "/bomb":
			body = make([]byte, 8<<20)
		}
		_, _ = out.Write(body)
	})
	for _, path := range []string{"/exact", "/exact?gzip"} {
		resp, err := c.Get(t.Context(), Request{URL: srv.URL + path})
		require.NoError(t, err, path)
		assert.Len(t, resp.Body, defaultMaxBytes, path)
	}
	for _, path := range []string{"/over", "/over?gzip", "/bomb?gzip"} {
		_, err := c.Get(t.Context(), Request{URL: srv.URL + path})
		assert.ErrorIs(t, err, ErrTooLarge, path)
	}
	_, err := c.Get(t.Context(), Request{URL: srv.URL + "/header"})
	assert.ErrorContains(t, err, "headers exceeded")
}

func TestTimeoutCoversTheBody(t *testing.T) {
	srv, c, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	})
	c.Timeout = 200 * time.Millisecond
	_, err := c.Get(t.Context(), Request{URL: srv.URL})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestTimeoutClosesAStalledHandshake(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	c := Client{InsecureAllowPrivate: true, Timeout: 200 * time.Millisecond}
	_, err = c.Get(t.Context(), Request{URL: "https://" + ln.Addr().String()})
	require.ErrorIs(t, err, context.DeadlineExceeded)

	deadline := time.Now().Add(5 * time.Second)
	require.NoError(t, ln.(*net.TCPListener).SetDeadline(deadline))
	conn, err := ln.Accept()
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(deadline))
	_, err = io.ReadAll(conn)
	assert.NoError(t, err, "the client must have hung up")
}
