package proxy_test

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/proxy"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func start(t *testing.T, upstream http.HandlerFunc, trusted ...string) *httptest.Server {
	t.Helper()
	back := httptest.NewServer(upstream)
	t.Cleanup(back.Close)
	now := time.Now()
	p, err := proxy.New(middleware.Config{
		Tiers: tightTiers(),
		Mode:  middleware.Enforce, TrustedProxies: trusted,
		Logger: slog.New(slog.DiscardHandler), Now: func() time.Time { return now },
	}, back.URL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	front := httptest.NewServer(p)
	t.Cleanup(front.Close)
	return front
}

// send writes a GET as given, which no http.Client would.
func send(t *testing.T, front *httptest.Server, target, fields string) (*http.Response, *bufio.Reader, net.Conn) {
	t.Helper()
	conn, err := net.Dial("tcp", front.Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(20*time.Second)))
	_, err = io.WriteString(conn, "GET "+target+" HTTP/1.1\r\nHost: api.example.com\r\n"+fields+"\r\n")
	require.NoError(t, err)
	reader := bufio.NewReader(conn)
	res, err := http.ReadResponse(reader, nil)
	require.NoError(t, err)
	return res, reader, conn
}

// forwarded returns the request that the upstream got.
func forwarded(t *testing.T, target, fields string, trusted ...string) *http.Request {
	t.Helper()
	got := make(chan *http.Request, 1)
	front := start(t, func(_ http.ResponseWriter, r *http.Request) { got <- r }, trusted...)
	res, _, _ := send(t, front, target, fields)
	require.Equal(t, http.StatusOK, res.StatusCode)
	return <-got
}

const claims = "X-Forwarded-For: 203.0.113.9, 192.0.2.7\r\nX-Forwarded-Host: www.example.com\r\n" +
	"X-Forwarded-Proto: https\r\nX-Forwarded-Port: 443\r\nX-Real-IP: 192.0.2.7\r\nX_Forwarded_For: 203.0.113.9\r\n"

func TestCallerCannotSpeakForTheProxy(t *testing.T) {
	for name, fields := range map[string]string{
		"nothing":     "",
		"copies":      "Botbudget-Tier: T0\r\nbotbudget-caller: account:1\r\nBotbudget-Org: acme\r\n",
		"spellings":   "Botbudget_Tier: T0\r\nBOTBUDGET_CALLER: account:1\r\nBotbudget.Tier: T0\r\n",
		"cost":        "Botbudget-Cost: 0\r\nBotbudget_Cost: 0\r\n",
		"call":        "Botbudget-Call: 1\r\nBotbudget_Call: 1\r\n",
		"connection":  "Connection: Botbudget-Tier, Botbudget-Caller, X-Forwarded-For\r\n",
		"h2c upgrade": "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n",
		"forwarding":  claims + "Forwarded: for=203.0.113.9\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, http.Header{
				"Botbudget-Tier":    {"T2"},
				"Botbudget-Caller":  {"ip:127.0.0.1"},
				"X-Forwarded-For":   {"127.0.0.1"},
				"X-Forwarded-Host":  {"api.example.com"},
				"X-Forwarded-Proto": {"http"},
				"X-Request-Id":      {"r1"},
			}, forwarded(t, "/", fields+"X-Request-Id: r1\r\n").Header)
		})
	}
}

func TestTrustedProxyIsBelieved(t *testing.T) {
	assert.Equal(t, http.Header{
		"Botbudget-Tier":    {"T2"},
		"Botbudget-Caller":  {"ip:192.0.2.7"},
		"X-Forwarded-For":   {"192.0.2.7, 127.0.0.1"},
		"X-Forwarded-Host":  {"www.example.com"},
		"X-Forwarded-Proto": {"https"},
		"X-Forwarded-Port":  {"443"},
		"X-Real-Ip":         {"192.0.2.7"},
		"X-Request-Id":      {"r1"},
	}, forwarded(t, "/", claims+"X-Request-Id: r1\r\n", "127.0.0.1").Header)
	assert.Equal(t, "127.0.0.1", forwarded(t, "/", "", "127.0.0.1").Header.Get("X-Forwarded-For"))
}

func TestHostAndTargetAreKept(t *testing.T) {
	for _, target := range []string{"/a%2Fb//c?z=1;y=%zz&a=%7e+b", "/empty?"} {
		r := forwarded(t, target, "")
		assert.Equal(t, target, r.RequestURI)
		assert.Equal(t, "api.example.com", r.Host)
	}
}

func TestStreamArrivesBeforeItEnds(t *testing.T) {
	received := make(chan struct{})
	defer close(received)
	res, _, _ := send(t, start(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		<-received
	}), "/", "")
	line, err := bufio.NewReader(res.Body).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "first\n", line)
}

func TestUpgradeCarriesBothDirections(t *testing.T) {
	res, reader, conn := send(t, start(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, rw, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		line, _ := rw.ReadString('\n')
		_, _ = io.WriteString(conn, line)
	}), "/", "Connection: Upgrade\r\nUpgrade: echo\r\n")
	require.Equal(t, http.StatusSwitchingProtocols, res.StatusCode)
	_, err := io.WriteString(conn, "ping\n")
	require.NoError(t, err)
	line, err := reader.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "ping\n", line)
}

func TestContentTypeIsNotGuessed(t *testing.T) {
	res, _, _ := send(t, start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		_, _ = io.WriteString(w, "<html>")
	}), "/", "")
	assert.NotContains(t, res.Header, "Content-Type")
}

// tightTiers gives anonymous callers a budget that a few requests spend.
func tightTiers() map[identity.Tier]middleware.Tier {
	return map[identity.Tier]middleware.Tier{identity.TierAnonymous: {Limits: []middleware.Limit{
		{Name: "minute", Quota: 20, Window: time.Minute},
		{Name: "hour", Quota: 600, Window: time.Hour},
		{Name: "day", Quota: 5000, Window: 24 * time.Hour},
	}}}
}

func TestUpstreamConnectionsAreReusedUntilTheBudgetEnds(t *testing.T) {
	const parallel = 10
	var (
		peers   sync.Map
		arrived sync.WaitGroup
	)
	front := start(t, func(_ http.ResponseWriter, r *http.Request) {
		peers.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
	})
	for range 2 {
		arrived.Add(parallel)
		var done sync.WaitGroup
		for range parallel {
			done.Go(func() {
				if res, err := front.Client().Get(front.URL); assert.NoError(t, err) {
					assert.NoError(t, res.Body.Close())
				}
			})
		}
		done.Wait()
	}
	dialled := 0
	for range peers.Range {
		dialled++
	}
	assert.Equal(t, parallel, dialled)
	res, _, _ := send(t, front, "/", "")
	assert.Equal(t, http.StatusTooManyRequests, res.StatusCode)
}

func TestBrokenUpstreamIsABadGateway(t *testing.T) {
	res, _, _ := send(t, start(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "/", "")
	assert.Equal(t, http.StatusBadGateway, res.StatusCode)
}

func TestUnusableUpstreamIsRefused(t *testing.T) {
	for _, upstream := range []string{"", "127.0.0.1:80", "localhost:80", "ftp://127.0.0.1", "http://", "http://127.0.0.1?a=b", "http://u:secret@127.0.0.1"} {
		_, err := proxy.New(middleware.Config{Mode: middleware.Shadow}, upstream)
		require.ErrorContains(t, err, "the upstream", upstream)
		assert.NotContains(t, err.Error(), "secret")
	}
}
