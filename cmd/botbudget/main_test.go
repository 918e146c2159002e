package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func call(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, err strings.Builder
	status = run(t.Context(), args, strings.NewReader(stdin), &out, &err)
	return status, out.String(), err.String()
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestHelp(t *testing.T) {
	for _, args := range [][]string{{"--help"}, {"verify", "--help"}, {"proxy", "-h"}} {
		status, stdout, stderr := call(t, "", args...)
		assert.Equal(t, exitOK, status)
		assert.Contains(t, stdout, "Usage: botbudget")
		assert.Empty(t, stderr)
	}
}

func TestWrongCallNamesItsCause(t *testing.T) {
	keys := writeFile(t, "keys.json", `{"keys":[]}`)
	good, bad := writeFile(t, "good.yaml", "mode: shadow\n"), writeFile(t, "bad.yaml", "mode: shadow\ntypo: 1\n")
	for cause, tc := range map[string]struct {
		stdin string
		args  []string
	}{
		"expected one of":   {},
		"--nope":            {args: []string{"verify", "--nope"}},
		"--at":              {args: []string{"verify", "--at", "noon"}},
		"positive duration": {args: []string{"verify", "--max-lifetime", "0s"}},
		"URL=FILE":          {args: []string{"verify", "--keys", keys}},
		"https://":          {args: []string{"verify", "--keys", "agent.example=" + keys}},
		"twice":             {args: []string{"verify", "--keys", "https://a.example=" + keys, "--keys", "https://A.example/=" + keys}},
		"absent.json":       {args: []string{"verify", "--keys", "https://a.example=absent.json"}},
		"absent.http":       {args: []string{"verify", "absent.http"}},
		"empty":             {"\n", []string{"verify"}},
		"not a request":     {"Signature: x\n", []string{"verify"}},
		"no Host":           {"GET / HTTP/1.1\n", []string{"verify"}},
		"Host is unusable":  {"GET / HTTP/1.1\nHost: a/b\n", []string{"verify"}},
		"larger than 4 MiB": {strings.Repeat("x", maxInputBytes+1), []string{"verify"}},
		"--upstream":        {args: []string{"proxy", "--config", good, "--listen", "127.0.0.1:0"}},
		"host and port":     {args: []string{"proxy", "--config", good, "--listen", "8080", "--upstream", "http://127.0.0.1"}},
		"must be a URL":     {args: []string{"proxy", "--config", good, "--listen", "127.0.0.1:0", "--upstream", "3000"}},
		"typo":              {args: []string{"proxy", "--config", bad, "--listen", "127.0.0.1:0", "--upstream", "http://127.0.0.1"}},
	} {
		status, stdout, stderr := call(t, tc.stdin, tc.args...)
		assert.Equal(t, exitWrongCall, status, cause)
		assert.Empty(t, stdout, cause)
		assert.Contains(t, stderr, cause)
	}
}
