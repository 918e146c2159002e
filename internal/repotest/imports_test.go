package repotest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/botbudget/botbudget/"
	root   = "../.."
)

func goCommand(t *testing.T, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = root
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return strings.Fields(string(out))
}

func TestImportsPointOneWay(t *testing.T) {
	for pkg, want := range map[string][]string{
		"signature":   nil,
		"limiter":     nil,
		"retrybudget": nil,
		"problem":     nil,
		"directory":   {"signature"},
		"identity":    {"directory", "signature"},
		"client":      {"problem", "signature"},
		"middleware":  {"directory", "identity", "limiter", "problem", "retrybudget", "signature"},
	} {
		var got []string
		for _, dep := range goCommand(t, "list", "-deps", "./"+pkg) {
			if name, ours := strings.CutPrefix(dep, module); ours && name != pkg && !strings.Contains(name, "internal/") {
				got = append(got, name)
			}
		}
		assert.ElementsMatch(t, want, got, pkg)
	}
}

func TestMiddlewareLinksNoOptionalDependency(t *testing.T) {
	deps := goCommand(t, "list", "-deps", "./middleware")
	for _, heavy := range []string{"redis", "bbolt", "prometheus", "yaml", "maxmind", "kong", "go-chi", "testify"} {
		assert.False(t, slices.ContainsFunc(deps, func(dep string) bool { return strings.Contains(dep, heavy) }), heavy)
	}
}

func TestOnlyKeysAndTokensImportJWX(t *testing.T) {
	const importers = `{{$p := .ImportPath}}{{range .Imports}}{{if eq (printf "%.26s" .) "github.com/lestrrat-go/jwx"}}{{$p}} {{end}}{{end}}`
	assert.Equal(t, []string{module + "internal/jwk", module + "middleware/internal/users"}, slices.Compact(goCommand(t, "list", "-f", importers, "./...")))
}
