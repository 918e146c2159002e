package middleware_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/signature"
)

const (
	origin = "https://api.example.com"
	proxy  = "10.0.0.1:4000"
	client = "203.0.113.7"
)

type tiers = map[identity.Tier]middleware.Tier

// noDNS fails every lookup without sending anything.
var noDNS = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("no DNS in tests")
}}

// rangeSource serves range lists by URL, and sends nothing anywhere.
func rangeSource(lists map[string]string) *http.Client {
	return &http.Client{Transport: fakeRanges(lists)}
}

type fakeRanges map[string]string

func (f fakeRanges) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if list, ok := f[r.URL.String()]; ok {
		_, _ = w.WriteString(list)
	} else {
		w.WriteHeader(http.StatusNotFound)
	}
	return w.Result(), nil
}

// A rig is the middleware around a handler, on a stepped clock.
type rig struct {
	t       *testing.T
	m       *middleware.Middleware
	cfg     middleware.Config
	handler http.Handler
	clock   testenv.Clock
	log     testenv.Log

	mu       sync.Mutex
	decision middleware.Decision
	observed int
}

// newRig enforces cfg behind a trusted proxy, unless cfg says otherwise.
func newRig(t *testing.T, cfg middleware.Config, next http.HandlerFunc) *rig {
	t.Helper()
	g := &rig{t: t}
	if cfg.Mode == "" {
		cfg.Mode = middleware.Enforce
	}
	if cfg.Origins == nil {
		cfg.Origins = []string{origin}
	}
	if cfg.DNS == nil {
		cfg.DNS = noDNS
	}
	if cfg.RangeClient == nil {
		cfg.RangeClient = rangeSource(nil)
	}
	if cfg.Store == nil {
		cfg.Store = limiter.NewMemory(limiter.MemoryConfig{MaxCallers: cfg.MaxCallers})
	}
	cfg.TrustedProxies = append(cfg.TrustedProxies, "10.0.0.0/8")
	if cfg.Now == nil {
		cfg.Now = g.clock.Now
	}
	cfg.Logger = g.log.Logger()
	cfg.Observe = middleware.Observers(cfg.Observe, func(_ *http.Request, d middleware.Decision) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.decision = d
		g.observed++
	})
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	if next == nil {
		next = func(http.ResponseWriter, *http.Request) {}
	}
	g.m, g.cfg, g.handler = m, cfg, m.Handler(next)
	return g
}

// tightTiers gives anonymous callers a budget that a few requests spend.
func tightTiers() map[identity.Tier]middleware.Tier {
	return map[identity.Tier]middleware.Tier{identity.TierAnonymous: {Limits: []middleware.Limit{
		{Name: "minute", Quota: 20, Window: time.Minute},
		{Name: "hour", Quota: 600, Window: time.Hour},
		{Name: "day", Quota: 5000, Window: 24 * time.Hour},
	}}}
}

// perMinute is a policy that gives anonymous callers one limit.
func perMinute(quota int64) middleware.Config {
	return anonymous(middleware.Limit{Name: "minute", Quota: quota, Window: time.Minute})
}

func anonymous(limits ...middleware.Limit) middleware.Config {
	return middleware.Config{Tiers: tiers{identity.TierAnonymous: {Limits: limits}}}
}

// request is a request from addr by way of the trusted proxy. Headers are
// name and value in turn.
func request(method, target, addr string, headers ...string) *http.Request {
	r := httptest.NewRequest(method, target, nil)
	r.Host, r.RemoteAddr = "api.example.com", proxy
	r.Header.Set("X-Forwarded-For", addr)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

// A reply is what the caller got, and what the observer got.
type reply struct {
	*httptest.ResponseRecorder
	middleware.Decision
}

func (g *rig) do(r *http.Request) reply {
	w := httptest.NewRecorder()
	g.handler.ServeHTTP(w, r)
	return reply{w, g.last()}
}

func (g *rig) get(target, addr string, headers ...string) reply {
	return g.do(request(http.MethodGet, target, addr, headers...))
}

func (g *rig) last() middleware.Decision {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.decision
}

// served sends n requests and counts those that were not refused.
func (g *rig) served(n int, next func(i int) *http.Request) int {
	served := 0
	for i := range n {
		if g.do(next(i)).Outcome != middleware.OutcomeRefused {
			served++
		}
	}
	return served
}

func from(addr string) func(int) *http.Request {
	return func(int) *http.Request { return request(http.MethodGet, "/", addr) }
}

func (r reply) problem(t *testing.T) problem.Details {
	t.Helper()
	p, err := problem.Parse(r.Body.Bytes())
	require.NoError(t, err)
	return p
}

func newKey(t testing.TB) *signature.PrivateKey {
	t.Helper()
	key, err := signature.GenerateKey()
	require.NoError(t, err)
	return key
}

// sign signs r for a public origin, which need not be the Host it arrives with.
func sign(t testing.TB, r *http.Request, site string, cfg signature.SignerConfig, now time.Time) *http.Request {
	t.Helper()
	signer, err := signature.NewSigner(cfg)
	require.NoError(t, err)
	public, err := http.NewRequest(r.Method, site+r.RequestURI, nil)
	require.NoError(t, err)
	public.Header = r.Header
	require.NoError(t, signer.Sign(public, now))
	return r
}

// An agent is a signer whose directory is on a loopback TLS server.
type agent struct {
	server  *httptest.Server
	key     *signature.PrivateKey
	keys    atomic.Pointer[[]*signature.Key] // nil while the directory is down
	fetches atomic.Int64
}

func newAgent(t *testing.T) *agent {
	t.Helper()
	a := &agent{key: newKey(t)}
	a.publish(a.key)
	a.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		a.fetches.Add(1)
		keys := a.keys.Load()
		if keys == nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(map[string][]*signature.Key{"keys": *keys})
	}))
	t.Cleanup(a.server.Close)
	return a
}

func (a *agent) publish(keys ...*signature.PrivateKey) {
	var public []*signature.Key
	for _, key := range keys {
		public = append(public, key.Public())
	}
	a.keys.Store(&public)
}

// reachable lets cfg fetch the agent's directory.
func (a *agent) reachable(cfg middleware.Config) middleware.Config {
	cfg.Signatures.InsecureAllowPrivate, cfg.Signatures.RootCAs = true, x509.NewCertPool()
	cfg.Signatures.RootCAs.AddCert(a.server.Certificate())
	return cfg
}

// subdomain returns one of many URLs for the agent. The test server's
// certificate is good for every name under example.com.
func (a *agent) subdomain(i int) string {
	return strings.Replace(a.server.URL, "127.0.0.1", fmt.Sprintf("s%d.example.com", i), 1)
}

// servesEveryName returns a resolver that puts the first n subdomains on loopback.
func (a *agent) servesEveryName(t *testing.T, n int) *net.Resolver {
	dns := testenv.NewDNS(t)
	for i := range n {
		dns.AddHost(fmt.Sprintf("s%d.example.com", i), netip.MustParseAddr("127.0.0.1"))
	}
	return dns.Resolver()
}

// signed returns a GET that the agent signed just now.
func (g *rig) signed(a *agent, target, addr string) *http.Request {
	return sign(g.t, request(http.MethodGet, target, addr), origin, signature.SignerConfig{Key: a.key, Agent: a.server.URL}, g.clock.Now())
}
