// Package rpc_test calls RPC, event-stream and GraphQL servers with real clients,
// behind the middleware and behind the proxy command.
package rpc_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

const (
	ample = "{name: hour, quota: 100000, window: 1h}"
	// calls is the length of a loop, of which mostServed may reach the server.
	calls, mostServed = 300, 70
)

var command string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "botbudget")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	command = filepath.Join(dir, "botbudget")
	build := exec.Command("go", "build", "-o", command, "./cmd/botbudget")
	build.Dir = "../.."
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	m.Run()
}

// A front holds a server's callers to one limit, and returns the address to call.
type front func(t *testing.T, limit string, server http.Handler) string

func behindEach(t *testing.T, test func(*testing.T, front)) {
	t.Run("middleware", func(t *testing.T) { test(t, wrapped) })
	t.Run("proxy", func(t *testing.T) { test(t, proxied) })
}

func wrapped(t *testing.T, limit string, server http.Handler) string {
	cfg, err := configfile.Load(policy(t, limit))
	require.NoError(t, err)
	cfg.Logger = slog.New(slog.DiscardHandler)
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return listen(t, m.Handler(server))
}

func proxied(t *testing.T, limit string, server http.Handler) string {
	return runProxy(t, limit, "http://"+listen(t, server))
}

func runProxy(t *testing.T, limit, upstream string) string {
	proxy := exec.CommandContext(t.Context(), command, "proxy", "--config", policy(t, limit), "--listen", "127.0.0.1:0", "--upstream", upstream, "--redis=", "--state=off")
	log, err := proxy.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, proxy.Start())
	t.Cleanup(func() { _ = proxy.Wait() })
	listening := regexp.MustCompile(`listening" addr=(\S+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); t.Log(lines.Text()) {
		if found := listening.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return found[1]
		}
	}
	require.FailNow(t, "the proxy did not start")
	return ""
}

func policy(t *testing.T, limit string) string {
	path := filepath.Join(t.TempDir(), "botbudget.yaml")
	text := "mode: enforce\ncrawlers: {disabled: true}\ntiers:\n  T2: {limits: [" + limit + "]}\n"
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// listen serves HTTP/1.1 and cleartext HTTP/2. A bare grpc-go server gets the
// socket itself, as it does in production.
func listen(t *testing.T, h http.Handler) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	if server, ok := h.(*grpc.Server); ok {
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return listener.Addr().String()
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{Handler: h, Protocols: protocols}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}
