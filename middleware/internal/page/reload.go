package page

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/botbudget/botbudget/middleware/internal/memo"
)

// A browser that was given a pass must ask again, and should ask for just what it did before.
//
// A page that reloads itself does so as a request from its own origin, with SameSite=Strict
// cookies. So a request from another origin is sent straight back by a 307, which changes nothing.
// The others get the page, since most HTTP libraries follow a 307 too.

// reloadScript keeps the fragment, which the Refresh field that follows it a second later cannot.
// The reload must name this page as its Referer, for IsReload.
const reloadScript = `<meta name="referrer" content="same-origin"><script>setTimeout(()=>location.reload(),2000)</script>`

// Refresh returns the field that makes a page reload without its script.
func Refresh(r *http.Request) string { return "3; url=" + SameURL(r) }

// SameURL returns a reference to r's own URL, which holds behind a proxy that changes the host or
// takes off a prefix. It cannot lead elsewhere.
func SameURL(r *http.Request) string {
	target := strings.ReplaceAll(targetOf(r), "#", "%23")
	if at := strings.IndexByte(target, '?'); at >= 0 {
		return target[at:]
	}
	return "./" + strings.ReplaceAll(target[strings.LastIndexByte(target, '/')+1:], `\`, "%5C")
}

func targetOf(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}

// IsReload reports whether r comes from the page at its own URL. It is all that tells of a
// browser without cookies that it has been here.
func IsReload(r *http.Request) bool {
	referer := field(r, "Referer")
	if !strings.HasSuffix(referer, targetOf(r)) || IsFromElsewhere(r) {
		return false
	}
	from, err := url.Parse(referer)
	isSame := err == nil && from.RequestURI() == targetOf(r)
	return isSame || r.Header.Get("Cache-Control") == "max-age=0" // a proxy has taken off a prefix
}

const mostRedirects, redirectSpan = 5, 30 * time.Second

// Redirects notices a browser that keeps being sent back, since it keeps no cookie. It is safe for
// concurrent use.
type Redirects struct {
	recent *memo.Table[redirected, redirectRun]
}

// NewRedirects returns Redirects that have seen none.
func NewRedirects() Redirects { return Redirects{memo.New[redirected, redirectRun](16384)} }

type redirected struct {
	addr   netip.Addr
	target uint64
}

type redirectRun struct {
	began time.Time
	count int
}

// Allow counts one more, and reports false if there have been too many.
func (m Redirects) Allow(r *http.Request, addr netip.Addr, now time.Time) bool {
	key := redirected{addr, hashOf(r.UserAgent() + targetOf(r))}
	run, _ := m.recent.Get(key)
	if now.Sub(run.began) > redirectSpan {
		run = redirectRun{began: now}
	}
	run.count++
	m.recent.Put(key, run)
	return run.count <= mostRedirects
}
