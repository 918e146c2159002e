package page

import (
	"net/http"
	"strconv"
	"strings"
	"time"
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

// A browser without cookies can remember nothing but its URL, so a page that reloads
// itself counts there: botbudget_reload=COUNT.UNIXTIME.
const (
	marker = "botbudget_reload="
	// markerLife keeps a link that someone shared from looking like a reload.
	markerLife = time.Minute
	// MostReloads is how often in a row a page reloads itself.
	MostReloads = 3
)

// Reloads returns how many times the page with this query has just reloaded itself.
func Reloads(query string, now time.Time) int {
	value, _ := cutMarker(query)
	if value == "" {
		return 0
	}
	count, stamp, _ := strings.Cut(value, ".")
	made, _ := strconv.ParseInt(stamp, 10, 64)
	if now.Sub(time.Unix(made, 0)).Abs() > markerLife {
		return 0
	}
	reloads, _ := strconv.Atoi(count)
	return max(reloads, 0)
}

// WithoutMarker returns the query as it was before the page reloaded itself.
func WithoutMarker(query string) string {
	_, rest := cutMarker(query)
	return rest
}

func cutMarker(query string) (value, rest string) {
	at := strings.LastIndex(query, marker)
	if at < 0 || at > 0 && query[at-1] != '&' {
		return "", query
	}
	value, after, more := strings.Cut(query[at+len(marker):], "&")
	if more {
		return value, query[:at] + after
	}
	return value, strings.TrimSuffix(query[:at], "&")
}

// Refresh returns the field that makes a page reload. Its URL is a query alone, so it
// cannot lead elsewhere.
func Refresh(r *http.Request, after time.Duration, reloads int, now time.Time) string {
	query := r.URL.RawQuery
	if query != "" {
		query = strings.ReplaceAll(query, "#", "%23") + "&"
	}
	query += marker + strconv.Itoa(reloads+1) + "." + strconv.FormatInt(now.Unix(), 10)
	return strconv.Itoa(int(after/time.Second)) + "; url=?" + query
}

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
