// Package coding keeps a handler from answering in a content coding that would hide a
// failure, or a cost, from the middleware.
package coding

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// readableCodings are the content codings through which the middleware can see
// a failure.
var readableCodings = []string{"gzip", "deflate", "identity"}

// Narrow takes the other codings out of a field such as Accept-Encoding. r must be a copy: its
// header is replaced, and not changed.
func Narrow(r *http.Request, field string) {
	if offered := r.Header[field]; !allReadable(offered) {
		r.Header = maps.Clone(r.Header)
		r.Header[field] = []string{onlyReadable(offered)}
	}
}

// CallsAPI reports whether the answer is likely to be read for failures. Pages, and what
// browsers fetch to show them, are not, and keep the better codings.
func CallsAPI(r *http.Request) bool {
	accept := r.Header["Accept"]
	if wantsPage := startsWith(accept, "text/html") && r.Method != http.MethodPost; wantsPage {
		return false
	}
	if slices.ContainsFunc(accept, namesData) || slices.ContainsFunc(r.Header["Content-Type"], namesData) {
		return true
	}
	destination := r.Header["Sec-Fetch-Dest"]
	isShown := destination != nil && !startsWith(destination, "empty") || startsWith(r.Header["Sec-Fetch-Mode"], "navigate")
	return !isShown
}

func startsWith(field []string, prefix string) bool {
	return len(field) > 0 && strings.HasPrefix(field[0], prefix)
}

func namesData(mediaTypes string) bool {
	for item := range strings.SplitSeq(mediaTypes, ",") {
		name, _, _ := strings.Cut(item, ";")
		name = strings.ToLower(strings.TrimSpace(name))
		if strings.HasSuffix(name, "json") || name == "application/graphql" || name == "text/event-stream" {
			return true
		}
	}
	return false
}

// allReadable reports whether a field lists readable codings alone.
func allReadable(values []string) bool {
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			if name, _ := parseCoding(strings.ToLower(item)); name != "" && !slices.Contains(readableCodings, name) {
				return false // whatever its weight, since some servers ignore those
			}
		}
	}
	return true
}

// onlyReadable rewrites an Accept-Encoding that allows some other coding. The
// readable ones keep their weights, and take that of "*" if they have none. If
// none of them is acceptable the result is "identity", as RFC 9110 falls back to.
func onlyReadable(values []string) string {
	weights := map[string]float64{}
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(values, ",")), ",") {
		name, weight := parseCoding(item)
		if name == "*" || slices.Contains(readableCodings, name) {
			weights[name] = weight
		}
	}
	var items []string
	acceptable := false
	for _, name := range readableCodings {
		weight, stated := weights[name]
		if !stated {
			weight, stated = weights["*"]
		}
		switch {
		case weight == 1:
			items = append(items, name)
		case weight > 0, stated && name == "identity": // which is acceptable unless excluded
			items = append(items, name+";q="+strconv.FormatFloat(weight, 'f', -1, 32))
		}
		acceptable = acceptable || weight > 0
	}
	if !acceptable {
		return "identity"
	}
	return strings.Join(items, ", ")
}

// parseCoding reads one item in lower case. A weight that is not valid is 0.
func parseCoding(item string) (name string, weight float64) {
	name, parameter, weighted := strings.Cut(item, ";")
	if name = strings.TrimSpace(name); name == "x-gzip" {
		name = "gzip"
	}
	if !weighted {
		return name, 1
	}
	weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(parameter), "q="), 64)
	if valid := err == nil && weight >= 0.001 && weight <= 1; !valid {
		return name, 0
	}
	return name, weight
}
