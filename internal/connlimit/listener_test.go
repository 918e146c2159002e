package connlimit

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/clientaddr"
)

const (
	bound        = 20
	trustedProxy = "10.0.0.1"
)

// A rig is a server on pipes, so that connections can come from any address and time can
// be stepped. Requests for /slow last until release is closed.
type rig struct {
	arrivals        chan net.Conn
	release, closed chan struct{}
}

func (g *rig) Addr() net.Addr { return new(net.TCPAddr) }
func (g *rig) Close() error   { close(g.closed); return nil }

func (g *rig) Accept() (net.Conn, error) {
	select {
	case c := <-g.arrivals:
		return c, nil
	case <-g.closed:
		return nil, net.ErrClosed
	}
}

type peerConn struct {
	net.Conn
	peer net.Addr
}

func (c peerConn) RemoteAddr() net.Addr { return c.peer }

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		g := &rig{make(chan net.Conn, 1000), make(chan struct{}), make(chan struct{})}
		proxies := clientaddr.New("")
		require.NoError(t, proxies.Trust(trustedProxy))
		server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				select {
				case <-g.release:
				case <-r.Context().Done():
				}
			}
		})}
		l := Listen(g, Config{
			Max: bound, Proxies: func() *clientaddr.Finder { return proxies }, Log: slog.New(slog.DiscardHandler),
		})
		l.Watch(server)
		go func() { _ = server.Serve(l) }()
		defer server.Close()
		test(t, g)
	})
}

// A client's channel gets its first answer's status, and is closed with its connection.
type client chan int

func (g *rig) dial(addr, text string) client {
	ours, theirs := net.Pipe()
	g.arrivals <- peerConn{theirs, net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(addr), 1))}
	c := make(client, 1)
	go func() { _, _ = io.WriteString(ours, text) }()
	go func() {
		defer close(c)
		if res, err := http.ReadResponse(bufio.NewReader(ours), nil); err == nil {
			_ = res.Body.Close()
			c <- res.StatusCode
		}
		_, _ = io.Copy(io.Discard, ours)
	}()
	synctest.Wait()
	return c
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

// isWaiting reports that the connection is open and has no answer.
func (c client) isWaiting() bool {
	select {
	case <-c:
		return false
	default:
		return true
	}
}

func TestOneAddressCannotCrowdOutTheRest(t *testing.T) {
	for name, text := range map[string]string{
		"silent": "", "trickling": "GET / HTTP/1.1\r\nX: ", "kept alive": get("/"), "busy": get("/slow"),
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, g *rig) {
				working, justOpened := g.dial("192.0.2.1", get("/slow")), g.dial("192.0.2.2", "")
				for i := range 5 * bound {
					g.dial(fmt.Sprintf("2001:db8:0:%x::1", i), text)
				}
				began := time.Now()
				assert.Equal(t, 200, <-g.dial("192.0.2.3", get("/")))
				assert.Zero(t, time.Since(began))
				assert.True(t, working.isWaiting())
				assert.True(t, justOpened.isWaiting())
			})
		})
	}
}

func TestTheLongestIdleGoesBeforeAnyThatIsBusy(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		var office []client
		for range bound - 2 {
			office = append(office, g.dial("192.0.2.1", get("/slow")))
		}
		older, newer := g.dial("192.0.2.2", "GET /"), g.dial("192.0.2.3", "")
		time.Sleep(grace)
		assert.Equal(t, 200, <-g.dial("192.0.2.4", get("/")))
		assert.False(t, older.isWaiting())
		assert.True(t, newer.isWaiting())
		close(g.release)
		for _, c := range office {
			assert.Equal(t, 200, <-c)
		}
	})
}

func TestATrustedProxyWaitsAndLosesNothing(t *testing.T) {
	withRig(t, func(t *testing.T, g *rig) {
		var all []client
		for range 3 * bound {
			all = append(all, g.dial(trustedProxy, get("/slow")))
		}
		time.Sleep(time.Minute)
		assert.Len(t, g.arrivals, 2*bound-1, "one waits in Accept")
		close(g.release)
		for _, c := range all {
			assert.Equal(t, 200, <-c)
		}
	})
}

func TestDialsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipe := func(context.Context, string, string) (net.Conn, error) {
			c, _ := net.Pipe()
			return c, nil
		}
		closeIdle := func() {}
		dial := Dialer(pipe, 1, func() { closeIdle() })
		first, err := dial(t.Context(), "", "")
		require.NoError(t, err)
		_, err = dial(t.Context(), "", "")
		require.ErrorIs(t, err, errNoRoom)

		closeIdle = func() { _ = first.Close() }
		_, err = dial(t.Context(), "", "")
		require.NoError(t, err)
		_, err = dial(t.Context(), "", "")
		require.ErrorIs(t, err, errNoRoom, "a second Close frees nothing")
	})
}
