// Package cachestatus reads what HTTP caches say of a response, so that live
// traffic and replayed logs count hits alike.
package cachestatus

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/dunglas/httpsfv"
)

// A Result says whether a cache spared the origin.
type Result string

// The results that a cache can report.
const (
	Hit  Result = "hit"
	Miss Result = "miss"
)

// Reads reports whether [Read] looks at the field with this canonical name.
func Reads(name string) bool {
	return name == "Cache-Status" || name == "X-Cache" || name == "X-Cache-Status" || name == "Age"
}

// Read returns what a response's header says, or "" if it says nothing. A hit in
// any of several layers spared the origin.
func Read(h http.Header) (result Result) {
	if lines := h["Cache-Status"]; lines != nil {
		result = readStandard(lines)
	}
	for _, name := range [...]string{"X-Cache", "X-Cache-Status"} {
		if lines := h[name]; lines != nil && result != Hit {
			result = readVendor(strings.ToUpper(strings.Join(lines, ",")))
		}
	}
	if result != "" {
		return result
	}
	if lines := h["Age"]; len(lines) > 0 {
		if age, err := strconv.ParseUint(lines[0], 10, 64); err == nil && age > 0 {
			return Hit
		} else if err == nil {
			return Miss
		}
	}
	return ""
}

// readStandard reads RFC 9211's Cache-Status.
func readStandard(lines []string) (result Result) {
	caches, _ := httpsfv.UnmarshalList(lines)
	for _, member := range caches {
		cache, ok := member.(httpsfv.Item)
		if !ok {
			continue
		}
		if hit, _ := cache.Params.Get("hit"); hit == true {
			return Hit
		}
		if _, forwarded := cache.Params.Get("fwd"); forwarded {
			result = Miss
		}
	}
	return result
}

func readVendor(value string) Result {
	for layer := range strings.SplitSeq(value, ",") {
		// The first word is the verdict, as in "TCP_HIT from cache-1".
		verdict, _, _ := strings.Cut(strings.TrimSpace(layer), " ")
		// A refresh asked the origin.
		if !strings.Contains(verdict, "REFRESH") && (strings.Contains(verdict, "HIT") || verdict == "STALE" || verdict == "UPDATING") {
			return Hit
		}
	}
	return Miss
}
