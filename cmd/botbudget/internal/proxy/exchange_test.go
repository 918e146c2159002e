package proxy_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/proxy"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

const (
	post     = "POST / HTTP/1.1\r\nHost: a\r\n"
	patience = 5 * time.Second
)

// A rig is a proxy between real sockets.
type rig struct {
	back, front *httptest.Server
	decisions   chan middleware.Decision
	log         testenv.Log
}

// A setup says what the upstream speaks: "http", "https" or "h2".
type setup struct {
	upstream string
	h2Caller bool
	idle     time.Duration
}

func (s setup) start(t *testing.T, upstream http.HandlerFunc) *rig {
	t.Helper()
	g := &rig{back: httptest.NewUnstartedServer(upstream), decisions: make(chan middleware.Decision, 100)}
	if g.back.EnableHTTP2 = s.upstream == "h2"; s.upstream == "http" {
		g.back.Start()
	} else {
		g.back.StartTLS()
	}
	t.Cleanup(g.back.Close)
	p, err := proxy.New(middleware.Config{
		Tiers: tightTiers(),
		Mode:  middleware.Enforce, Logger: slog.New(slog.NewTextHandler(&g.log, nil)),
		Routes:  []middleware.Route{{Name: "all", Match: []string{"/"}, Cost: estimate}},
		Observe: func(_ *http.Request, d middleware.Decision) { g.decisions <- d },
	}, g.back.URL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	if g.back.TLS != nil {
		p.Trust(g.back.Certificate())
	}
	if s.idle > 0 {
		p.SetIdle(s.idle)
	}
	g.front = httptest.NewUnstartedServer(p)
	g.front.Config.ReadTimeout, g.front.Config.WriteTimeout = s.idle, s.idle // the proxy must lift these
	if g.front.EnableHTTP2 = s.h2Caller; s.h2Caller {
		g.front.StartTLS()
	} else {
		g.front.Start()
	}
	t.Cleanup(g.front.Close)
	return g
}

func (g *rig) dial(t *testing.T, sent string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", g.front.Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, sent)
	require.NoError(t, err)
	return conn
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	all, err := io.ReadAll(r)
	require.NoError(t, err)
	return string(all)
}

func await[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return v
}

func drain(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }

func TestBodiesAndTrailersArriveBothWays(t *testing.T) {
	upload := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(upload)
	for _, s := range []setup{{upstream: "http"}, {upstream: "https"}, {upstream: "h2"}, {upstream: "http", h2Caller: true}, {upstream: "h2", h2Caller: true}} {
		t.Run(fmt.Sprint(s), func(t *testing.T) {
			g := s.start(t, func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).EnableFullDuplex()
				w.Header().Set("Trailer", "Sum")
				w.Header().Set("Sum", "pending")
				if r.ProtoMajor == 2 {
					w.Header().Set("Content-Length", fmt.Sprint(len(upload)))
				}
				_ = http.NewResponseController(w).Flush()
				_, _ = io.Copy(w, r.Body)
				w.Header().Set("Sum", r.Trailer.Get("Sum")+r.Trailer.Get("Botbudget-Tier"))
			})
			r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.front.URL, io.MultiReader(bytes.NewReader(upload)))
			require.NoError(t, err)
			r.Trailer = http.Header{"Sum": {"abc"}, "Botbudget-Tier": {"T0"}}
			res, err := g.front.Client().Do(r)
			require.NoError(t, err)
			defer res.Body.Close()
			assert.Zero(t, strings.Compare(string(upload), readAll(t, res.Body)))
			assert.Equal(t, http.Header{"Sum": {"abc"}}, res.Trailer)
		})
	}
}

func TestUploadOutlastsAWholeAnswer(t *testing.T) {
	for _, upstream := range []string{"http", "https"} {
		for _, answer := range []string{"Content-Length: 0\r\n\r\n", "Content-Length: 2\r\n\r\nok", "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"} {
			got := make(chan string, 1)
			g := setup{upstream: upstream}.start(t, func(w http.ResponseWriter, _ *http.Request) {
				conn, rw, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				_, _ = io.WriteString(conn, okLine+answer)
				rest, _ := rw.ReadString('!')
				got <- rest
			})
			conn := g.dial(t, post+"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
			_, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			time.Sleep(100 * time.Millisecond) // net/http gives an upload 50 ms
			_, _ = io.WriteString(conn, "1\r\nb\r\n0\r\nUnannounced: !\r\n\r\n")
			assert.Equal(t, "1\r\na\r\n1\r\nb\r\n0\r\nUnannounced: !", await(t, got), answer)
		}
	}
}

func TestRejectedUploadGetsItsAnswer(t *testing.T) {
	for range 20 {
		conn := setup{upstream: "http"}.start(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, rw, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = rw.Discard(1 << 20)
			_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
		}).dial(t, post+"Content-Length: 1000000000\r\n\r\n")
		go func() { _, _ = io.Copy(conn, rand.NewChaCha8([32]byte{})) }()
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		assert.Equal(t, "no", readAll(t, res.Body))
		require.NoError(t, conn.Close())
	}
}

func TestTargetKeepsItsEscapes(t *testing.T) {
	for _, upstream := range []string{"http", "h2"} {
		for sent, want := range map[string]string{
			"/a%2Fb/c|d": "", "/%7e/{é}^\"?q=|": "", "/a/../%2e/b;c": "", "//a%2fb": "",
			"//a%2Fb|": "//a%2Fb%7C", "/a%2F#b\\": "/a%2F%23b%5C", "http://a/b%2F|": "/b%2F|",
		} {
			got := make(chan string, 1)
			setup{upstream: upstream}.start(t, func(_ http.ResponseWriter, r *http.Request) { got <- r.RequestURI }).
				dial(t, "GET "+sent+" HTTP/1.1\r\nHost: a\r\n\r\n")
			if want == "" {
				want = sent
			}
			assert.Equal(t, want, await(t, got))
		}
	}
}

func TestInterimAnswersChangeNothing(t *testing.T) {
	g := setup{upstream: "http"}.start(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		body, _ := io.ReadAll(r.Body)
		w.Header()["Content-Type"] = nil
		_, _ = w.Write(body)
	})
	wire := readAll(t, g.dial(t, post+"Connection: close\r\nExpect: 100-continue\r\nContent-Length: 6\r\n\r\n<html>"))
	assert.Regexp(t, `(?s)^HTTP/1.1 103 .* 100 .* 200 .*<html>$`, wire)
	assert.NotContains(t, wire, "Content-Type")
	assert.Regexp(t, `^HTTP/1.0 200 `, readAll(t, g.dial(t, "GET / HTTP/1.0\r\n\r\n")))
}

func TestUpgradeKeepsEarlyBytesAndHalfClose(t *testing.T) {
	for _, upstream := range []string{"http", "h2"} {
		conn := setup{upstream: upstream}.start(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, rw, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			all, _ := io.ReadAll(rw)
			_, _ = conn.Write(all)
		}).dial(t, "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nearly")
		reader := bufio.NewReader(conn)
		_, err := http.ReadResponse(reader, nil)
		require.NoError(t, err)
		require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		assert.Equal(t, "early", readAll(t, reader))
	}
}

func TestStalledUploadIsClosed(t *testing.T) {
	const stalled = post + "Content-Length: 100\r\n\r\nsome"
	s := setup{upstream: "http", idle: 200 * time.Millisecond}
	g := s.start(t, drain)
	for _, status := range []string{"408", "408", "408", "408", "429"} {
		assert.Contains(t, readAll(t, g.dial(t, stalled)), "HTTP/1.1 "+status)
	}
	for _, status := range []int{200, 413} {
		g = s.start(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Connection", "close")
			w.WriteHeader(status)
		})
		assert.Contains(t, readAll(t, g.dial(t, stalled)), fmt.Sprint("HTTP/1.1 ", status))
	}
}

func TestSlowUploadAndSlowAnswerGoOn(t *testing.T) {
	const idle = 500 * time.Millisecond
	conn := setup{upstream: "http", idle: idle}.start(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		time.Sleep(idle * 3 / 2)
		_, _ = w.Write(body)
	}).dial(t, post+"Connection: close\r\nContent-Length: 15\r\n\r\n")
	for range 15 {
		time.Sleep(idle / 10)
		_, _ = io.WriteString(conn, "x")
	}
	assert.Regexp(t, `(?s)200 OK.*x{15}$`, readAll(t, conn))
}

func TestStalledReaderIsClosed(t *testing.T) {
	for fields, header := range map[string]string{
		"": okLine, "Connection: Upgrade\r\nUpgrade: a\r\n": "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: a\r\n",
	} {
		freed := make(chan struct{})
		setup{upstream: "http", idle: 200 * time.Millisecond}.start(t, func(w http.ResponseWriter, _ *http.Request) {
			defer close(freed)
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(header+"\r\n"), rand.NewChaCha8([32]byte{})))
		}).dial(t, "GET / HTTP/1.1\r\nHost: a\r\n"+fields+"\r\n")
		await(t, freed)
	}
}

func TestMissingAnswerIsBlamedAndCharged(t *testing.T) {
	const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	s := setup{upstream: "http"}
	ended := func(g *rig, status int, cost int64) {
		t.Helper()
		d := await(t, g.decisions)
		assert.Equal(t, status, d.Status)
		assert.Equal(t, cost, d.Cost)
	}

	g := s.start(t, drain)
	g.back.Close()
	for range 3 {
		g.dial(t, get)
		ended(g, 502, 1)
	}
	assert.Equal(t, 1, strings.Count(g.log.String(), "did not answer"))

	g = s.start(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	g.dial(t, get)
	ended(g, 502, estimate)

	g = s.start(t, drain)
	g.dial(t, post+"Transfer-Encoding: chunked\r\n\r\nzz\r\n")
	ended(g, 400, estimate)

	for _, sent := range []string{get, post + "Content-Length: 9\r\n\r\nsome"} {
		arrived := make(chan struct{})
		g = s.start(t, func(w http.ResponseWriter, r *http.Request) {
			close(arrived)
			drain(w, r)
			<-r.Context().Done()
		})
		conn := g.dial(t, sent)
		await(t, arrived)
		require.NoError(t, conn.Close())
		ended(g, 499, estimate)
	}
}
