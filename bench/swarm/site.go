package main

import (
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

const (
	workers     = 4
	crawlerAddr = "192.0.2.1"
)

// A resource is one kind of thing that the site serves, under any path that begins with its own.
type resource struct {
	path, contentType, accept, fetchMode string
	// work is the mean, give or take half.
	work time.Duration
}

const html = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

var (
	page   = resource{"/article/", "text/html", html, "navigate", 30 * time.Millisecond}
	commit = resource{"/commit/", "text/html", html, "navigate", 200 * time.Millisecond}
	asset  = resource{"/static/", "text/css", "text/css,*/*;q=0.1", "no-cors", 2 * time.Millisecond}
	fetch  = resource{"/api/", "application/json", "*/*", "cors", 30 * time.Millisecond}
)

func resourceOf(r *http.Request) resource {
	for _, kind := range []resource{commit, asset, fetch} {
		if strings.HasPrefix(r.URL.Path, kind.path) {
			return kind
		}
	}
	return page
}

// answer is the site with no bound on its speed.
func answer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", resourceOf(r).contentType)
	_, _ = io.WriteString(w, "{}")
}

// An origin serves in order of arrival, whether or not the caller is still there.
type origin struct {
	working chan struct{}
	busy    atomic.Int64 // nanoseconds, over all workers
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.working <- struct{}{}
	work := resourceOf(r).work/2 + rand.N(resourceOf(r).work) //nolint:gosec // it is no secret
	time.Sleep(work)
	o.busy.Add(int64(work)) // oversleeping on a busy machine is not work
	<-o.working
	answer(w, r)
}

// defaultPolicy has the built-in limits and one listed crawler.
func defaultPolicy() middleware.Config {
	return middleware.Config{
		Mode:           middleware.Enforce,
		TrustedProxies: []string{"127.0.0.1", "::1"},
		Logger:         slog.New(slog.DiscardHandler),
		Crawlers: middleware.Crawlers{Disabled: true, Extra: []identity.Crawler{{
			Name: "example", Tokens: []string{"examplebot"}, Kind: identity.KindSearchBot,
			Ranges: []netip.Prefix{netip.MustParsePrefix(crawlerAddr + "/32")},
		}}},
	}
}

func protectedPolicy(slots int) middleware.Config {
	cfg := defaultPolicy()
	cfg.VisitorSecrets = []string{middleware.AutoSecret}
	cfg.Capacity.InFlight = slots
	return cfg
}
