package route

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// A mux finds the most specific of a set of patterns.
type mux struct {
	*http.ServeMux
	routes map[string]*Route
}

func newMux() *mux { return &mux{http.NewServeMux(), map[string]*Route{}} }

// match finds the pattern of a clean path. Asked for a path without a trailing
// slash, the mux considers it with one as well, so only a pattern that ends just at
// the slash takes precedence over that.
func (m *mux) match(r *http.Request, method, host string, p Path) string {
	pattern := m.ask(r, method, host, p)
	bare, slashed := strings.CutSuffix(p.Plain, "/")
	if !slashed || p.Escaped != "" || bare == "" || strings.Count(pattern, "/") == strings.Count(p.Plain, "/") {
		return pattern
	}
	return m.ask(r, method, host, Path{Plain: bare})
}

// ask gives the mux r itself if that is spelled as the reading is.
func (m *mux) ask(r *http.Request, method, host string, p Path) string {
	samePath := p.Plain == r.URL.Path && p.Escaped == r.URL.RawPath
	if !samePath || method != r.Method || host != withoutPort(r.Host) {
		r = &http.Request{Method: method, Host: host, URL: &url.URL{Path: p.Plain, RawPath: p.Escaped}}
	}
	_, pattern := m.Handler(r)
	return pattern
}

// literalText matches what a pattern has besides its method and its wildcards.
var literalText = regexp.MustCompile(`^\s*[^/\s]+\s+|\{[^}]*\}|[^{]+`)

// foldPattern returns the pattern that matches the folded form of the same paths.
func foldPattern(pattern string) string {
	first := true
	return literalText.ReplaceAllStringFunc(pattern, func(part string) string {
		isMethod := first && !strings.Contains(part, "/")
		first = false
		if isMethod || part[0] == '{' {
			return part
		}
		return Fold(part)
	})
}

// lastSegment returns the last segment of a pattern or a path, folded.
func lastSegment(p string) string {
	p = strings.TrimSuffix(p, "/{$}")
	return Fold(p[strings.LastIndexByte(p, '/')+1:])
}
