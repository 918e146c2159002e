package cachepolicy

import (
	"net/http"
	"strings"

	"github.com/pquerna/cachecontrol/cacheobject"
)

// DefaultFor returns the Cache-Control to fall back on, if the answer to this
// request could be for anyone. Ask before the handler runs, since it may remove
// the credentials that it reads. credentialed says that a resolver may have read one.
func (p *Plan) DefaultFor(r *http.Request, credentialed bool) string {
	if p.defaults == "" || r.Method != http.MethodGet || credentialed {
		return ""
	}
	for _, name := range [...]string{"Authorization", "Cookie", "X-Api-Key", "Api-Key"} {
		if r.Header[name] != nil {
			return ""
		}
	}
	return p.defaults
}

// SetDefault sets Cache-Control, unless the handler has a view of its own.
func SetDefault(h http.Header, value string) {
	if h["Cache-Control"] == nil && h["Expires"] == nil && h["Set-Cookie"] == nil {
		h["Cache-Control"] = []string{value}
	}
}

// SharedCachesMayStore reports whether a response is marked so that a shared
// cache could show one caller's numbers to another.
func SharedCachesMayStore(h http.Header) bool {
	for _, key := range [...]string{"Cache-Control", "Cdn-Cache-Control", "Surrogate-Control"} {
		if h[key] == nil {
			continue
		}
		cc, err := cacheobject.ParseResponseCacheControl(strings.Join(h[key], ","))
		if err != nil {
			return true
		}
		whollyPrivate := cc.PrivatePresent && len(cc.Private) == 0
		invitesCaching := cc.Public || cc.SMaxAge > 0 || cc.MaxAge > 0
		if invitesCaching && !cc.NoStore && !whollyPrivate {
			return true
		}
	}
	expires := h["Expires"] != nil && h["Cache-Control"] == nil && h.Get("Expires") != "0"
	return expires || h["X-Accel-Expires"] != nil
}

// MakePrivate keeps a response from shared caches, which may store one that says nothing.
func MakePrivate(h http.Header) {
	switch said := strings.Join(h["Cache-Control"], ", "); {
	case said == "":
		h["Cache-Control"] = []string{"private"}
	case !strings.Contains(said, "private") && !strings.Contains(said, "no-store"):
		h["Cache-Control"] = []string{said + ", private"}
	}
}
