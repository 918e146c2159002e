//go:build unix

// Package browser_test shows the page for people to a real Chromium. Run it with
// -artifacts to keep the screenshots.
package browser_test

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
)

const (
	phone      = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Mobile Safari/537.36"
	phoneWidth = 320
	article    = `<!doctype html><link rel="icon" href="data:,"><h1>The article</h1>`
)

// A fullSite has no slot left for browsers with no pass, unless their URL is familiar.
type fullSite struct {
	url string
	// served describes the requests that reached the handler.
	served chan seen
}

type seen struct{ method, target, referer, site, cookies string }

// newSite fills it if full.
func newSite(t *testing.T, full bool) *fullSite {
	m, err := middleware.New(middleware.Config{
		Mode: middleware.Enforce, Logger: slog.New(slog.DiscardHandler),
		VisitorSecrets: []string{middleware.AutoSecret},
		Capacity:       middleware.Capacity{InFlight: 4, Wait: new(time.Duration(0))},
		Crawlers:       middleware.Crawlers{Disabled: true},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	for i := 0; full && i < 3; i++ {
		r := httptest.NewRequest(http.MethodGet, fmt.Sprint("/commit/", i), http.NoBody)
		r.RemoteAddr, r.Header["User-Agent"] = fmt.Sprintf("192.0.2.%d:1", i), []string{phone}
		scraper := m.Admit(r)
		require.False(t, scraper.Refused())
		t.Cleanup(func() { scraper.Done(middleware.Answer{}) })
	}

	site := &fullSite{served: make(chan seen, 16)}
	mux := http.NewServeMux()
	mux.HandleFunc("/sign-in", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "session=1; SameSite=Strict")
		_, _ = io.WriteString(w, noIcon+`<a href="/article?page=2#L42">Next</a>`)
	})
	mux.Handle("/", m.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site.served <- seen{r.Method, r.RequestURI, r.Referer(), r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Cookie")}
		w.Header().Set("Access-Control-Allow-Origin", "*")
		_, _ = io.WriteString(w, article)
	})))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	site.url = server.URL
	return site
}

const signed = "/article?page=2&sig=a%2Fb+c;d"

func (b *tab) click(selector string) {
	b.load("Runtime.evaluate", params{"userGesture": true, "expression": fmt.Sprintf("document.querySelector(%q).click()", selector)})
}

func (b *tab) awaitArticle() {
	for !strings.Contains(b.text(), "The article") {
		b.await(b.loads + 1)
	}
}

func TestAFullSiteGetsTheRequestThatAQuietOneDoes(t *testing.T) {
	for name, c := range map[string]struct {
		// arrive leads to the site from the page before.
		arrive func(b *tab, site string)
		// fragment is the address bar's. keptOnlyByScript says that it needs JavaScript.
		fragment         string
		keptOnlyByScript bool
	}{
		"a typed, signed URL":    {arrive: func(b *tab, site string) { b.open(site + signed) }},
		"a link with a fragment": {fragment: "#L42", keptOnlyByScript: true, arrive: func(b *tab, _ string) { b.click("a") }},
		"a link from another site": {fragment: "#L42", arrive: func(b *tab, site string) {
			b.open(serveElsewhere(b.t, noIcon+`<a href="`+site+signed+`#L42">Go</a>`))
			b.click("a")
		}},
		"a sign-in's POST": {arrive: func(b *tab, site string) {
			b.open(serveElsewhere(b.t, noIcon+`<form method="post" action="`+site+`/callback"><button>Go</button></form>`))
			b.click("button")
		}},
	} {
		for _, scripts := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", scripts ", scripts), func(t *testing.T) {
				b, ports := openTab(t, settings{cookies: true, scripts: scripts}), regexp.MustCompile(`:\d+/`)
				var got [2]seen
				for i, full := range []bool{false, true} {
					site := newSite(t, full)
					b.call("Network.clearBrowserCookies", params{}, nil)
					b.open(site.url + "/sign-in")
					c.arrive(b, site.url)
					b.awaitArticle()
					require.Len(t, site.served, 1)
					got[i] = <-site.served
					got[i].referer = ports.ReplaceAllString(got[i].referer, "/")

					fragment := c.fragment
					if full && c.keptOnlyByScript && !scripts {
						fragment = ""
					}
					assert.Equal(t, site.url+got[i].target+fragment, b.evaluate("location.href"))
					if fragment == c.fragment {
						b.goBack()
						assert.NotRegexp(t, "The article|One moment", b.text(), "Back leads to the page before")
					}
				}
				assert.Equal(t, got[0], got[1])
			})
		}
	}
}

func TestAFrameAndAScriptOnAnotherSiteWorkOnAFullSite(t *testing.T) {
	for _, scripts := range []bool{true, false} {
		site, b := newSite(t, true), openTab(t, settings{cookies: true, scripts: scripts})
		b.open(serveElsewhere(t, noIcon+`<iframe src="`+site.url+`/embed"></iframe>`))
		require.Len(t, site.served, 1)
		assert.Equal(t, "/embed", (<-site.served).target)
		assert.Equal(t, "200||", b.fetch(site.url+"/api", "{}"))
	}
}

func TestASignInsPostKeepsTheReadersPass(t *testing.T) {
	site, b := newSite(t, false), openTab(t, settings{cookies: true})
	pass := func() string {
		var jar struct{ Cookies []struct{ Value string } }
		b.call("Network.getCookies", params{"urls": []string{site.url}}, &jar)
		require.Len(t, jar.Cookies, 1)
		return jar.Cookies[0].Value
	}
	b.open(site.url)
	before := pass()
	b.open(serveElsewhere(t, noIcon+`<form method="post" action="`+site.url+`/callback"><button>Go</button></form>`))
	b.click("button")
	assert.Equal(t, before, pass())
}

func TestWithCookiesOffALinkFromAnotherSiteEndsInThePage(t *testing.T) {
	site, b := newSite(t, true), openTab(t, settings{})
	b.open(serveElsewhere(t, noIcon+`<a href="`+site.url+`/article">Go</a>`))
	b.click("a")
	assert.Contains(t, b.text(), "Please allow cookies")
}

func TestWithCookiesOffThePageSaysSoAndStops(t *testing.T) {
	site, b := newSite(t, true), openTab(t, settings{})
	b.open(site.url + signed)
	assert.Subset(t, b.spoken(), []string{"main: ", "heading: One moment"})
	b.await(2)
	time.Sleep(4 * time.Second) // longer than a reload takes; the browser's clock is its own
	assert.Subset(t, b.spoken(), []string{"heading: Please allow cookies", "link: Load the page again"})
	assert.Empty(t, site.served)
	assert.Equal(t, []string{site.url + signed, site.url + signed}, b.requested, "it loads nothing else")

	var layout struct{ CSSContentSize struct{ Width float64 } }
	b.call("Page.getLayoutMetrics", params{}, &layout)
	assert.InDelta(t, phoneWidth, layout.CSSContentSize.Width, 0, "it fits a phone")
	for scheme, background := range map[string]float64{"light": 255, "dark": 0} {
		shot := b.screenshot(scheme)
		require.NoError(t, os.WriteFile(filepath.Join(t.ArtifactDir(), scheme+".png"), shot, 0o600))
		picture, err := png.Decode(bytes.NewReader(shot))
		require.NoError(t, err)
		corner, _ := color.GrayModel.Convert(picture.At(0, 0)).(color.Gray)
		assert.InDelta(t, background, corner.Y, 40, scheme)
	}
}
