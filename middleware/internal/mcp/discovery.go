package mcp

import (
	"net/http"
	"regexp"
	"strings"
)

// metadataPath allows no dot or escape after the name, which could lead a server elsewhere.
var metadataPath = regexp.MustCompile(`^/\.well-known/(oauth-protected-resource|oauth-authorization-server|openid-configuration)(/[\w~-]+)*/?$`)

// Discovery returns nil unless r asks where to sign in.
func Discovery(r *http.Request) *Call {
	if r.Method != http.MethodGet || !strings.HasPrefix(r.URL.Path, "/.well-known/") || !metadataPath.MatchString(r.URL.EscapedPath()) {
		return nil
	}
	return &Call{Housekeeping: true, discovery: true}
}

// IsDiscovery reports whether c came from [Discovery]. c may be nil.
func (c *Call) IsDiscovery() bool { return c != nil && c.discovery }
