package cachepolicy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/middleware/internal/urlquery"
)

// Rewrite applies the plan to a shallow copy of a request. It replaces the URL and
// the header rather than change them.
func (p *Plan) Rewrite(r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return
	}
	if len(p.dropParams) > 0 && r.URL.RawQuery != "" {
		// The pairs that stay keep their order and their escapes.
		query := strings.Join(slices.DeleteFunc(strings.Split(r.URL.RawQuery, "&"), p.drops), "&")
		if query != r.URL.RawQuery {
			r.URL = new(*r.URL)
			r.URL.RawQuery, r.Form = query, nil
			r.RequestURI = r.URL.RequestURI()
		}
	}
	if p.maxStale == "" && (!p.ignoreNoCache || r.Header["Cache-Control"] == nil && r.Header["Pragma"] == nil) {
		return
	}
	if r.Header = r.Header.Clone(); r.Header == nil {
		r.Header = http.Header{}
	}
	if p.ignoreNoCache {
		delete(r.Header, "Pragma")
	}
	if directives := p.directives(r.Header["Cache-Control"]); directives != "" {
		r.Header.Set("Cache-Control", directives)
	} else {
		delete(r.Header, "Cache-Control")
	}
}

func (p *Plan) drops(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	if plain, wellFormed := urlquery.Unescape(name); wellFormed {
		name = plain
	}
	return slices.ContainsFunc(p.dropParams, func(dropped string) bool {
		prefix, wild := strings.CutSuffix(dropped, "*")
		return name == dropped || wild && strings.HasPrefix(name, prefix)
	})
}

func (p *Plan) directives(lines []string) string {
	var kept []string
	maxStale := p.maxStale
	for directive := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		directive = strings.TrimSpace(directive)
		switch name, _, _ := strings.Cut(strings.ToLower(directive), "="); name {
		case "":
			continue
		case "no-cache", "no-store", "max-age", "min-fresh":
			if p.ignoreNoCache {
				continue
			}
		case "max-stale":
			maxStale = ""
		}
		kept = append(kept, directive)
	}
	if maxStale != "" {
		kept = append(kept, maxStale)
	}
	return strings.Join(kept, ", ")
}
