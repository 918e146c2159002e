package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/operator"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/redistest"
)

const (
	adminToken = "token-for-the-admin-calls"
	annKey     = "key-of-the-account-ann"
	teamPolicy = `
mode: enforce
store_timeout: 20s
tiers: {account: {limits: [{name: day, quota: 100, window: 1d}]}}
guards: [{name: team, when: {tier: [account]}, limits: [{name: team, quota: 100000, window: 300d, by: org}]}]
accounts: {keys: [{id: ann, org: acme, quotas: {day: 3}, secret: {env: ANN_KEY}}]}
`
)

// A replica is the proxy command with an admin address.
type replica struct {
	url, admin string
	log        testenv.Log
	stop       func()
}

func startReplica(t *testing.T, flags ...string) *replica {
	t.Helper()
	t.Setenv("ANN_KEY", annKey)
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	args := append([]string{"proxy", "--config", writeFile(t, "p.yaml", teamPolicy), "--upstream", upstream.URL, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}, flags...)
	ctx, cancel := context.WithCancel(t.Context())
	r, exited := new(replica), make(chan int, 1)
	go func() { exited <- run(ctx, args, nil, io.Discard, &r.log) }()
	r.stop = sync.OnceFunc(func() { cancel(); assert.Equal(t, exitOK, <-exited, r.log.String()) })
	t.Cleanup(r.stop)
	require.Eventually(t, func() bool { return listening.MatchString(r.log.String()) }, 10*time.Second, time.Millisecond)
	r.url = "http://" + listening.FindStringSubmatch(r.log.String())[1]
	r.admin = regexp.MustCompile(`admin=(\S+)`).FindStringSubmatch(r.log.String())[1]
	return r
}

func statusOf(t *testing.T, method, url, bearer string) int {
	t.Helper()
	req, err := http.NewRequest(method, url, nil)
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+bearer)
	res, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	require.NoError(t, res.Body.Close())
	return res.StatusCode
}

func (r *replica) servesAnn(t *testing.T) bool {
	return statusOf(t, http.MethodGet, r.url, annKey) == http.StatusOK
}

func (r *replica) caller(t *testing.T, args ...string) string {
	t.Helper()
	status, stdout, stderr := call(t, "", append([]string{"caller", "--admin", r.admin}, args...)...)
	require.Equal(t, exitOK, status, stderr)
	return stdout
}

func TestCallerAcrossReplicas(t *testing.T) {
	t.Setenv(operator.TokenVariable, " "+adminToken+"\r\n")
	redis := redistest.Start(t).URL()
	a, b := startReplica(t, "--redis", redis), startReplica(t, "--redis", redis)
	for i := range 4 {
		require.Equal(t, i < 3, b.servesAnn(t))
	}
	shown := a.caller(t, "show", "ann")
	t.Log("\n" + shown)
	assert.Regexp(t, `(?s)account:ann\ntier +account\norg +acme\nblock +none\n.*STATE\nday +tier +0 of 3 +1d +\w+ +SPENT\n`, shown)
	assert.Regexp(t, `(?s)day +tier +3 of 3 .*guard team, by org +99997 of 100000`, a.caller(t, "reset", "account:ann"))
	// The other replica remembers its refusal for up to a second.
	assert.Eventually(t, func() bool { return b.servesAnn(t) }, 5*time.Second, 50*time.Millisecond)

	assert.Contains(t, a.caller(t, "block", "--for", "7d", "ann"), "BLOCKED by an operator for another 7d")
	assert.False(t, a.servesAnn(t))
	blocked := func(r *replica) bool {
		status, stdout, stderr := call(t, "", "caller", "show", "ann", "--json", "--admin", "http://"+r.admin+"/")
		var report operator.Report
		assert.Equal(t, exitOK, status, stderr)
		assert.NoError(t, json.Unmarshal([]byte(stdout), &report))
		return report.BlockedSeconds > 0
	}
	require.Eventually(t, func() bool { return blocked(b) }, 2*time.Second, 20*time.Millisecond)
	assert.False(t, b.servesAnn(t))
	b.stop()
	b = startReplica(t, "--redis", redis)
	assert.False(t, b.servesAnn(t), "after a restart")
	b.caller(t, "unblock", "ann")
	require.Eventually(t, func() bool { return !blocked(a) }, 2*time.Second, 20*time.Millisecond)
	assert.True(t, a.servesAnn(t))

	a.caller(t, "block", "org:acme", "--for=1s")
	assert.False(t, a.servesAnn(t))
	require.Eventually(t, func() bool { return !blocked(a) }, 5*time.Second, 20*time.Millisecond)
	assert.True(t, a.servesAnn(t))

	a.stop()
	assert.Regexp(t, `action=block caller=account:ann peer=127.0.0.1:\d+ for=7d`, a.log.String())
	assert.NotContains(t, a.log.String(), adminToken)
}

func TestAdminCallsChangeNothingUnlessProper(t *testing.T) {
	t.Setenv(operator.TokenVariable, adminToken)
	r := startReplica(t)
	block := "http://" + r.admin + "/caller/block?name=ann&for=1h"
	assert.Equal(t, http.StatusMethodNotAllowed, statusOf(t, http.MethodGet, block, adminToken))
	assert.Equal(t, http.StatusBadRequest, statusOf(t, http.MethodPost, block+"x", adminToken))
	assert.Equal(t, http.StatusBadRequest, statusOf(t, http.MethodPost, block+"&name=bob", adminToken))
	for _, token := range []string{"", adminToken[1:], adminToken + "x"} {
		assert.Equal(t, http.StatusUnauthorized, statusOf(t, http.MethodPost, block, token))
	}
	statusOf(t, http.MethodPost, strings.Replace(block, "http://"+r.admin, r.url, 1), adminToken) // the upstream's to answer
	assert.True(t, r.servesAnn(t))
	r.stop()
	assert.Equal(t, 1, r.log.Count("code=wrong-token"), "paced")
	assert.Equal(t, 4, r.log.Count("action=block caller=ann peer=")+r.log.Count("action=block caller=account:ann peer="))
	assert.NotContains(t, r.log.String(), adminToken[1:])
}

func TestCallerNamesEachFailure(t *testing.T) {
	off := startReplica(t)
	assert.Equal(t, http.StatusNotFound, statusOf(t, http.MethodGet, "http://"+off.admin+"/caller/show?name=ann", ""))
	t.Setenv(operator.TokenVariable, adminToken)
	redis := redistest.Start(t)
	on, storeless, gone := startReplica(t), startReplica(t, "--redis", redis.URL()), startReplica(t)
	redis.Kill()
	gone.stop()
	redirect := httptest.NewServer(http.RedirectHandler("http://"+on.admin+"/caller/block?name=ann&for=1h", http.StatusTemporaryRedirect))
	defer redirect.Close()

	for _, tc := range []struct {
		token, admin, args, says string
		status                   int
	}{
		{" ", on.admin, "show ann", "set BOTBUDGET_ADMIN_TOKEN", exitWrongCall},
		{adminToken + "\nx", on.admin, "show ann", "one line", exitWrongCall},
		{adminToken + "x", on.admin, "show ann", "token was refused", exitFailed},
		{adminToken, off.admin, "show ann", "calls are off", exitFailed},
		{adminToken, gone.admin, "show ann", "cannot reach", exitFailed},
		{adminToken, on.url, "show ann", "not as an admin call does", exitFailed},
		{adminToken, redirect.URL, "block ann --for 1h", "redirect", exitFailed},
		{adminToken, storeless.admin, "block ann --for 1h", "store failed", exitFailed},
		{adminToken, on.admin, "show anne", "no such caller", exitWrongCall},
		{adminToken, on.admin, "block ann", "needs --for", exitWrongCall},
		{adminToken, on.admin, "block ann --for 90", "such as 90m", exitWrongCall},
		{adminToken, on.admin, "block ann --for 367d", "1s to 366d", exitWrongCall},
		{adminToken, on.admin, "reset ann --for 1h", "block only", exitWrongCall},
		{adminToken, on.admin, "ban ann", "must be one of", exitWrongCall},
		{adminToken, "http://:" + adminToken + "@" + on.admin, "show ann", "no user name", exitWrongCall},
	} {
		t.Setenv(operator.TokenVariable, tc.token)
		status, stdout, stderr := call(t, "", append([]string{"caller", "--admin", tc.admin}, strings.Fields(tc.args)...)...)
		assert.Equal(t, tc.status, status, tc.says)
		assert.Empty(t, stdout, tc.says)
		assert.Contains(t, stderr, tc.says)
		assert.NotContains(t, stderr, adminToken)
	}
	assert.True(t, on.servesAnn(t))
}
