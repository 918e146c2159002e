// Package proxy is the reverse proxy behind the proxy command: the middleware,
// then an upstream that is told who is calling.
package proxy

import (
	"cmp"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/internal/logsink"
	"github.com/botbudget/botbudget/internal/socket"
	"github.com/botbudget/botbudget/middleware"
)

// A Proxy holds callers to their budgets and forwards what it admits. It is
// safe for concurrent use.
type Proxy struct {
	http.Handler

	budget    *middleware.Middleware
	transport *transport
	upstream  *url.URL
	addresses atomic.Pointer[clientaddr.Finder]
	idle      time.Duration
	buffers   bufferPool

	upstreamErrors *slog.Logger
	copyErrors     *log.Logger
}

// New returns a Proxy in front of upstream, an http, https or h2c URL whose path,
// if it has one, is put before each request's, or else unix:PATH.
func New(cfg middleware.Config, upstream string) (*Proxy, error) {
	path, err := socket.Path(upstream)
	if err != nil {
		return nil, fmt.Errorf("the upstream %q: %w", upstream, err)
	} else if path != "" {
		upstream = "http://localhost"
	}
	target, err := parseUpstream(upstream)
	if err != nil {
		return nil, err
	}
	budget, err := middleware.New(cfg)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(cfg.Logger, slog.Default())
	p := &Proxy{
		budget:         budget,
		transport:      newTransport(target, path),
		upstream:       target,
		idle:           callerIdle,
		upstreamErrors: logsink.Paced(logger),
		copyErrors:     slog.NewLogLogger(logsink.Paced(logger).Handler(), slog.LevelWarn),
	}
	p.trustProxies(cfg)
	p.Handler = p.watchCaller(budget.Handler(http.HandlerFunc(p.forward)))
	return p, nil
}

// Budget returns the middleware that decides.
func (p *Proxy) Budget() *middleware.Middleware { return p.budget }

// Proxies returns whom the policy in force trusts.
func (p *Proxy) Proxies() *clientaddr.Finder { return p.addresses.Load() }

// UntrustedProxy returns the address of a proxy in front that the policy lacks, or "".
func (p *Proxy) UntrustedProxy() string { return p.budget.Health().UntrustedProxy }

// Reload puts a new policy in force, as [middleware.Middleware.Reload] does.
func (p *Proxy) Reload(cfg middleware.Config) error {
	if err := p.budget.Reload(cfg); err != nil {
		return err
	}
	p.trustProxies(cfg)
	return nil
}

func (p *Proxy) trustProxies(cfg middleware.Config) {
	addresses := clientaddr.New(cfg.ClientIPHeader)
	for _, trusted := range cfg.TrustedProxies {
		_ = addresses.Trust(trusted) // the middleware has checked it
	}
	p.addresses.Store(addresses)
}

// Close stops the middleware's background work and drops idle connections.
func (p *Proxy) Close() error {
	p.transport.CloseIdleConnections()
	return p.budget.Close()
}

func parseUpstream(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != schemeH2C || u.Hostname() == "":
		return nil, fmt.Errorf("the upstream %q must be a URL such as http://127.0.0.1:8080, or unix:PATH", raw)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, fmt.Errorf("the upstream %q has a user name, query or fragment, which would not be sent; remove it", u.Redacted())
	}
	return u, nil
}
