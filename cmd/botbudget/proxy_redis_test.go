package main

import (
	"context"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
)

// TestMain keeps the tests away from the developer's own Redis.
func TestMain(m *testing.M) {
	os.Unsetenv("BOTBUDGET_REDIS")
	os.Unsetenv("BOTBUDGET_ADMIN_TOKEN")
	os.Unsetenv("STATE_DIRECTORY")
	states, err := os.MkdirTemp("", "botbudget-states")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(states)
	os.Setenv("XDG_STATE_HOME", states)
	m.Run()
}

func TestProxiesShareABudgetInRedis(t *testing.T) {
	const config = "mode: enforce\nstore_timeout: 20s\ntiers:\n  T2:\n    limits: [{name: hour, quota: 1, window: 1h}]\n"
	url := "redis://:hunter2@" + redistest.Start(t, "--requirepass", "hunter2").Addr
	byFlag := startProxy(t, config, "--redis", url)
	t.Setenv("BOTBUDGET_REDIS", url)
	byVariable := startProxy(t, config)
	flagOverVariable := startProxy(t, config, "--redis", url+"?prefix=other:")

	var statuses []int
	for _, proxy := range []string{byFlag, byVariable, flagOverVariable} {
		res, err := http.Get(proxy)
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		statuses = append(statuses, res.StatusCode)
	}
	assert.Equal(t, []int{http.StatusOK, http.StatusTooManyRequests, http.StatusOK}, statuses)
}

func TestProxyNeverPrintsTheRedisPassword(t *testing.T) {
	down := redistest.Start(t)
	down.Kill()
	args := []string{"proxy", "--config", writeFile(t, "c.yaml", "mode: shadow\n"), "--listen", "127.0.0.1:0", "--upstream", "http://" + down.Addr}
	for name, tc := range map[string]struct {
		url, flag, says string
		status          int
	}{
		"down":      {"redis://:hunter2@" + down.Addr, "--", "store=redis", exitOK},
		"help":      {"redis://:hunter2@" + down.Addr, "--help", "$BOTBUDGET_REDIS", exitOK},
		"malformed": {"redis://:hunter2/x@" + down.Addr, "--", "--redis or BOTBUDGET_REDIS", exitWrongCall},
	} {
		t.Setenv("BOTBUDGET_REDIS", tc.url)
		ctx, stop := context.WithCancel(t.Context())
		stop() // the proxy starts, and stops at once
		var log testenv.Log
		assert.Equal(t, tc.status, run(ctx, append(args, tc.flag), nil, &log, &log), name)
		assert.Contains(t, log.String(), tc.says, name)
		assert.NotContains(t, log.String(), "hunter2", name)
	}
}
