// Package identify learns who is calling. It never refuses: every request ends
// in an identity.
package identify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/botbudget/botbudget/directory"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bodypool"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware/internal/crawler"
	"github.com/botbudget/botbudget/middleware/internal/iprange"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/users"
	"github.com/botbudget/botbudget/signature"
)

// Lookups is what has been learned from the network. It outlives any one policy.
type Lookups struct {
	Directories *directory.Cache
	Ranges      *iprange.Lists
	Crawlers    *crawler.Checker
	Users       *users.Memory

	log *slog.Logger
	// Requests can cause these warnings, so each kind is paced.
	untrustedHeader sync.Once
	resolverErrors  rate.Sometimes
}

// NewLookups returns Lookups that fetch directories as cfg says, and address
// lists with rangeClient. Nothing is fetched until a request calls for it.
func NewLookups(cfg directory.CacheConfig, rangeClient *http.Client) *Lookups {
	ranges := iprange.NewLists(iprange.Config{Client: rangeClient, Logger: cfg.Logger})
	return &Lookups{
		Directories:    directory.NewCache(cfg),
		Ranges:         ranges,
		Crawlers:       crawler.NewChecker(crawler.CheckerConfig{DNS: cfg.DNS, Ranges: ranges, Logger: cfg.Logger}),
		Users:          users.NewMemory(cfg.RootCAs, cfg.DNS, cfg.Logger),
		log:            cfg.Logger,
		resolverErrors: rate.Sometimes{Interval: 10 * time.Second},
	}
}

// Close stops background work and waits for it.
func (l *Lookups) Close() error {
	l.Crawlers.Close()
	l.Ranges.Close()
	l.Users.Close()
	return l.Directories.Close()
}

// An Identifier recognises callers under one policy. It is safe for concurrent use.
type Identifier struct {
	// EveryNetwork asks for the Network of all callers, and not only of anonymous ones.
	// Set it before use.
	EveryNetwork bool

	lookups  *Lookups
	tiers    []identity.Tier
	addrs    *clientaddr.Finder
	crawlers *crawler.Table
	networks *iprange.Networks
	// chains holds the resolvers that are worth asking, by what a request carries.
	chains [allMarks + 1]identity.Chain
	// outranked lists the sources whose callers any signer would outrank.
	outranked []string
	proxies   proxyWatch
}

// Sender returns what r says of its caller.
func (i *Identifier) Sender(r *http.Request, now time.Time) request.Sender {
	addr, proxied, claimed := i.addrs.Trace(r)
	i.proxies.saw(addr, claimed, now)
	if !proxied && claimed != "" {
		i.warnOfUntrustedPeer(r.RemoteAddr)
	}
	var userAgent string
	if values := r.Header["User-Agent"]; len(values) > 0 {
		userAgent = values[0]
	}
	kind, named := i.crawlers.Classify(userAgent)
	return request.Sender{Addr: addr, Proxied: proxied, Kind: kind, NamesCrawler: named != nil, Token: tokenOf(r)}
}

// UntrustedProxy returns the address of a proxy that is evidently in front and is not
// trusted, or "".
func (i *Identifier) UntrustedProxy(now time.Time) string { return i.proxies.evident(now) }

func (i *Identifier) warnOfUntrustedPeer(peer string) {
	i.lookups.untrustedHeader.Do(func() {
		i.lookups.log.Warn("botbudget: ignoring a client address header from a peer that is not in TrustedProxies (trusted_proxies); "+
			"if the peer is your proxy, add it, or all its clients share one budget",
			"header", i.addrs.Header(), "peer", peer)
	})
}

// Identify returns the caller with the strongest proof that the request has. If known
// names a caller, that is taken on trust instead.
func (i *Identifier) Identify(req *request.Request, known *identity.Identity) (c Caller) {
	ctx := req.HTTP.Context()
	if known != nil && namesCaller(known) {
		return i.CallerOf(ctx, complete(forResolvers(req), *known), req.Now)
	}
	chain := i.chainFor(req)
	c.Identity = chain.Resolve(withRoomForDigest(ctx, req), forResolvers(req))
	i.describe(ctx, &c, req.Now)
	c.HasPass = req.Visit != nil && req.Visit.Pass.ID != ""
	if !c.Anonymous {
		c.EndOperator = endOperator(req.HTTP)
	}
	return c
}

// WithoutProof returns who the caller would be without the proof that it rests on.
func (i *Identifier) WithoutProof(req *request.Request, c *Caller) Caller {
	ctx := req.HTTP.Context()
	req.Own()
	asked := forResolvers(req)
	asked.Addr, asked.Kind = c.Addr, c.Kind
	unproven := i.CallerOf(ctx, withPass(i.chains[allMarks], req.Visit).Demote(ctx, asked, c.Identity), req.Now)
	unproven.HasPass = c.HasPass
	return unproven
}

// chainFor returns the resolvers to ask, and gives them a request that they may change.
func (i *Identifier) chainFor(req *request.Request) identity.Chain {
	chain := i.chains[marksOn(req)]
	if len(chain) > 0 {
		req.Own()
	}
	return withPass(chain, req.Visit)
}

// withRoomForDigest bounds the body that a signature's digest is checked on.
func withRoomForDigest(ctx context.Context, req *request.Request) context.Context {
	if req.HTTP.ContentLength == 0 || req.HTTP.Header["Content-Digest"] == nil {
		return ctx
	}
	return bodypool.WithLease(ctx, req.Bodies.Open())
}

func forResolvers(req *request.Request) identity.Request {
	return identity.Request{HTTP: req.HTTP, Addr: req.Addr, Proxied: req.Proxied, Kind: req.Kind, Now: req.Now}
}

// CallerOf works out what follows from an identity. One in a tier that the policy lacks
// is put in the anonymous tier.
func (i *Identifier) CallerOf(ctx context.Context, id identity.Identity, now time.Time) Caller {
	c := Caller{Payer: limits.Payer{Identity: id}}
	i.describe(ctx, &c, now)
	return c
}

func (i *Identifier) describe(ctx context.Context, c *Caller, now time.Time) {
	c.LookupFailed = c.Err != nil && holdsFailure(c.Err)
	c.TierIndex = slices.Index(i.tiers, c.Tier)
	if c.TierIndex < 0 {
		c.Err = errors.Join(c.Err, fmt.Errorf("resolver %s: %w %.40q", c.Source, errNoTier, c.Tier))
		c.Tier = identity.TierAnonymous
		c.TierIndex = slices.Index(i.tiers, c.Tier)
	}
	c.describeProof()
	if c.Anonymous || i.EveryNetwork {
		c.Network = i.networks.Owner(ctx, c.Addr, now)
	}
	// A caller with any proof but a pass is never limited by its neighbours.
	if c.Anonymous && c.Network != "" {
		c.Groups = cmp.Or(c.Groups, new(limits.Groups))
		c.Groups.Network = "*network:" + c.Network
	}
}

var errNoTier = errors.New("the policy has no tier")

// holdsFailure reports whether any of an Identity's errors is the application's. The
// middleware's own two will not pass with time.
func holdsFailure(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.ContainsFunc(joined.Unwrap(), holdsFailure)
	}
	return !errors.Is(err, errWrongToken) && !errors.Is(err, errNoTier)
}

func namesCaller(id *identity.Identity) bool {
	return id.Caller != "" || id.Source != "" && id.Subject != ""
}

// complete fills in an identity that the application vouches for. A Caller that
// is unfit for keys and logs is made anew, as a resolver's would be.
func complete(req identity.Request, id identity.Identity) identity.Identity {
	if id.Source == "" || id.Subject == "" {
		id.Source, id.Subject, _ = strings.Cut(id.Caller, ":")
	}
	if id.Caller == "" || len(id.Caller) > maxCaller || strings.ContainsFunc(id.Caller, func(r rune) bool { return r < ' ' || r > '~' }) {
		known := identity.ResolverFunc(func(context.Context, identity.Request) (identity.Identity, error) { return id, nil })
		id.Caller = identity.Chain{{Name: id.Source, Resolver: known}}.Resolve(req.HTTP.Context(), req).Caller
	}
	id.Addr, id.Kind = cmp.Or(id.Addr, req.Addr), cmp.Or(id.Kind, req.Kind)
	return id
}

// maxCaller is the bound on identity.Identity's Caller.
const maxCaller = 300

// Warn logs the errors of resolvers, at a pace that callers cannot raise.
func (i *Identifier) Warn(err error) {
	i.lookups.resolverErrors.Do(func() {
		i.lookups.log.Warn("botbudget: a resolver failed, so a caller may be in a lower tier", "error", err)
	})
}

// SigningOutranks reports whether the caller would be known by a signature, if it
// sent a valid one.
func (i *Identifier) SigningOutranks(id *identity.Identity) bool {
	if id.Signature != nil && id.Signature.Outcome == signature.OutcomeVerified {
		return false
	}
	return slices.Contains(i.outranked, id.Source)
}
