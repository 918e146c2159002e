package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachProfilePassesCheckAsPrinted(t *testing.T) {
	for _, name := range []string{"website", "api", "mcp", "forge"} {
		status, policy, stderr := call(t, "", "init", name)
		require.Equal(t, exitOK, status, stderr)
		status, stdout, stderr := call(t, "", "check", writeFile(t, "policy.yaml", policy))
		assert.Equal(t, exitOK, status, name)
		assert.Empty(t, stderr, name)
		assert.Contains(t, stdout, "Mode: shadow")
	}
}

func TestInitListsTheProfiles(t *testing.T) {
	for _, args := range [][]string{{"init"}, {"init", "blog"}, {"init", "parts"}} {
		status, stdout, stderr := call(t, "", args...)
		assert.Equal(t, exitWrongCall, status)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, "website, api, mcp, forge")
	}
}

func TestCheckPrintsThePolicyWithoutSecrets(t *testing.T) {
	t.Setenv("KEY", strings.Repeat("hush", 10))
	status, stdout, stderr := call(t, "", "check", writeFile(t, "policy.yaml", `mode: enforce
internal_tokens: [{env: KEY}]
visitor_secrets: [{env: KEY}]
accounts: {keys: [{id: ann, secret: {env: KEY}}]}
networks: {ranges: [{owner: other, url: "https://ranges.example/?token=hush"}]}
capacity: {in_flight: 32}
mcp_paths: ["/mcp\ec"]
routes:
  - {name: scan, match: [POST /scan], cost: 10, mode: shadow}
  - {name: beta, when: {header: {X-Key: hush}, query: {token: hush}}, unmetered: [T0]}
guards:
  - {name: staff, when: {header: {X-Key: hush}}, exempt: true}
  - {name: team, limits: [{name: team, quota: 100000, resets: month, by: org}]}
  - name: never
    when: {tier: internal}
    deny: true
`))
	require.Equal(t, exitOK, status, stderr)
	assert.Regexp(t, `^warning: .*policy.yaml:15: guards\[2\].when is never true`, stderr)
	assert.NotContains(t, stdout+stderr, "hush")
	assert.NotContains(t, stdout, "\x1b")
	assert.Regexp(t, `(?s)\n  beta: .*\n  scan: POST /scan.*\n  assets: .*\n  default: `, stdout)
	for _, want := range []string{
		"Mode: enforce", "accounts: by API key", "passes: on", "per caller 240/1m, 2,000/1h, 5,000/1d", "T0: unmetered",
		"the tier's limits; cost 10; mode shadow", "by org 100,000/calendar month", "32 requests at once; others wait up to 1s", "MCP: /mcp",
	} {
		assert.Contains(t, stdout, want)
	}
}

func TestCheckListsEveryFault(t *testing.T) {
	status, stdout, stderr := call(t, "", "check", writeFile(t, "policy.yaml", "mode: enforec\r\n\r\norgins: []\r\n"))
	assert.Equal(t, exitWrongCall, status)
	assert.Empty(t, stdout)
	assert.Regexp(t, `policy.yaml:1: mode .*\n.*policy.yaml:3: orgins`, stderr)

	status, _, stderr = call(t, "", "check", "absent.yaml")
	assert.Equal(t, exitWrongCall, status)
	assert.Contains(t, stderr, "absent.yaml")
}

func TestCheckIsShortForALongPolicy(t *testing.T) {
	var routes, keys strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&routes, "  - {name: r%d, match: [/r%d]}\n", i, i)
		fmt.Fprintf(&keys, "    - {id: a%d, secret: {sha256: \"%064x\"}}\n", i, i+1)
	}
	status, stdout, stderr := call(t, "", "check", writeFile(t, "policy.yaml", "mode: shadow\nroutes:\n"+routes.String()+"accounts:\n  keys:\n"+keys.String()))
	require.Equal(t, exitOK, status, stderr)
	assert.Less(t, strings.Count(stdout, "\n"), 200)
	assert.Contains(t, stdout, "and 1,955 more")
}

func TestVersion(t *testing.T) {
	status, stdout, stderr := call(t, "", "--version")
	assert.Equal(t, exitOK, status, stderr)
	assert.Regexp(t, `^botbudget \S+, revision .*\n$`, stdout)
	assert.Contains(t, stdout, runtime.Version())

	assert.Equal(t, "botbudget v1.2.3, revision abc with local changes, go1.26", describeBuild(&debug.BuildInfo{
		GoVersion: "go1.26", Main: debug.Module{Version: "v1.2.3"},
		Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}},
	}))
}
