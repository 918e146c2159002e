package caddybudget

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/internal/upstream"
)

// asSent returns a copy of r for the middleware, which later handlers cannot change. It has the
// method and target that the caller sent, whatever has rewritten them.
func asSent(ctx context.Context, r *http.Request) *http.Request {
	sent := r.WithContext(ctx)
	original := ctx.Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	target := *original.URL
	sent.Method, sent.URL, sent.RequestURI = original.Method, &target, original.RequestURI
	sent.Header = r.Header.Clone()
	stateClient(sent)
	return sent
}

// applyChanges does to r what the middleware did to sent to make admitted. The header and the
// URL are changed in place, since a handler further out may have passed on a shallow copy.
func applyChanges(r, sent, admitted *http.Request) {
	r.Body = admitted.Body
	for field := range sent.Header {
		if _, kept := admitted.Header[field]; !kept {
			delete(r.Header, field)
		}
	}
	for field, values := range admitted.Header {
		if !slices.Equal(values, sent.Header[field]) {
			r.Header[field] = values
		}
	}
	if admitted.URL.RawQuery != sent.URL.RawQuery && r.URL.RawQuery == sent.URL.RawQuery {
		r.URL.RawQuery = admitted.URL.RawQuery
		r.RequestURI = r.URL.RequestURI()
	}
}

// introduce tells the later handlers who is calling, in fields that the caller cannot forge.
func introduce(r *http.Request) {
	forged := func(field string, _ []string) bool { return upstream.IsOurs(upstream.ReadsAs(field)) }
	maps.DeleteFunc(r.Header, forged)
	maps.DeleteFunc(r.Trailer, forged)
	// reverse_proxy removes whatever Connection names.
	unlist(r.Header, "Connection", func(field string) bool { return upstream.IsOurs(field) || field == decisionlog.RequestIDField })
	upstream.Introduce(r.Header, r)
}

// unlist removes names from a field that is a list of them. unwanted gets each in canonical form.
func unlist(h http.Header, field string, unwanted func(string) bool) {
	if h[field] == nil {
		return
	}
	listed := strings.Split(strings.Join(h[field], ","), ",")
	count := len(listed)
	listed = slices.DeleteFunc(listed, func(item string) bool { return unwanted(http.CanonicalHeaderKey(strings.TrimSpace(item))) })
	switch len(listed) {
	case count:
	case 0:
		delete(h, field)
	default:
		h.Set(field, strings.TrimSpace(strings.Join(listed, ",")))
	}
}
