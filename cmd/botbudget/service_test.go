//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/socket"
	"github.com/botbudget/botbudget/internal/testenv"
)

// A socketSite is a proxy and its upstream, with every file and socket in the
// working directory.
type socketSite struct {
	t    *testing.T
	log  testenv.Log
	stop func()
}

func newSocketSite(t *testing.T) *socketSite {
	t.Chdir(t.TempDir()) // a socket's path must be short
	s := &socketSite{t: t}
	s.save("policy.yaml", "mode: shadow\ntrusted_proxies: [unix, {file: cdn.txt}]\n")
	s.save("cdn.txt", "198.51.100.1\n")
	listener, err := net.Listen("unix", "app.sock")
	require.NoError(t, err)
	app := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Proto, " ", r.Header.Get("X-Forwarded-For"), " ", r.Header.Get("X-Request-Id"))
	})}
	app.Protocols.SetHTTP1(true)
	app.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = app.Serve(listener) }()
	t.Cleanup(func() { _ = app.Close() })
	return s
}

var socketFlags = []string{"proxy", "--config", "policy.yaml", "--upstream", "unix:app.sock"}

func (s *socketSite) start(flags ...string) {
	admin, err := filepath.Abs("a")
	require.NoError(s.t, err)
	args := append(append(socketFlags, "--listen", "unix:http.sock", "--admin", "unix://"+admin), flags...)
	ctx, cancel := context.WithCancel(context.Background())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		assert.Equal(s.t, exitOK, run(ctx, args, nil, io.Discard, &s.log))
	}()
	s.stop = func() { cancel(); <-exited }
	s.t.Cleanup(s.stop)
	s.await("listening", 1)
}

func (s *socketSite) save(name, text string) {
	require.NoError(s.t, os.WriteFile(name, []byte(text), 0o600))
}

func (s *socketSite) await(line string, times int) {
	require.Eventually(s.t, func() bool { return strings.Count(s.log.String(), line) >= times }, 10*time.Second, time.Millisecond, line)
}

func (s *socketSite) signal(sig syscall.Signal, line string) {
	before := strings.Count(s.log.String(), line)
	require.NoError(s.t, syscall.Kill(os.Getpid(), sig))
	s.await(line, before+1)
}

// get wants a 200. It speaks HTTP/2 if the fields have a Content-Type.
func (s *socketSite) get(path, target string, fields ...string) string {
	r, _ := http.NewRequest(http.MethodGet, "http://site.example"+target, nil)
	for i := 0; i < len(fields); i += 2 {
		r.Header.Set(fields[i], fields[i+1])
	}
	transport := &http.Transport{DialContext: socket.Dialer(new(net.Dialer), path), DisableKeepAlives: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(r.Header.Get("Content-Type") != "")
	transport.Protocols.SetHTTP1(r.Header.Get("Content-Type") == "")
	res, err := transport.RoundTrip(r)
	if !assert.NoError(s.t, err) {
		return ""
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	assert.Equal(s.t, http.StatusOK, res.StatusCode)
	return string(body)
}

func TestSockets(t *testing.T) {
	t.Setenv("BOTBUDGET_ADMIN_TOKEN", "0123456789abcdef")
	s := newSocketSite(t)
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: "http.sock"})
	require.NoError(t, err)
	stale.SetUnlinkOnClose(false)
	require.NoError(t, stale.Close())
	s.start()

	for path, want := range map[string]fs.FileMode{"http.sock": 0o660, "a": 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm())
	}
	fields := []string{"X-Forwarded-For", "203.0.113.7, 198.51.100.1", "X-Request-Id", "r1"}
	assert.Equal(t, "HTTP/1.1 203.0.113.7 r1", s.get("http.sock", "/", fields...))
	assert.Equal(t, "HTTP/2.0 203.0.113.7 r1", s.get("http.sock", "/", append(fields, "Content-Type", "application/grpc")...))
	status, out, _ := call(t, "", "caller", "show", "203.0.113.7", "--admin", "unix:a")
	assert.Equal(t, exitOK, status)
	assert.Contains(t, out, "ip:203.0.113.7")

	for flag, want := range map[string]string{
		"--listen=unix:http.sock":                   "another process listens",
		"--listen=unix:cdn.txt":                     "is not a socket",
		"--listen=unix:":                            "name the socket's file",
		"--listen=/http.sock":                       "unix:/http.sock",
		"--listen=unix:" + strings.Repeat("x", 200): "at most",
		"--socket-mode=999":                         "octal",
	} {
		status, _, stderr := call(t, "", append(socketFlags, flag)...)
		assert.NotEqual(t, exitOK, status)
		assert.Contains(t, stderr, want)
	}
	assert.FileExists(t, "cdn.txt")
	s.stop()
	assert.NoFileExists(t, "http.sock")
}

func TestAFailedReloadShowsUntilItIsMended(t *testing.T) {
	s := newSocketSite(t)
	s.start()
	shows := func(metric, health string) {
		assert.Eventually(t, func() bool {
			return strings.Contains(s.get("a", "/metrics"), "\nbotbudget_policy_reload_failed "+metric)
		}, 10*time.Second, time.Millisecond)
		assert.Contains(t, s.get("a", "/healthz"), `"status":"`+health+`","store":"file"`)
	}
	shows("0", "ok")
	s.save("cdn.txt", "<html>")
	s.signal(syscall.SIGHUP, "not reloaded")
	shows("1", "degraded")
	assert.Contains(t, s.get("a", "/"), "reload failed")
	s.save("cdn.txt", "198.51.100.2")
	s.signal(syscall.SIGHUP, "was reloaded")
	shows("0", "ok")
	assert.Contains(t, s.get("http.sock", "/", "X-Forwarded-For", "203.0.113.7, 198.51.100.2"), " 203.0.113.7 ")
}

func TestARedisNeverReachedIsNotHealthy(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	s := newSocketSite(t)
	s.start("--redis", "redis://"+closed.Addr().String())
	assert.Contains(t, s.get("a", "/healthz"), `"status":"degraded","store":"down"`)
	assert.Contains(t, s.get("a", "/metrics"), "\nbotbudget_store_degraded 1")
	assert.Contains(t, s.get("a", "/"), "store down")
}

func TestRotationLosesNothing(t *testing.T) {
	s := newSocketSite(t)
	s.start("--decision-log", "log")
	var ids []string
	for round, sig := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGHUP, syscall.SIGUSR1} {
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			for range 50 {
				ids = append(ids, strings.TrimPrefix(s.get("http.sock", "/"), "HTTP/1.1  "))
			}
		}()
		require.NoError(t, os.Rename("log", fmt.Sprint("log.", round)))
		s.signal(sig, "was reopened")
		<-sent
	}
	last := s.get("http.sock", "/", "X-Request-Id", "last")
	s.stop()
	var all, newest []byte
	for _, name := range []string{"log.0", "log.1", "log.2", "log"} {
		newest, _ = os.ReadFile(name)
		all = append(all, newest...)
	}
	assert.Contains(t, string(newest), `"request_id":"last"`, last)
	for _, id := range ids {
		require.Equal(t, 1, strings.Count(string(all), `"request_id":"`+id+`"`), id)
	}
}

func TestAFIFOIsWrittenOnceItHasAReader(t *testing.T) {
	s := newSocketSite(t)
	require.NoError(t, syscall.Mkfifo("log", 0o600))
	s.start("--decision-log", "log")
	s.get("http.sock", "/unread")
	s.await("has no reader", 1)
	assert.Contains(t, s.get("a", "/"), "Records dropped since start: 1.")

	reader, err := os.OpenFile("log", os.O_RDWR, 0)
	require.NoError(t, err)
	defer reader.Close()
	s.get("http.sock", "/read")
	line, err := bufio.NewReader(reader).ReadString('\n')
	require.NoError(t, err)
	assert.Contains(t, line, `"path":"/read"`)
}
