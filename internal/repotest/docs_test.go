package repotest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/configfile"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func readmeSnippets(t *testing.T, language string) []string {
	t.Helper()
	var snippets []string
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, root+"/README.md"), -1) {
		snippets = append(snippets, m[1])
	}
	require.NotEmpty(t, snippets)
	return snippets
}

// Each Go snippet is a whole program. An overlay lets it be compiled within the
// module without being written there.
func TestReadmeProgramsCompile(t *testing.T) {
	dir, err := filepath.Abs(root)
	require.NoError(t, err)
	for i, program := range readmeSnippets(t, "go") {
		tmp := t.TempDir()
		source, overlay := filepath.Join(tmp, "main.go"), filepath.Join(tmp, "overlay.json")
		virtual := filepath.Join(dir, fmt.Sprint("readme", i), "main.go")
		replace, err := json.Marshal(map[string]map[string]string{"Replace": {virtual: source}})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(source, []byte(program), 0o600))
		require.NoError(t, os.WriteFile(overlay, replace, 0o600))
		goCommand(t, "build", "-overlay", overlay, "-o", filepath.Join(tmp, "program"), virtual)
	}
}

func TestReadmePoliciesLoad(t *testing.T) {
	for _, policy := range readmeSnippets(t, "yaml") {
		path := filepath.Join(t.TempDir(), "botbudget.yaml")
		require.NoError(t, os.WriteFile(path, []byte(policy), 0o600))
		_, err := configfile.Load(path)
		assert.NoError(t, err)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(root + "/docs/*.md")
	require.NoError(t, err)
	readme := read(t, root+"/README.md")
	for _, page := range pages {
		assert.Contains(t, readme, "(docs/"+filepath.Base(page)+")", "the README lists every page")
	}
	code := regexp.MustCompile("(?s)```.*?```")
	link, heading, unslugged := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.+)$`), regexp.MustCompile(`[^a-z0-9 _-]`)
	for _, page := range append(pages, root+"/README.md", root+"/CONTRIBUTING.md") {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); !assert.NoError(t, err, page) || m[2] == "" {
				continue
			}
			var anchors []string
			for _, h := range heading.FindAllStringSubmatch(read(t, target), -1) {
				anchors = append(anchors, strings.ReplaceAll(unslugged.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, m[2], page)
		}
	}
}
