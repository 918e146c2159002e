package mcp_test

import (
	"bufio"
	"compress/gzip"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

func policyFile(t *testing.T, policy string) string {
	path := filepath.Join(t.TempDir(), "botbudget.yaml")
	require.NoError(t, os.WriteFile(path, []byte("mcp_paths: [/mcp]\ncrawlers: {disabled: true}\n"+policy), 0o600))
	return path
}

func listen(t *testing.T, h http.Handler) string {
	s := httptest.NewServer(h)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s.URL
}

// wrapped puts the middleware before a server, on a clock that stands still.
func wrapped(t *testing.T, policy string, h http.Handler, observe func(*http.Request, middleware.Decision)) string {
	cfg, err := configfile.Load(policyFile(t, policy))
	require.NoError(t, err)
	cfg.Logger, cfg.Now, cfg.Observe = slog.New(slog.DiscardHandler), new(testenv.Clock).Now, observe
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return listen(t, m.Handler(h)) + "/mcp"
}

func buildCommand(t *testing.T) string {
	command := filepath.Join(t.TempDir(), "botbudget")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", command, "./cmd/botbudget")
	build.Dir = "../.."
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return command
}

// proxied puts the command before a server that compresses its answers.
func proxied(t *testing.T, command, policy string, h http.Handler) string {
	var compressed atomic.Bool
	upstream := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			compressed.Store(true)
			w.Header().Set("Content-Encoding", "gzip")
			zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			defer zip.Close()
			w = gzipWriter{w, zip}
		}
		h.ServeHTTP(w, r)
	}))
	proxy := exec.CommandContext(t.Context(), command, "proxy", "--config", policyFile(t, policy), "--listen", "127.0.0.1:0", "--upstream", upstream, "--redis=", "--state=off")
	log, err := proxy.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, proxy.Start())
	t.Cleanup(func() {
		_ = proxy.Wait()
		assert.True(t, compressed.Load(), "no answer was compressed")
	})
	listening := regexp.MustCompile(`listening" addr=(\S+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); t.Log(lines.Text()) {
		if found := listening.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return "http://" + found[1] + "/mcp"
		}
	}
	require.FailNow(t, "the proxy did not start")
	return ""
}

type gzipWriter struct {
	http.ResponseWriter
	zip *gzip.Writer
}

func (w gzipWriter) WriteHeader(status int) {
	w.Header().Del("Content-Length")
	w.ResponseWriter.WriteHeader(status)
}

func (w gzipWriter) Write(p []byte) (int, error) { return w.zip.Write(p) }

func (w gzipWriter) Flush() {
	_ = w.zip.Flush()
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}
