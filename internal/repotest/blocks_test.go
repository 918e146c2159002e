package repotest

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The labels of the blocks that are checked.
const (
	goLabel     = "go"
	policyLabel = "yaml"
)

// uncheckedLabels are the only others that a block may have. YAML that is not a
// policy names the program that reads it.
var uncheckedLabels = []string{
	"yaml kubernetes", "yaml prometheus", "yaml traefik",
	"caddyfile", "console", "dockerfile", "html", "http", "ini", "json", "nginx", "promql", "sh", "text",
}

// A block is a fenced code block of a page.
type block struct {
	page  string
	line  int    // where text starts
	label string // what follows the opening fence
	text  string
}

func (b block) String() string { return fmt.Sprintf("%s:%d", b.page, b.line) }

// A fence may be indented, as in a list, or quoted.
var fence = regexp.MustCompile("^([ \t>]*)(```+|~~~+)(.*)\n?$")

func parseBlocks(page, markdown string) ([]block, error) {
	var blocks []block
	var open *block
	var indent, marker string
	for i, line := range slices.Collect(strings.Lines(markdown)) {
		m := fence.FindStringSubmatch(line)
		switch {
		case open == nil && m != nil:
			indent, marker = m[1], m[2]
			open = &block{page: page, line: i + 2, label: strings.TrimSpace(m[3])}
		case open != nil && m != nil && m[2] == marker:
			blocks = append(blocks, *open)
			open = nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent)
		}
	}
	if open != nil {
		return nil, fmt.Errorf("%s: the block is not closed", open)
	}
	for _, b := range blocks {
		if b.label != goLabel && b.label != policyLabel && !slices.Contains(uncheckedLabels, b.label) {
			return nil, fmt.Errorf("%s: the block's label is %q: use %q, %q for a policy, or one of %q",
				b, b.label, goLabel, policyLabel, uncheckedLabels)
		}
	}
	return blocks, nil
}

// manualBlocks returns the blocks of the README and docs that have the label.
func manualBlocks(t *testing.T, label string) []block {
	t.Helper()
	paths, err := filepath.Glob(root + "/docs/*.md")
	require.NoError(t, err)
	var blocks []block
	for _, path := range append(paths, root+"/README.md") {
		found, err := parseBlocks(filepath.Base(path), read(t, path))
		require.NoError(t, err)
		blocks = append(blocks, found...)
	}
	blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.label != label })
	require.NotEmpty(t, blocks)
	return blocks
}

func TestNoBlockIsOverlooked(t *testing.T) {
	blocks, err := parseBlocks("a.md", "1. Set it:\n   ```yaml\n   mode: shadow\n   ```\n~~~go\nf()\n~~~")
	require.NoError(t, err)
	assert.Equal(t, []block{{"a.md", 3, "yaml", "mode: shadow\n"}, {"a.md", 6, "go", "f()\n"}}, blocks)

	for markdown, want := range map[string]string{
		"```\nf()\n```\n":             `a.md:2: the block's label is ""`,
		"```golang\nf()\n```\n":       `label is "golang"`,
		"```yml\na: b\n```\n":         `label is "yml"`,
		"```yaml policy\na: b\n```\n": `label is "yaml policy"`,
		"```go\nf()\n":                "not closed",
	} {
		_, err := parseBlocks("a.md", markdown)
		assert.ErrorContains(t, err, want)
	}
}
