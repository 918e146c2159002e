package integration_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// flat returns the files' text with each run of white space made one space.
func flat(t *testing.T, patterns ...string) (texts map[string]string) {
	texts = map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = strings.Join(strings.Fields(string(text)), " ")
		}
	}
	return texts
}

func TestEachAdapterIsLinkedAndShowsItsTestedUse(t *testing.T) {
	const path = "../docs/frameworks.md"
	page := flat(t, path)[path]
	indented := regexp.MustCompile(`(?m)^//\t(.+)$`)

	for name := range flat(t, "*budget/*.go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		assert.Contains(t, page, "(../integration/"+filepath.ToSlash(name)+")")

		source, err := os.ReadFile(name)
		require.NoError(t, err)
		var use []string
		for _, line := range indented.FindAllStringSubmatch(string(source), -1) {
			use = append(use, strings.Fields(line[1])...)
		}
		require.NotEmpty(t, use, "%s does not show its use", name)
		test := strings.TrimSuffix(name, ".go") + "_test.go"
		assert.Contains(t, flat(t, test)[test], strings.Join(use, " "))
	}
}
