package replay

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/retrybudget"
)

const maxKnownNetworks = 1 << 16

// kinds bounds what a log can put in a report.
var kinds = []identity.Kind{
	identity.KindBrowser, identity.KindSearchBot, identity.KindAICrawler, identity.KindAIAgent,
	identity.KindSEOBot, identity.KindTool, identity.KindOtherBot,
}

// An engine puts entries to a real Middleware, one at a time.
type engine struct {
	middleware *middleware.Middleware
	// issuesPasses says that the policy has the visitor tier.
	issuesPasses bool
	// host stands in where a log names none.
	host string
	// networks remembers the recorded networks, for a signer that is decided
	// again as unsigned: its own record has none.
	networks map[netip.Addr]string
	// accountByID may be nil.
	accountByID func(string) (middleware.Account, error)

	entry    *accesslog.Entry
	request  request
	decision middleware.Decision
}

func newEngine(policy middleware.Config) (*engine, error) {
	e := &engine{networks: map[netip.Addr]string{}, accountByID: policy.AccountByID, request: newRequest()}
	e.issuesPasses = len(policy.VisitorSecrets) > 0
	if len(policy.TrustedProxies) > 0 {
		e.request.addressHeader = clientaddr.New(policy.ClientIPHeader).Header()
	}
	if len(policy.Origins) > 0 {
		if u, err := url.Parse(policy.Origins[0]); err == nil {
			e.host = u.Host
		}
	}
	m, err := middleware.New(e.offline(policy))
	if err != nil {
		return nil, err
	}
	e.middleware = m
	return e, nil
}

func (e *engine) close() { _ = e.middleware.Close() }

// offline keeps a policy's budgets, and takes all else from the log. It names
// what it keeps, so that no option can bring the network in unnoticed.
func (e *engine) offline(policy middleware.Config) middleware.Config {
	cfg := middleware.Config{
		Mode:                 middleware.Shadow,
		Signatures:           middleware.Signatures{PinnedOnly: true},
		Crawlers:             middleware.Crawlers{Disabled: true, Extra: policy.Crawlers.Extra},
		Tiers:                maps.Clone(policy.Tiers),
		Routes:               slices.Clone(policy.Routes),
		Guards:               guardsInForce(&policy),
		DisableBuiltInRoutes: policy.DisableBuiltInRoutes,
		MCPPaths:             policy.MCPPaths,
		TrustedProxies:       policy.TrustedProxies,
		ClientIPHeader:       policy.ClientIPHeader,
		Store:                limiter.NewMemory(limiter.MemoryConfig{MaxCallers: policy.MaxCallers}),
		Resolvers: []middleware.Resolver{
			{Name: "host", Before: identity.SourceAddress, Resolver: identity.ResolverFunc(e.namedClient)},
		},
		Logger: slog.New(slog.DiscardHandler),
		Now:    func() time.Time { return e.entry.Time },
	}
	if len(policy.VisitorSecrets) > 0 {
		cfg.VisitorSecrets = []string{middleware.AutoSecret} // for the visitor tier: a log has no pass to check
	}
	for name, tier := range cfg.Tiers {
		tier.Mode, tier.InFlight = "", 0
		cfg.Tiers[name] = tier
	}
	downloads := slices.ContainsFunc(policy.Networks.Ranges, needsDownload)
	for i := range cfg.Guards {
		guard := &cfg.Guards[i]
		guard.When = e.asRecorded(guard.When, downloads, namesGuard(guard.Name))
		if guard.Require == middleware.RequirePass {
			guard.When = e.unlessItCameBack(guard.When)
		}
	}
	for i := range cfg.Routes {
		route := &cfg.Routes[i]
		route.Mode = ""
		if route.When != nil {
			route.When = new(e.asRecorded(*route.When, downloads, namesRoute(route.Name)))
		}
		if !route.Exempt && (route.Cost == 0 || route.Estimate != nil) {
			route.Estimate = e.recordedEstimate(route.Name)
		}
	}
	if n := policy.Networks; n.Lookup != nil || len(n.Ranges) > 0 {
		cfg.Networks.Lookup = e.recordedNetwork(n.Lookup)
		cfg.Networks.Ranges = slices.DeleteFunc(slices.Clone(n.Ranges), needsDownload)
	}
	return cfg
}

func needsDownload(r middleware.NetworkRanges) bool { return r.File == "" }

var errLookupFailed = errors.New("the log says that the account could not be looked up")

// decide returns the entry's Decision, which holds until the next call.
func (e *engine) decide(entry *accesslog.Entry) *middleware.Decision {
	e.entry = entry
	id := recordedIdentity(entry)
	if id.Issuer != "" && !e.issuesPasses {
		id = identity.Identity{Tier: identity.TierAnonymous, Caller: identity.AddressCaller(id.Addr), Addr: id.Addr, Kind: id.Kind, Claim: id.Claim}
	}
	if entry.Decision != nil && entry.Decision.LookupFailed {
		id.Err = errLookupFailed
	}
	e.addAccount(&id)
	a := e.middleware.AdmitAs(e.request.rebuild(entry, e.host), id)
	a.Done(recordedAnswer(entry))
	e.decision = a.Decision()
	return &e.decision
}

// noTokens is what a request used if its line does not say.
var noTokens int64

// recordedAnswer is what the application said.
func recordedAnswer(entry *accesslog.Entry) middleware.Answer {
	answer := middleware.Answer{Status: entry.Status, Cache: middleware.CacheResult(entry.Cache), Tokens: &noTokens}
	hidden := entry.Status == http.StatusTooManyRequests
	if d := entry.Decision; d != nil {
		hidden, answer.Failed = d.Outcome == string(middleware.OutcomeRefused), d.Failed
		if d.Outcome == string(middleware.OutcomeAllowed) && d.Cost != d.Estimate {
			answer.Cost = &d.Cost
		}
		answer.Tokens = &d.Tokens
		// A request for an asset is recorded on another route if it got a page.
		if d.Route != "assets" && d.Route != "preflight" && d.Route != "acme-challenge" {
			answer.ContentType = "text/html"
		}
		// The protocol expected this status, as a sign-in's poll does a 400. Like a 401,
		// it counts for a limit on failures, but not for the retry budget.
		if !d.Failed && retrybudget.FailedStatus(entry.Status) {
			answer.Status, hidden = http.StatusUnauthorized, hidden || entry.Status == http.StatusTooManyRequests
		}
	}
	// A limiter's refusal hides what the application would have said.
	if hidden || entry.Status < http.StatusOK && entry.Status != http.StatusSwitchingProtocols {
		answer.Status = http.StatusOK
	}
	return answer
}

// recordedIdentity returns who the caller was found to be when the request was
// live, which cannot be proved again. Only the decision log has that.
func recordedIdentity(entry *accesslog.Entry) identity.Identity {
	d := entry.Decision
	if d == nil {
		return identity.Identity{}
	}
	id := identity.Identity{
		Tier: identity.Tier(keep(d.Tier)), Caller: keep(d.Caller), Domain: keep(d.Domain), Issuer: keep(d.Issuer),
		Addr: entry.Addr, Kind: identity.Kind(keep(d.Kind)),
	}
	if !slices.Contains(kinds, id.Kind) {
		id.Kind = identity.KindOtherBot
	}
	if d.Crawler != "" {
		id.Claim = &identity.Claim{Crawler: d.Crawler, Verdict: identity.Verdict(d.CrawlerVerdict)}
	}
	return id
}

// addAccount takes an account's org and quotas from the policy, since no log has them.
func (e *engine) addAccount(id *identity.Identity) {
	name, isAccount := strings.CutPrefix(id.Caller, identity.SourceAccount+":")
	if !isAccount || e.accountByID == nil {
		return
	}
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		name = plain
	}
	if account, err := e.accountByID(name); err == nil {
		id.Org, id.Quotas, id.BillingDay = account.Org, account.Quotas, account.BillingDay
	}
}

// namedClient keeps apart the clients of a server that logs host names.
func (e *engine) namedClient(context.Context, identity.Request) (identity.Identity, error) {
	if e.entry.Addr.IsValid() || e.entry.Client == "" || e.entry.Client == "-" ||
		e.entry.FromUnixSocket() && e.request.addressHeader != "" {
		return identity.Identity{}, identity.ErrNoMatch
	}
	return identity.Identity{Tier: identity.TierAnonymous, Subject: e.entry.Client}, nil
}

// recordedEstimate replaces a route's Estimate, which would need the body.
func (e *engine) recordedEstimate(route string) func(*http.Request) int64 {
	return func(*http.Request) int64 {
		if d := e.entry.Decision; d != nil && d.Route == route {
			return d.Estimate
		}
		return 0
	}
}

func (e *engine) recordedNetwork(lookup func(netip.Addr) string) func(netip.Addr) string {
	return func(addr netip.Addr) string {
		if d := e.entry.Decision; d != nil && d.Network != "" && e.networks[addr] != d.Network {
			if len(e.networks) >= maxKnownNetworks {
				clear(e.networks)
			}
			e.networks[addr] = keep(d.Network)
		}
		if owner := e.networks[addr]; owner != "" || lookup == nil {
			return owner
		}
		return lookup(addr)
	}
}

// maxKept is the longest that an identity.Identity's Caller can be.
const maxKept = 300

// keep returns a bounded copy of a log's text, which lets go of its line.
func keep(s string) string { return strings.Clone(s[:min(len(s), maxKept)]) }
