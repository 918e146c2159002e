package middleware

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/identity"
)

// rewriteForCache applies a tier's policy to the handler's copy of the request.
func (p *cachePlan) rewriteForCache(r *http.Request) {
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
	r.Header = r.Header.Clone()
	if p.ignoreNoCache {
		delete(r.Header, "Pragma")
	}
	if directives := p.directives(r.Header["Cache-Control"]); directives != "" {
		r.Header.Set("Cache-Control", directives)
	} else {
		delete(r.Header, "Cache-Control")
	}
}

func (p *cachePlan) drops(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	if plain, err := url.QueryUnescape(name); err == nil {
		name = plain
	}
	return slices.ContainsFunc(p.dropParams, func(dropped string) bool {
		prefix, wild := strings.CutSuffix(dropped, "*")
		return name == dropped || wild && strings.HasPrefix(name, prefix)
	})
}

func (p *cachePlan) directives(lines []string) string {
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

// mayDefault reports whether an answer to this request could be for anyone. It
// is asked before the handler, which may remove the credentials that it reads.
func (x *exchange) mayDefault() bool {
	r := x.request
	if x.plan.cache.defaults == "" || r.Method != http.MethodGet || x.decision.Identity.Err != nil {
		return false
	}
	for _, name := range [...]string{"Authorization", "Cookie", "X-Api-Key", "Api-Key"} {
		if r.Header[name] != nil {
			return false
		}
	}
	// Any other resolver, or one that failed, may have read a credential of its
	// own. A signature is not one: it says who is calling, not what they may see.
	source := x.decision.Identity.Source
	return source == identity.SourceAddress || source == identity.SourceCrawler || source == identity.SourceSigner
}

func (p *cachePlan) applyDefaults(h http.Header) {
	if h["Cache-Control"] == nil && h["Expires"] == nil && h["Set-Cookie"] == nil {
		h["Cache-Control"] = []string{p.defaults}
	}
}
