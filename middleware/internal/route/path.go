package route

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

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

// literalReading returns a path as a router that cleans nothing sees it: an
// escaped slash stays within its segment, and a dot segment is just a segment.
func literalReading(raw string) Path {
	var plains, escapes strings.Builder
	for segment := range strings.SplitSeq(raw, "/") {
		segment, _ = url.PathUnescape(segment)
		switch segment {
		case "":
			continue
		case ".", "..":
			segment = "-" // the mux would clean it away
		}
		plains.WriteString("/" + segment)
		escapes.WriteString("/" + url.PathEscape(segment))
	}
	return Path{cmp.Or(plains.String(), "/"), escapes.String()}
}

// withoutParameters drops what follows ";" in each segment of an escaped path, as
// servlet containers do before they unescape it.
func withoutParameters(raw string) string {
	segments := strings.Split(raw, "/")
	for i, segment := range segments {
		segments[i], _, _ = strings.Cut(segment, ";")
	}
	return strings.Join(segments, "/")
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

// looseReading returns a path as the most forgiving servers read it: unescaped
// twice, with a backslash for a slash, and without ";" parameters or the dots and
// blanks that end a segment.
func looseReading(p string) string {
	if twice, err := url.PathUnescape(p); err == nil {
		p = twice
	}
	segments := strings.Split(strings.ReplaceAll(p, `\`, "/"), "/")
	for i, segment := range segments {
		segment, _, _ = strings.Cut(segment, ";")
		trimmed := strings.TrimRightFunc(segment, func(c rune) bool { return c == '.' || c <= ' ' })
		segments[i] = cmp.Or(trimmed, strings.TrimSpace(segment))
	}
	return cleanPath(strings.Join(segments, "/"))
}

// mayReadLoosely rules out most paths that looseReading would leave as they are.
func mayReadLoosely(p string) bool {
	for i := range len(p) {
		if c := p[i]; c == ';' || c == '%' || c == '\\' || c <= ' ' || c == '.' && (i+1 == len(p) || p[i+1] == '/') {
			return true
		}
	}
	return false
}

// Fold returns the one form of all of a text's letter cases.
func Fold(s string) string {
	hasCapital := false
	for _, c := range []byte(s) {
		if c >= utf8.RuneSelf {
			return strings.ToLower(strings.ToUpper(s))
		}
		if 'A' <= c && c <= 'Z' {
			hasCapital = true
		}
	}
	if !hasCapital {
		return s
	}
	return strings.ToLower(s)
}

// A Path is one way to read a request's path. Escaped is set if a segment may
// hold a slash.
type Path struct{ Plain, Escaped string }

// A Target is what a request asks for, in each way that a server could read it.
type Target struct {
	// Method is in capitals.
	Method string
	// Canonical reports that no server would clean the path into another.
	Canonical bool

	// host is in small letters once hostIsPlain.
	host        string
	hostIsPlain bool
	// A plain path has one reading, and any other has several.
	plain   [1]Path
	several []Path
}

// TargetOf reads what r asks for.
func TargetOf(r *http.Request) (t Target) {
	u := r.URL
	t.Method = strings.ToUpper(r.Method)
	t.host = r.Host
	t.plain[0].Plain = u.Path
	if u.RawPath == "" && isPlain(u.Path) {
		t.Canonical = true
		return t
	}
	escapesSlash := u.RawPath != "" && strings.Count(u.RawPath, "/") != strings.Count(u.Path, "/")
	t.Canonical = isCanonical(u.Path) && !escapesSlash
	if !t.Canonical || mayReadLoosely(u.Path) {
		t.several = readingsOf(u, t.Canonical)
	}
	return t
}

// isPlain reports whether a path surely has one reading: it is canonical, and no server
// reads it loosely.
func isPlain(p string) bool {
	previous := otherByte
	for _, c := range []byte(p) {
		class := byteClasses[c]
		if class == oddByte || class == slashOrDot && previous == slashOrDot {
			return false
		}
		previous = class
	}
	return strings.HasPrefix(p, "/") && !strings.HasSuffix(p, ".")
}

// The classes of a path's bytes.
const (
	otherByte uint8 = iota
	slashOrDot
	// oddByte is one that some server may give a meaning.
	oddByte
)

var byteClasses = func() (classes [256]uint8) {
	for c := range classes {
		switch {
		case c == '/', c == '.':
			classes[c] = slashOrDot
		case c < '/' && c != '-', c == ';', c == '\\':
			classes[c] = oddByte
		}
	}
	return classes
}()

// readingsOf returns the distinct readings of a path that is not plain.
func readingsOf(u *url.URL, canonical bool) []Path {
	var paths []Path
	add := func(p Path) {
		if !slices.Contains(paths, p) {
			paths = append(paths, p)
		}
	}
	raw := cmp.Or(u.RawPath, u.EscapedPath())
	bare := withoutParameters(raw)
	if canonical {
		add(Path{Plain: u.Path})
	} else {
		add(Path{Plain: cleanPath(u.Path)})
		add(literalReading(raw))
		add(literalReading(bare))
		add(literalReading(cleanPath(bare)))
	}
	if mayReadLoosely(u.Path) {
		add(Path{Plain: looseReading(u.Path)})
	}
	if plain, err := url.PathUnescape(bare); err == nil && bare != raw {
		add(Path{Plain: cleanPath(plain)})
		add(Path{Plain: looseReading(plain)})
	}
	return paths
}

// Host returns it in small letters, with no port or final dot.
func (t *Target) Host() string {
	if !t.hostIsPlain {
		t.host, t.hostIsPlain = strings.TrimSuffix(strings.ToLower(withoutPort(t.host)), "."), true
	}
	return t.host
}

func withoutPort(host string) string {
	if strings.IndexByte(host, ':') < 0 || strings.HasSuffix(host, "]") {
		return host
	}
	return host[:strings.LastIndexByte(host, ':')]
}

// Paths returns each reading of the path, in its own letter case.
func (t *Target) Paths() []Path {
	if t.several != nil {
		return t.several
	}
	return t.plain[:]
}

// Stem returns the path without the extension that Rails and Spring take for a
// format, and whether it has one.
func (p Path) Stem() (Path, bool) {
	whole := strings.TrimSuffix(cmp.Or(p.Escaped, p.Plain), "/")
	extension := path.Ext(whole)
	if extension == "" {
		return Path{}, false
	}
	stem := strings.TrimSuffix(whole, extension)
	if strings.HasSuffix(stem, "/") {
		return Path{}, false
	}
	if p.Escaped == "" {
		return Path{Plain: stem}, true
	}
	plain, err := url.PathUnescape(stem)
	return Path{plain, stem}, err == nil
}

// scriptExtensions mark the files that servers run for any path which goes on after them.
var scriptExtensions = []string{".php", ".cgi", ".fcgi", ".pl", ".py", ".asp", ".aspx", ".ashx", ".cfm"}

// Script returns the path up to its first script, as /search.php for /search.php/x, and whether
// it goes on after one.
func (p Path) Script() (Path, bool) {
	if p.Escaped != "" || !strings.Contains(p.Plain, ".") { // some other reading has no Escaped
		return Path{}, false
	}
	end := 0
	for segment := range strings.SplitSeq(p.Plain, "/") {
		end += len(segment) + len("/")
		if end < len(p.Plain) && slices.Contains(scriptExtensions, Fold(path.Ext(segment))) {
			return Path{Plain: p.Plain[:end-len("/")]}, true
		}
	}
	return Path{}, false
}

// Segmented returns the path unescaped, but with "%2F" for a slash within a segment.
func (p Path) Segmented() string {
	if !strings.Contains(p.Escaped, "%2F") {
		return p.Plain
	}
	segmented, _ := url.PathUnescape(strings.ReplaceAll(p.Escaped, "%2F", "%252F")) // literalReading escaped it
	return segmented
}
