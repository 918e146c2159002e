package mcp

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// What is let past a sign-in as discovery is under /.well-known, however a server reads its path.
func FuzzDiscovery(f *testing.F) {
	for _, rest := range []string{"", "/mcp/", "/../../mcp", "/%2e%2e/a", `/..\a;b`} {
		f.Add("/.well-known/oauth-protected-resource" + rest)
	}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil || Discovery(&http.Request{Method: http.MethodGet, URL: u}) == nil {
			return
		}
		require.True(t, strings.HasPrefix(u.Path, "/.well-known/o"), u.Path)
		require.Equal(t, strings.TrimSuffix(u.Path, "/"), path.Clean(u.Path))
		require.False(t, strings.ContainsAny(u.EscapedPath(), `%\;`), u.EscapedPath())
	})
}
