//go:build unix

package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
)

func fetchText(t *testing.T, url string) (int, string) {
	t.Helper()
	resp, err := http.Get(url)
	if !assert.NoError(t, err) {
		return 0, ""
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	assert.NoError(t, err)
	return resp.StatusCode, string(body)
}

func TestProxyReloadsReportsAndStops(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-release
		}
	}))
	defer upstream.Close()
	policy := func(quota string) string {
		return "mode: enforce\ntiers: {T2: {limits: [{name: day, quota: " + quota + ", window: 1d}]}}\n"
	}
	config, decisions := writeFile(t, "botbudget.yaml", policy("1")), filepath.Join(t.TempDir(), "decisions.log")

	var log testenv.Log
	exited := make(chan int, 1)
	go func() {
		exited <- run(t.Context(), []string{"proxy", "--config", config, "--upstream", upstream.URL,
			"--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--decision-log", decisions}, nil, io.Discard, &log)
	}()
	logged := func(pattern string) string {
		re := regexp.MustCompile(pattern)
		require.Eventually(t, func() bool { return re.MatchString(log.String()) }, 10*time.Second, time.Millisecond, pattern)
		match := re.FindStringSubmatch(log.String())
		return match[len(match)-1]
	}
	addr, admin := logged(`listening" addr=(\S+)`), "http://"+logged(`admin=(\S+)`)
	status := func(path string) int {
		code, _ := fetchText(t, "http://"+addr+path)
		return code
	}
	reload := func(text, outcome string) {
		require.NoError(t, os.WriteFile(config, []byte(text), 0o600))
		require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
		logged(outcome)
	}

	assert.Equal(t, 200, status("/"))
	reload(policy("many"), `old one stays in force.*botbudget.yaml:2`)
	assert.Equal(t, 429, status("/"))
	reload(policy("2"), "was reloaded")

	slow := make(chan int)
	go func() { slow <- status("/slow") }()
	<-arrived
	assert.Equal(t, 429, status("/"), "what was spent stays spent")

	refusals := regexp.MustCompile(`(?m)^botbudget_decisions_total\{.*outcome="refused".*tier="T2".*\} 2$`)
	assert.Eventually(t, func() bool {
		_, metrics := fetchText(t, admin+"/metrics")
		return refusals.MatchString(metrics)
	}, 10*time.Second, 10*time.Millisecond)
	_, page := fetchText(t, admin+"/")
	assert.Contains(t, page, "ip:127.0.0.1")

	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err != nil || conn.Close() != nil
	}, 10*time.Second, time.Millisecond)
	close(release)
	assert.Equal(t, 200, <-slow, "a request in flight finishes")
	assert.Equal(t, exitOK, <-exited)

	lines, err := os.ReadFile(decisions)
	require.NoError(t, err)
	assert.Equal(t, 4, strings.Count(string(lines), `"trust_tier":"T2"`))
}
