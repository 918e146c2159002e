package policyfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

var edit = Edit{Passes: true, Capacity: true, Guards: []middleware.Guard{
	{Name: "new", When: middleware.Condition{Header: map[string][]string{"User-Agent": {"*Some Bot*"}}}, Deny: true},
}}

func put(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestEveryLayoutIsKeptAndLoads(t *testing.T) {
	const old = "{name: old, when: {path: ['/a]']}, deny: true}"
	for _, text := range []string{
		"# top\nmode: shadow # why",
		"\ufeffmode: shadow\r\nguards: # mine\r\n    - " + old + "\r\n\r\n# next\r\nx_headers: true\r\n",
		"---\nguards:\n- name: old\n  deny: true\n  when:\n    path: [/a]\nmode: shadow\n...\n",
		"  mode: shadow\n  guards: []\n",
		"mode: shadow\nguards: [" + old + "] # it's ]\n",
		"mode: shadow\n\"guards\":\n  [\n    " + old + ", # one\n  ]\n",
		`{"mode": "shadow", "guards": [{"name": "old", "when": {"path": ["/a"]}, "deny": true}]}`,
		"{\n  \"mode\": \"shadow\"\n}\n",
	} {
		dir := t.TempDir()
		to := filepath.Join(dir, "new.yaml")
		_, err := edit.Write(put(t, dir, "old.yaml", text), to)
		require.NoError(t, err, text)
		cfg, err := configfile.Load(to)
		require.NoError(t, err)
		require.Len(t, cfg.Guards, 1+strings.Count(text, "old"), text)
		assert.Equal(t, edit.Guards[0].When.Header, cfg.Guards[len(cfg.Guards)-1].When.Header)
		assert.Len(t, cfg.VisitorSecrets, 1)
		assert.Equal(t, middleware.AutoInFlight, cfg.Capacity.InFlight)
		assert.Empty(t, cfg.Capacity.Mode, "it follows the policy")

		written, err := os.ReadFile(to)
		require.NoError(t, err)
		rest := string(written)
		for _, r := range strings.TrimPrefix(text, "\ufeff") {
			_, after, kept := strings.Cut(rest, string(r))
			require.True(t, kept, "text was only added: %s", written)
			rest = after
		}
	}
}

func TestNamedFilesAreFoundAndSpared(t *testing.T) {
	const secret = "0123456789abcdef0123"
	t.Setenv("TOKEN", secret+"4")
	dir := t.TempDir()
	token := put(t, dir, "my token", secret)
	from := put(t, dir, "old.yaml", "mode: shadow\ninternal_tokens: [{file: my token}, {env: TOKEN}]\n")
	for _, folder := range []string{dir, t.TempDir()} {
		to := filepath.Join(folder, "new.yaml")
		for range 2 {
			_, err := edit.Write(from, to)
			require.NoError(t, err)
			cfg, err := configfile.Load(to)
			require.NoError(t, err)
			assert.Equal(t, []string{secret, secret + "4"}, cfg.InternalTokens)
			assert.Equal(t, []string{middleware.AutoSecret}, cfg.VisitorSecrets)
		}
		written, err := os.ReadFile(to)
		require.NoError(t, err)
		assert.NotContains(t, string(written), secret)
	}
	_, err := edit.Write(from, token)
	require.ErrorContains(t, err, "the policy reads")
}
