package route

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/botbudget/botbudget/internal/asset"
)

const (
	robotsPath = "/robots.txt"
	acmePrefix = "/.well-known/acme-challenge/"
	base64URL  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
)

// IsPreflight reports whether a request has the form of a CORS preflight.
func IsPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.ContentLength == 0 &&
		r.Header["Origin"] != nil && r.Header["Access-Control-Request-Method"] != nil
}

// isChallenge reports whether a URL asks for one token of RFC 8555, section 8.3,
// and nothing else.
func isChallenge(u *url.URL) bool {
	token, ok := strings.CutPrefix(u.Path, acmePrefix)
	return ok && token != "" && strings.Trim(token, base64URL) == "" && u.RawQuery == ""
}

// isAsset reports whether a request is for a file that a page or a player loads.
// Documents and archives are often made on demand, so only their ranges count.
func isAsset(r *http.Request) bool {
	kind := asset.KindOf(r.URL.Path)
	if kind == asset.Download {
		return r.Header["Range"] != nil
	}
	return kind != asset.None
}

// IsDownload reports whether a path names a document or an archive.
func IsDownload(p string) bool { return asset.KindOf(p) == asset.Download }
