package route

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// conflictingPattern finds the other pattern, in quotes, in the mux's complaint.
var conflictingPattern = regexp.MustCompile(`conflicts with pattern ("(?:[^"\\]|\\.)*")`)

// addPattern registers a pattern, or says what to do about it.
func addPattern(mux *http.ServeMux, pattern string) (remedy string) {
	if err := register(http.NewServeMux(), pattern); err != nil {
		return fmt.Sprintf(`write a ServeMux pattern, such as "GET /items/{id}" (%v)`, err)
	}
	// The mux takes these literally, so they would silently match nothing.
	method, _, hasMethod := strings.Cut(strings.TrimSpace(pattern), " ")
	switch host, _, _ := strings.Cut(pattern, "/"); {
	case hasMethod && !strings.Contains(method, "/") && method != strings.ToUpper(method):
		return "write the method in capitals"
	case strings.Contains(pattern, "*") || strings.Contains(pattern, "/:"):
		return `end the pattern with "/" to match a whole subtree, or use {name} for one segment`
	case strings.Contains(pattern, "?") || strings.Contains(host, ":"):
		return "leave out the scheme, port and query, which patterns do not match"
	case !hasMethod && cleanPath(pattern[len(host):]) != pattern[len(host):]:
		return "write the path without empty or dot segments"
	}
	err := register(mux, pattern)
	if err == nil {
		return ""
	}
	if other := conflictingPattern.FindStringSubmatch(err.Error()); other != nil {
		return "it conflicts with " + other[1] + ", as neither is more specific; narrow one of them"
	}
	return "it conflicts with an earlier pattern"
}

// register turns the mux's panics into errors.
func register(mux *http.ServeMux, pattern string) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("%v", v)
		}
	}()
	mux.Handle(pattern, http.NotFoundHandler())
	return nil
}
