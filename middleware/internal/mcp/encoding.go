package mcp

import (
	"maps"
	"net/http"
	"strings"
)

// WithReadableAnswer returns a copy of a request's header that accepts no coding in
// which a failure could hide.
func WithReadableAnswer(h http.Header) http.Header {
	if h == nil {
		return http.Header{}
	}
	narrowed := maps.Clone(h)
	if offered := h["Accept-Encoding"]; offered != nil {
		narrowed["Accept-Encoding"] = []string{readableCodings(strings.Join(offered, ","))}
	}
	return narrowed
}

func readableCodings(offered string) string {
	kept := make([]string, 0, 2)
	for member := range strings.SplitSeq(offered, ",") {
		coding, _, _ := strings.Cut(member, ";")
		coding = strings.ToLower(strings.TrimSpace(coding))
		if coding == "gzip" || coding == "deflate" {
			kept = append(kept, strings.TrimSpace(member))
		}
	}
	if len(kept) == 0 {
		return "identity"
	}
	return strings.Join(kept, ", ")
}
