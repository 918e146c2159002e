// Package upstream is what a proxy and the server behind it say to each other: who is calling,
// and what the answer cost.
package upstream

import (
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/decisionlog"
)

const (
	tierField   = "Botbudget-Tier"
	callerField = "Botbudget-Caller"
	orgField    = "Botbudget-Org"
	costField   = "Botbudget-Cost"
	tokensField = "Botbudget-Tokens"
	// callField is how the middleware finds a request from a tool in its process.
	callField = "Botbudget-Call"
)

// ReadsAs returns the canonical name that an upstream could take a field's name for. CGI and
// its heirs read "_" in a name as "-", and PHP "." too.
func ReadsAs(name string) string {
	return http.CanonicalHeaderKey(strings.ReplaceAll(strings.ReplaceAll(name, "_", "-"), ".", "-"))
}

// IsOurs reports whether a canonical name is one that no caller may send to the upstream.
func IsOurs(name string) bool {
	return name == tierField || name == callerField || name == orgField || name == callField || IsReport(name)
}

// Introduce readies the header that the upstream gets for an admitted request. Remove the
// caller's own copies of our fields first.
func Introduce(h http.Header, admitted *http.Request) {
	h.Set(decisionlog.RequestIDField, decisionlog.RequestID(admitted))
	if id, ok := identity.FromContext(admitted.Context()); ok {
		h.Set(tierField, string(id.Tier))
		h.Set(callerField, id.Caller)
		if id.Org != "" {
			h.Set(orgField, url.PathEscape(id.Org))
		}
	}

	// Requests inside an h2c tunnel would be neither metered nor cleaned.
	if httpguts.HeaderValuesContainsToken(h["Upgrade"], "h2c") {
		h.Del("Upgrade")
		h.Del("Connection")
	}
}
