package middleware_test

import (
	"bufio"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-chi/chi/v5"
	chimiddleware "github.com/go-chi/chi/v5/middleware"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

func TestFlushReachesTheClientAtOnce(t *testing.T) {
	for name, flush := range map[string]func(http.ResponseWriter){
		"type assertion":     func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
		"ResponseController": func(w http.ResponseWriter) { assert.NoError(t, http.NewResponseController(w).Flush()) },
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, perMinute(2), nil)
			router := chi.NewRouter()
			router.Use(g.m.Handler, chimiddleware.Compress(5))
			router.Get("/", func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(w, "data: 1\n")
				flush(w)
				<-r.Context().Done()
			})
			server := httptest.NewServer(router)
			defer server.Close()
			resp, err := server.Client().Get(server.URL)
			require.NoError(t, err)
			defer resp.Body.Close()
			line, err := bufio.NewReader(resp.Body).ReadString('\n')
			require.NoError(t, err)
			assert.Equal(t, "data: 1\n", line)
			assert.NotEmpty(t, resp.Header.Get("RateLimit"))
		})
	}
}

func TestNothingFollowsAHijack(t *testing.T) {
	const upgrade = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: echo\r\nConnection: Upgrade\r\n\r\n"
	hijacked := make(chan net.Conn, 1)
	g := newRig(t, perMinute(2), func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		assert.NoError(t, err)
		_, _ = io.WriteString(conn, upgrade)
		hijacked <- conn
	})
	var serverLog testenv.Log
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.handler.ServeHTTP(w, r)
		_ = (<-hijacked).Close()
	}))
	server.Config.ErrorLog = log.New(&serverLog, "", 0)
	server.Start()
	defer server.Close()

	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: x\r\nUpgrade: echo\r\nConnection: Upgrade\r\n\r\n")
	require.NoError(t, err)
	got, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, upgrade, string(got))
	assert.Empty(t, serverLog.String())
	assert.Equal(t, 101, g.last().Status)
}

func TestWhichResponsesCarryRateLimit(t *testing.T) {
	for _, tc := range []struct {
		status       int
		cacheControl string
		want         bool
	}{
		{200, "", true}, {404, "", true}, {500, "no-store", true}, {200, "private, max-age=60", true}, {200, "no-cache", true},
		{302, "", false}, {200, "public", false}, {200, "s-maxage=60", false}, {200, "Max-Age=60", false},
	} {
		g := newRig(t, perMinute(2), func(w http.ResponseWriter, _ *http.Request) {
			if tc.cacheControl != "" {
				w.Header().Set("Cache-Control", tc.cacheControl)
			}
			w.WriteHeader(tc.status)
		})
		got := g.get("/", client)
		assert.Equal(t, tc.want, got.Header().Get("RateLimit") != "", "%+v", tc)
		assert.Equal(t, tc.status, got.Status)
	}
}

func TestEarlyHintsAreNotTheStatus(t *testing.T) {
	g := newRig(t, perMinute(2), func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusCreated)
		_, _ = io.Copy(w, io.LimitReader(strings.NewReader("body"), 4))
	})
	server := httptest.NewServer(g.handler)
	resp, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	server.Close()
	assert.Equal(t, "body", string(body))
	assert.Len(t, resp.Header.Values("RateLimit"), 1)
	assert.Equal(t, 201, g.last().Status)
}

func TestPanicIsObservedAndPassedOn(t *testing.T) {
	g := newRig(t, perMinute(2), func(http.ResponseWriter, *http.Request) { panic("boom") })
	assert.PanicsWithValue(t, "boom", func() { g.get("/", client) })
	assert.Equal(t, 500, g.last().Status)
	assert.Equal(t, middleware.OutcomeAllowed, g.last().Outcome)
}

func TestFailedCopyLeavesTheStatusOpen(t *testing.T) {
	g := newRig(t, perMinute(2), func(w http.ResponseWriter, _ *http.Request) {
		if _, err := io.Copy(w, iotest.ErrReader(io.ErrUnexpectedEOF)); err != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	assert.Equal(t, 502, g.get("/", client).Status)
}

func TestUploadsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	files := func() int {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		return len(entries)
	}
	g := newRig(t, perMinute(2), func(_ http.ResponseWriter, r *http.Request) {
		require.NoError(t, r.ParseMultipartForm(0))
		require.Equal(t, 1, files())
	})
	r := request("POST", "/", client, "Content-Type", "multipart/form-data; boundary=b")
	r.Body = io.NopCloser(strings.NewReader("--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\ndata\r\n--b--\r\n"))
	g.do(r)
	assert.Zero(t, files())
}
