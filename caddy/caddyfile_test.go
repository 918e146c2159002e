package caddybudget_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFaultsInTheCaddyfile(t *testing.T) {
	s := newServer(t)
	s.write("a.yaml", quota(1))
	s.write("b.yaml", quota(1))
	block := func(policy, settings string) string { return "botbudget " + policy + " {\n" + settings + "\n}\n" }
	const redis = "redis redis://127.0.0.1:1"
	for _, tc := range [][2]string{
		{"botbudget", "name one policy file"},
		{"botbudget a.yaml b.yaml", "is no matcher"},
		{"botbudget missing.yaml", "reading the policy"},
		{block("a.yaml", "listen :80"), "no setting"},
		{block("a.yaml", "admin_host"), "takes one value"},
		{block("a.yaml", "state a\nstate b"), "given twice"},
		{block("a.yaml", "redis {env.UNSET}"), "env.UNSET"},
		{block("a.yaml", redis+"\nstate a"), "give one"},
		{block("a.yaml", "state a") + block("a.yaml", "state b"), "two blocks that differ"},
		{block("a.yaml", "state a") + block("b.yaml", "state a"), "its own state file"},
		{block("a.yaml", redis) + block("b.yaml", redis), "its own ?prefix="},
		{block("a.yaml", "admin $B") + block("b.yaml", "admin $B"), "its own admin address"},
	} {
		s.configure("http://$A {\n" + tc[0] + "\n}")
		assert.Contains(t, s.fails("validate"), tc[1])
	}
}

func TestAnAdminSocketIsBesideTheCaddyfile(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(1))
	s.write("sockets/empty", "")
	s.start("http://$A {\nbotbudget policy.yaml {\nadmin unix:sockets/admin.sock\n}\n}")
	assert.FileExists(t, s.dir+"/sockets/admin.sock")

	s.configure("http://$A {\nbotbudget policy.yaml {\nadmin unix/$DIR/other.sock\n}\n}")
	assert.Contains(t, s.fails("reload"), "write a socket as unix:"+s.dir+"/other.sock", "Caddy's own spelling")
}

func TestTheGuidesCaddyfilesAreValid(t *testing.T) {
	guide, err := os.ReadFile("../docs/caddy.md")
	require.NoError(t, err)
	snippets := regexp.MustCompile("(?s)```caddyfile\n(.*?)```").FindAllStringSubmatch(string(guide), -1)
	require.NotEmpty(t, snippets)
	s := newServer(t)
	s.write("botbudget.yaml", quota(1))
	s.env = append(s.env, "BOTBUDGET_REDIS=redis://127.0.0.1:1")
	for _, snippet := range snippets {
		s.configure(strings.ReplaceAll(snippet[1], "/var/log/caddy", "$DIR"))
		s.succeeds("validate")
	}
}
