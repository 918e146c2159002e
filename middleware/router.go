package middleware

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/identity"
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
func (rt *router) classify(r *http.Request, kind identity.Kind) (_ *class, canonical bool) {
	p := r.URL.Path
	canonical = isCanonical(p) && (r.URL.RawPath == "" || strings.Count(r.URL.RawPath, "/") == strings.Count(p, "/"))

	var route *class
	switch {
	case rt.mux == nil:
	case canonical:
		route = rt.match(r, p, "")
	default:
		plain, escaped := literalReading(r.URL)
		route = stricter(rt.match(r, cleanPath(p), ""), rt.match(r, plain, escaped))
	}

	switch {
	case rt.preflight != nil && isPreflight(r) && (route == nil || !route.exempt && !slices.Contains(route.deny, kind)):
		return rt.preflight, canonical
	case route != nil:
		return route, canonical
	case !canonical || r.Method != http.MethodGet && r.Method != http.MethodHead:
	case rt.robots != nil && p == "/robots.txt":
		return rt.robots, true
	case rt.assets != nil && isAsset(p):
		return rt.assets, true
	}
	return rt.unmatched, canonical
}

// isCanonical reports whether every server reads a path alike. Beyond what
// cleaning changes, some take a backslash for a slash, and "..;" for "..".
func isCanonical(p string) bool {
	for i := 1; i < len(p); i++ {
		switch c := p[i]; {
		case c == '\\', c == '/' && p[i-1] == '/':
			return false
		case c == '.' && p[i-1] == '/' && (i+1 == len(p) || p[i+1] == '.' || p[i+1] == '/'):
			return false
		}
	}
	return strings.HasPrefix(p, "/")
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.ContentLength == 0 && r.Header["Origin"] != nil && r.Header["Access-Control-Request-Method"] != nil
}

// literalReading returns a path as a router that cleans nothing sees it: an
// escaped slash stays within its segment, and a dot segment is just a segment.
func literalReading(u *url.URL) (plain, escaped string) {
	var plains, escapes strings.Builder
	for segment := range strings.SplitSeq(cmp.Or(u.RawPath, u.EscapedPath()), "/") {
		switch segment, _ = url.PathUnescape(segment); segment {
		case "":
			continue
		case ".", "..":
			segment = "-" // the mux would clean it away
		}
		plains.WriteString("/" + segment)
		escapes.WriteString("/" + url.PathEscape(segment))
	}
	return cmp.Or(plains.String(), "/"), escapes.String()
}

// stricter chooses between two readings of a path that is not canonical.
func stricter(a, b *class) *class {
	switch {
	case a == nil || a.exempt:
		if b != nil && b.exempt {
			return nil
		}
		return b
	case b == nil || b.exempt:
		return a
	case cmp.Or(cmp.Compare(len(b.deny), len(a.deny)), cmp.Compare(b.ownLimits, a.ownLimits), cmp.Compare(b.cost, a.cost)) > 0:
		return b
	}
	return a
}

// match finds the route of a clean path, whose escaped form may be given. Asked
// for a path without a trailing slash, the mux considers it with one as well, so
// only a pattern that ends just at the slash takes precedence over that.
func (rt *router) match(r *http.Request, clean, escaped string) *class {
	bare, slashed := strings.CutSuffix(clean, "/")
	if !slashed || escaped != "" {
		return rt.classes[rt.pattern(r, clean, escaped)]
	}
	if pattern := rt.pattern(r, clean, ""); bare == "" || strings.Count(pattern, "/") == strings.Count(clean, "/") {
		return rt.classes[pattern]
	}
	return rt.classes[rt.pattern(r, bare, "")]
}

func (rt *router) pattern(r *http.Request, plain, escaped string) string {
	if plain != r.URL.Path || escaped != r.URL.RawPath {
		r = &http.Request{Method: r.Method, Host: r.Host, URL: &url.URL{Path: plain, RawPath: escaped}}
	}
	_, pattern := rt.mux.Handler(r)
	return pattern
}

// cleanPath is path.Clean for a request: rooted, and keeping a trailing slash.
func cleanPath(p string) string {
	if !strings.HasPrefix(p, "/") {
		p = "/" + p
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
	ext := path.Ext(p)
	if ext == "" {
		return false
	}
	switch strings.ToLower(ext) {
	case ".css", ".js", ".mjs", ".map", ".wasm", ".webmanifest",
		".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".svg", ".ico",
		".woff", ".woff2", ".ttf", ".otf", ".eot",
		".mp4", ".webm", ".mp3", ".ogg", ".vtt":
		return true
	}
	return false
}
