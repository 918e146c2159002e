package caddybudget_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
)

const patience, poll = 30 * time.Second, 10 * time.Millisecond

// binary is a Caddy with the module in it, under the race detector if the tests are.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "caddy")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "caddy")
	info, _ := debug.ReadBuildInfo()
	raced := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", fmt.Sprint("-race=", raced), "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./internal/testcaddy")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// A server is one Caddy process with a folder of its own. In what it is given, $A and $B stand for
// free addresses, $ADMIN for another, and $DIR for the folder.
type server struct {
	t   *testing.T
	dir string
	// a, b and admin are those addresses.
	a, b, admin string
	// options are added to the Caddyfile's global ones.
	options string
	env     []string
	log     testenv.Log
	process *exec.Cmd
}

func newServer(t *testing.T) *server {
	t.Helper()
	dir, err := os.MkdirTemp("", "site") // short enough for a socket
	require.NoError(t, err)
	s := &server{t: t, dir: dir, a: freeAddr(t), b: freeAddr(t), admin: freeAddr(t)}
	s.env = []string{"HOME=" + dir, "XDG_DATA_HOME=" + dir + "/data", "GORACE=atexit_sleep_ms=0", "BOTBUDGET_ADMIN_TOKEN=token"}
	t.Cleanup(func() {
		s.stop()
		assert.NotRegexp(t, "DATA RACE|panic", s.log.String())
		if t.Failed() {
			t.Log(s.log.String())
		}
		assert.NoError(t, os.RemoveAll(dir))
	})
	return s
}

var handedOut sync.Map

func freeAddr(t *testing.T) string {
	t.Helper()
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.NoError(t, listener.Close())
		if _, taken := handedOut.LoadOrStore(listener.Addr().String(), true); !taken {
			return listener.Addr().String()
		}
	}
}

func (s *server) write(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	text = strings.NewReplacer("$ADMIN", s.admin, "$A", s.a, "$B", s.b, "$DIR", s.dir).Replace(text)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
}

func (s *server) configure(sites string) {
	s.t.Helper()
	s.write("Caddyfile", "{\nadmin unix/$DIR/caddy.sock\nauto_https off\ndefault_bind 127.0.0.1\n"+s.options+"\n}\n"+sites+"\n")
}

// command runs in another folder than the Caddyfile's.
func (s *server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, append(args, "--config", filepath.Join(s.dir, "Caddyfile"))...)
	cmd.Dir, cmd.Env = "/", s.env
	return cmd
}

func (s *server) start(sites string) {
	s.t.Helper()
	s.configure(sites)
	const ready, failed = "serving initial configuration", "loading initial config"
	before := s.log.Count(ready)
	s.process = s.command("run")
	s.process.Stdout, s.process.Stderr = &s.log, &s.log
	require.NoError(s.t, s.process.Start())
	require.Eventually(s.t, func() bool { return s.log.Count(ready)+s.log.Count(failed) > before }, patience, poll)
	require.Zero(s.t, s.log.Count(failed))
}

func (s *server) stop() {
	if s.process == nil {
		return
	}
	stuck := time.AfterFunc(patience, func() { _ = s.process.Process.Kill() })
	defer stuck.Stop()
	_ = s.process.Process.Signal(syscall.SIGTERM)
	assert.NoError(s.t, s.process.Wait())
	s.process = nil
}

func (s *server) succeeds(args ...string) {
	s.t.Helper()
	out, err := s.command(args...).CombinedOutput()
	require.NoError(s.t, err, "%s", out)
}

// fails returns what the command printed.
func (s *server) fails(args ...string) string {
	s.t.Helper()
	out, err := s.command(args...).CombinedOutput()
	require.Error(s.t, err, "%s", out)
	return string(out)
}

// line waits for the nth line of a file, and returns it as JSON.
func (s *server) line(name string, n int) (record map[string]any) {
	s.t.Helper()
	var lines []string
	require.Eventually(s.t, func() bool {
		text, _ := os.ReadFile(filepath.Join(s.dir, name))
		lines = strings.Split(string(text), "\n")
		return len(lines) > n
	}, patience, poll, "line %d of %s", n, name)
	require.NoError(s.t, json.Unmarshal([]byte(lines[n-1]), &record))
	return record
}

var client = &http.Client{
	Timeout:       patience,
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type answer struct {
	*http.Response
	text string
}

// get takes a host and path, and then names and values of header fields.
func get(t *testing.T, target string, fields ...string) answer {
	t.Helper()
	return send(t, http.MethodGet, target, "", fields...)
}

func send(t *testing.T, method, target, body string, fields ...string) answer {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+target, strings.NewReader(body))
	require.NoError(t, err)
	for pair := range slices.Chunk(fields, 2) {
		r.Header[pair[0]] = append(r.Header[pair[0]], pair[1])
	}
	res, err := client.Do(r)
	require.NoError(t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	require.NoError(t, err)
	return answer{res, string(text)}
}

// statuses sends n requests.
func statuses(t *testing.T, n int, target string) (all []int) {
	t.Helper()
	for range n {
		all = append(all, get(t, target).StatusCode)
	}
	return all
}

// origin starts an upstream, and returns the directive that leads to it.
func origin(t *testing.T, handler http.HandlerFunc) string {
	upstream := httptest.NewServer(handler)
	t.Cleanup(func() {
		upstream.CloseClientConnections()
		upstream.Close()
	})
	return "reverse_proxy " + upstream.Listener.Addr().String() + "\n"
}

// An echo is a request as the upstream got it.
type echo struct {
	Target, Body string
	Header       http.Header
}

func echoes(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_ = json.NewEncoder(w).Encode(echo{Target: r.RequestURI, Body: string(body), Header: r.Header})
}

func (a answer) echo(t *testing.T) (e echo) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(a.text), &e), a.text)
	return e
}

// quota is a policy that gives an anonymous caller n requests a day.
func quota(n int) string {
	return fmt.Sprintf("mode: enforce\ntiers:\n  T2: {limits: [{name: calls, quota: %d, window: 24h}]}\n", n)
}

// logged is the directive, with a decision log and an admin address.
const logged = "botbudget policy.yaml {\ndecision_log decisions\nadmin $ADMIN\n}\n"
