package middleware

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dunglas/httpsfv"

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

// cacheResult reads what the caches behind the middleware say of a response. A
// hit in any of several layers spared the origin.
func cacheResult(h http.Header) (result CacheResult) {
	if lines := h["Cache-Status"]; lines != nil {
		result = standardCacheResult(lines)
	}
	for _, name := range [...]string{"X-Cache", "X-Cache-Status"} {
		if lines := h[name]; lines != nil && result != CacheHit {
			result = vendorCacheResult(strings.ToUpper(strings.Join(lines, ",")))
		}
	}
	if result != "" {
		return result
	}
	if lines := h["Age"]; len(lines) > 0 {
		if age, err := strconv.ParseUint(lines[0], 10, 64); err == nil && age > 0 {
			return CacheHit
		} else if err == nil {
			return CacheMiss
		}
	}
	return ""
}

// standardCacheResult reads RFC 9211's Cache-Status.
func standardCacheResult(lines []string) (result CacheResult) {
	caches, _ := httpsfv.UnmarshalList(lines)
	for _, member := range caches {
		cache, ok := member.(httpsfv.Item)
		if !ok {
			continue
		}
		if hit, _ := cache.Params.Get("hit"); hit == true {
			return CacheHit
		}
		if _, forwarded := cache.Params.Get("fwd"); forwarded {
			result = CacheMiss
		}
	}
	return result
}

func vendorCacheResult(value string) CacheResult {
	for layer := range strings.SplitSeq(value, ",") {
		// The first word is the verdict, as in "TCP_HIT from cache-1".
		verdict, _, _ := strings.Cut(strings.TrimSpace(layer), " ")
		// A refresh asked the origin.
		if !strings.Contains(verdict, "REFRESH") && (strings.Contains(verdict, "HIT") || verdict == "STALE" || verdict == "UPDATING") {
			return CacheHit
		}
	}
	return CacheMiss
}
