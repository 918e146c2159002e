package page

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// IsNavigation reports whether a browser will show the answer to a person: it prefers
// HTML to JSON, and does not say that a script asked.
func IsNavigation(r *http.Request) bool {
	accept := r.Header["Accept"]
	if len(accept) == 0 || !strings.Contains(accept[0], "text/html") {
		return false
	}
	// A service worker that passes a navigation on sends it as "same-origin".
	if mode := r.Header["Sec-Fetch-Mode"]; len(mode) > 0 && mode[0] != "navigate" && mode[0] != "same-origin" {
		return false
	}
	if strings.HasPrefix(accept[0], "text/html,") && !strings.Contains(accept[0], "json") {
		return true
	}
	var html, json float64
	for member := range strings.SplitSeq(accept[0], ",") {
		switch name, parameters, _ := strings.Cut(strings.TrimSpace(member), ";"); name {
		case "text/html":
			html = quality(parameters)
		case "application/json", "application/problem+json":
			json = max(json, quality(parameters))
		}
	}
	return html > json
}

func quality(parameters string) float64 {
	_, value, stated := strings.Cut(parameters, "q=")
	if !stated {
		return 1
	}
	q, _ := strconv.ParseFloat(strings.TrimSpace(value), 64)
	return q
}

// IsFromElsewhere reports whether a page on another origin led to the request.
func IsFromElsewhere(r *http.Request) bool {
	if site := r.Header["Sec-Fetch-Site"]; len(site) > 0 {
		return site[0] == "cross-site" || site[0] == "same-site"
	}
	// Browsers say no more than this over plain HTTP.
	stated := cmp.Or(field(r, "Origin"), field(r, "Referer"))
	if stated == "" {
		return false
	}
	from, err := url.Parse(stated)
	return err == nil && from.Host != "" && !strings.EqualFold(from.Hostname(), (&url.URL{Host: r.Host}).Hostname())
}

// WithholdsPass reports whether a browser might have a pass and not send it with r, as it does
// with a form or a frame on another site.
func WithholdsPass(r *http.Request) bool {
	site := field(r, "Sec-Fetch-Site")
	if site == "" {
		return !isRead(r)
	}
	destination := field(r, "Sec-Fetch-Dest")
	return site == "cross-site" && (!isRead(r) || destination != "" && destination != "document")
}

// CouldComeBack reports whether nothing in a browser's request stands against asking again with
// a pass. A script's cannot, nor a form's.
func CouldComeBack(r *http.Request) bool {
	mode := r.Header["Sec-Fetch-Mode"]
	navigates := len(mode) == 0 || mode[0] == "navigate" || mode[0] == "same-origin"
	return navigates && isRead(r) && r.Header["Origin"] == nil && !WithholdsPass(r)
}

// field is Header.Get for a name that is canonical already.
func field(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// IsHTML reports whether the answer to r, with this header and these first bytes, is a page.
func IsHTML(r *http.Request, h http.Header, start []byte) bool {
	var contentType string
	if values := h["Content-Type"]; len(values) > 0 {
		contentType = strings.ToLower(values[0])
	}
	if contentType == "" && len(start) == 0 {
		return IsNavigation(r)
	}
	if contentType == "" {
		contentType = http.DetectContentType(start)
	}
	return strings.HasPrefix(contentType, "text/html") || strings.HasPrefix(contentType, "application/xhtml+xml")
}
