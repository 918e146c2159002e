package middleware

import (
	"net/http"
	"net/url"
	"path"
	"strings"
)

// A router puts each request in a class.
type router struct {
	mux     *http.ServeMux    // nil if the policy has no routes
	classes map[string]*class // by pattern

	// The built-in classes are nil when they are off.
	robots, preflight, assets *class
	unmatched                 *class
}

// classify returns the request's class, and whether its path is canonical. A
// path that is not may reach another handler than the one it seems to name, so
// it pays for its class but gets none of its privileges.
func (rt *router) classify(r *http.Request) (_ *class, canonical bool) {
	if rt.preflight != nil && r.Method == http.MethodOptions && r.Header["Origin"] != nil && r.Header["Access-Control-Request-Method"] != nil {
		return rt.preflight, true
	}
	cleaned := cleanPath(r.URL.Path)
	escapedSlash := r.URL.RawPath != "" && strings.Count(r.URL.RawPath, "/") != strings.Count(r.URL.Path, "/")
	// Some servers also take a backslash for a slash, and "..;" for "..".
	canonical = cleaned == r.URL.Path && !escapedSlash && !strings.Contains(cleaned, `\`) && !strings.Contains(cleaned, "/..")

	if rt.mux != nil {
		var cl *class
		if escapedSlash {
			// Routers keep an escaped slash within its segment.
			cl = rt.match(r, cleanPath(r.URL.RawPath), true)
		}
		if cl == nil {
			cl = rt.match(r, cleaned, false)
		}
		if cl != nil && (canonical || !cl.exempt) {
			return cl, canonical
		}
	}
	if canonical && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		switch {
		case rt.robots != nil && cleaned == "/robots.txt":
			return rt.robots, true
		case rt.assets != nil && isAsset(cleaned):
			return rt.assets, true
		}
	}
	return rt.unmatched, canonical
}

// match finds the route of a clean path. Asked for a path without a trailing
// slash, the mux considers it with one as well, so only a pattern that ends just
// at the slash takes precedence over that.
func (rt *router) match(r *http.Request, clean string, escaped bool) *class {
	bare, slashed := strings.CutSuffix(clean, "/")
	if slashed {
		pattern := rt.pattern(r, clean, escaped)
		if bare == "" || strings.Count(pattern, "/") == strings.Count(clean, "/") {
			return rt.classes[pattern]
		}
	}
	return rt.classes[rt.pattern(r, bare, escaped)]
}

func (rt *router) pattern(r *http.Request, p string, escaped bool) string {
	if p != r.URL.Path || r.URL.RawPath != "" {
		u := &url.URL{Path: p}
		if escaped {
			if unescaped, err := url.PathUnescape(p); err == nil {
				// The mux ignores a RawPath that is not validly escaped.
				u.Path, u.RawPath = unescaped, escapeSegments(p)
			}
		}
		r = &http.Request{Method: r.Method, Host: r.Host, URL: u}
	}
	_, pattern := rt.mux.Handler(r)
	return pattern
}

func escapeSegments(escapedPath string) string {
	segments := strings.Split(escapedPath, "/")
	for i, segment := range segments {
		plain, _ := url.PathUnescape(segment) // the whole path has unescaped
		segments[i] = url.PathEscape(plain)
	}
	return strings.Join(segments, "/")
}

// cleanPath is path.Clean for a request: rooted, and keeping a trailing slash.
func cleanPath(p string) string {
	if !strings.HasPrefix(p, "/") {
		p = "/" + p
	}
	if !strings.Contains(p, "//") && !strings.Contains(p, "/.") {
		return p
	}
	cleaned := path.Clean(p)
	if strings.HasSuffix(p, "/") && cleaned != "/" {
		cleaned += "/"
	}
	return cleaned
}

// isAsset reports whether a path names a file that a page loads. Data formats
// such as JSON, XML and PDF are left out, since those are what APIs serve.
func isAsset(p string) bool {
	switch strings.ToLower(path.Ext(p)) {
	case ".css", ".js", ".mjs", ".map", ".wasm", ".webmanifest",
		".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".svg", ".ico",
		".woff", ".woff2", ".ttf", ".otf", ".eot",
		".mp4", ".webm", ".mp3", ".ogg", ".vtt":
		return true
	}
	return false
}
