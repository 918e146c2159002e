//go:build unix

package main

import (
	"context"
	"encoding/base64"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/forwardauth"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

func TestAnIdleReplicaSeesRedisGoAndComeBack(t *testing.T) {
	redis := redistest.Start(t)
	s := newSocketSite(t)
	s.start("--redis", redis.URL())
	becomes := func(store string) {
		require.Eventually(t, func() bool {
			return strings.Contains(s.get("a", "/healthz"), `"store":"`+store+`"`)
		}, 30*time.Second, 10*time.Millisecond, store)
	}
	becomes("up")
	redis.Kill()
	becomes("down")
	assert.Contains(t, s.get("a", "/"), "store down")
	s.get("http.sock", "/")
	redis.Restart()
	becomes("up")
}

func TestHealthAndThePageNameTrustedProxies(t *testing.T) {
	s := newSocketSite(t)
	s.save("policy.yaml", "mode: shadow\n")
	s.start()
	s.get("http.sock", "/", "X-Forwarded-For", "192.0.2.1")
	s.get("http.sock", "/", "X-Forwarded-For", "192.0.2.2")
	assert.Regexp(t, `"degraded".*"trusted_proxies_lacks":"unix"`, s.get("a", "/healthz"))
	assert.Contains(t, s.get("a", "/"), "not in trusted_proxies")
	assert.Contains(t, s.get("a", "/metrics"), "\nbotbudget_untrusted_proxy 1")

	s.save("policy.yaml", "mode: shadow\ntrusted_proxies: [unix]\n")
	s.signal(syscall.SIGHUP, "was reloaded")
	assert.Contains(t, s.get("a", "/healthz"), `"status":"ok"`)
}

func TestAStrangerWhoPassesForAProxyFailsNoProbe(t *testing.T) {
	s := newSocketSite(t)
	s.save("policy.yaml", "mode: shadow\ntrusted_proxies: [unix]\n")
	s.start()
	s.get("http.sock", "/", "X-Forwarded-For", "192.0.2.1, 203.0.113.1")
	s.get("http.sock", "/", "X-Forwarded-For", "192.0.2.2, 203.0.113.1")
	assert.Regexp(t, `"status":"ok".*"trusted_proxies_lacks":"203.0.113.1"`, s.get("a", "/healthz"))
}

func TestBlocksAreListedWithOrWithoutAName(t *testing.T) {
	t.Setenv("BOTBUDGET_ADMIN_TOKEN", "0123456789abcdef")
	t.Setenv("KEY", "0123456789abcdef0123456789abcdef")
	redis := redistest.Start(t)
	s := newSocketSite(t)
	s.save("policy.yaml", "mode: shadow\naccounts: {keys: [{id: ann, secret: {env: KEY}}]}\n")
	s.start("--redis", redis.URL())
	caller := func(args ...string) string {
		status, out, stderr := call(t, "", append([]string{"caller", "--admin", "unix:a"}, args...)...)
		require.Equal(t, exitOK, status, stderr)
		return out
	}
	assert.Contains(t, caller("list"), "nobody")
	assert.NotContains(t, caller("block", "ann", "--for", "2h"), "BLOCKED", "in shadow mode")
	caller("block", "192.0.2.1", "--for", "1h")
	id := limiter.BlockIDOf("ip:192.0.2.1")
	redis.Must("DEL", "botbudget:blocked:v1:"+base64.RawURLEncoding.EncodeToString(id[:]))
	assert.Regexp(t, `account:ann +\dh.*\n\(name not known, hash [0-9a-f]{32}\)`, caller("list"))
	assert.Regexp(t, `(?s)botbudget caller unblock account:ann --admin .*name not known`, s.get("a", "/"))

	s.save("policy.yaml", "mode: shadow\n")
	s.signal(syscall.SIGHUP, "was reloaded")
	caller("unblock", "account:ann")
	caller("unblock", "192.0.2.1")
	assert.JSONEq(t, `{"blocks":[]}`, caller("list", "--json"))
}

func TestASignalDuringStartUpReloadsAfterwards(t *testing.T) {
	s := newSocketSite(t)
	flags := ServiceFlags{Config: "policy.yaml", Listen: "unix:http.sock", SocketMode: 0o600}
	ctx, cancel := context.WithCancel(t.Context())
	exited := make(chan error)
	go func() {
		exited <- flags.run(ctx, streams{out: io.Discard, err: &s.log}, enforcement{
			start: func(cfg middleware.Config) (enforcer, error) {
				assert.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
				assert.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
				return forwardauth.New(cfg)
			},
		})
	}()
	s.await("was reloaded", 1)
	cancel()
	assert.NoError(t, <-exited)
}

func TestUnderTheUnitACrashIsNotABadPolicy(t *testing.T) {
	if os.Getenv("CRASH") != "" {
		panic("a crash")
	}
	unit, err := os.ReadFile("../../deploy/systemd/botbudget.service")
	require.NoError(t, err)
	require.Contains(t, string(unit), "\nRestartPreventExitStatus=2\n")
	child := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -c 0; exec "$0" -test.run "$1"`, os.Args[0], t.Name())
	child.Env = []string{"CRASH=1"}
	for _, line := range regexp.MustCompile(`(?m)^Environment=(.*)`).FindAllStringSubmatch(string(unit), -1) {
		child.Env = append(child.Env, strings.Fields(line[1])...)
	}
	assert.ErrorContains(t, child.Run(), "signal: abort")
}
