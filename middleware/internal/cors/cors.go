// Package cors lets a script in another origin's page read a refusal, which the application
// never sees and so cannot mark (https://fetch.spec.whatwg.org/#http-cors-protocol).
package cors

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	allowOrigin      = "Access-Control-Allow-Origin"
	allowCredentials = "Access-Control-Allow-Credentials"
	allowMethods     = "Access-Control-Allow-Methods"
	allowHeaders     = "Access-Control-Allow-Headers"
	exposeHeaders    = "Access-Control-Expose-Headers"
	requestMethod    = "Access-Control-Request-Method"
	requestHeaders   = "Access-Control-Request-Headers"
)

// exposed lists the fields of a refusal that a script may read, if it has them.
var exposed = []string{
	"Retry-After", "X-Should-Retry", "Accept-Signature", "RateLimit", "RateLimit-Policy",
	"RateLimit-Limit", "RateLimit-Remaining", "RateLimit-Reset",
	"X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset",
}

// A Policy says who may read refusals. Nil is one that adds no fields.
type Policy struct {
	// Own holds the service's own origins, and Listed those that may send it anything.
	// Both are spelt as browsers do.
	Own, Listed []string
}

// Open adds to h, the header of r's refusal, what a script needs to read it. Any page may, if
// it sent no credentials. With them, only one that the operator or the application allows.
// Where a handler further out has judged the origin, that stands.
func (p *Policy) Open(h http.Header, r *http.Request, seen *Memory) {
	if p == nil || r.Header["Origin"] == nil {
		return
	}
	if !judgedFurtherOut(h) {
		origin := r.Header.Get("Origin")
		h.Add("Vary", "Origin")
		h.Set(allowOrigin, "*")
		if slices.Contains(p.Own, origin) || slices.Contains(p.Listed, origin) || seen.allowsCredentials(r) {
			h.Set(allowOrigin, origin)
			h.Set(allowCredentials, "true")
		}
	}
	names := slices.DeleteFunc(slices.Clone(exposed), func(name string) bool { return h.Get(name) == "" })
	if h[allowOrigin] != nil && len(names) > 0 {
		h[exposeHeaders] = append(slices.Clip(h[exposeHeaders]), strings.Join(names, ", "))
	}
}

// judgedFurtherOut also holds for an origin that was turned down, which leaves only Vary.
func judgedFurtherOut(h http.Header) bool {
	return h[allowOrigin] != nil || httpguts.HeaderValuesContainsToken(h["Vary"], "Origin")
}

// A Consent is the fields by which the answer to a preflight lets the request follow.
type Consent http.Header

// Consent returns the answer to a preflight that must not reach the application, so that the
// request follows and gets a refusal that its script can read. That request may be admitted
// instead, so consent is never made up: it is nil unless the operator lists the origin, or the
// application has lately given it to this same preflight.
func (p *Policy) Consent(preflight *http.Request, seen *Memory) Consent {
	if p == nil {
		return nil
	}
	asked := preflight.Header
	if !slices.Contains(p.Listed, asked.Get("Origin")) {
		return seen.consent(preflight)
	}
	return Consent{
		allowOrigin: {asked.Get("Origin")}, allowCredentials: {"true"},
		allowMethods: asked[requestMethod], allowHeaders: asked[requestHeaders],
	}
}

// Send answers the preflight. The browser is to ask again next time.
func (c Consent) Send(w http.ResponseWriter) {
	h := w.Header()
	if !judgedFurtherOut(h) {
		maps.Copy(h, http.Header(c).Clone())
		h.Set("Access-Control-Max-Age", "0")
	}
	w.WriteHeader(http.StatusNoContent)
}
