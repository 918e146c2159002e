package identify

import (
	"cmp"
	"crypto/sha256"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware/internal/crawler"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/iprange"
	"github.com/botbudget/botbudget/signature"
)

// Spec is the part of a middleware.Config that says how callers are recognised.
// Faults are reported under that Config's field names.
type Spec struct {
	Origins, TrustedProxies, InternalTokens []string
	ClientIPHeader                          string
	// Accounts is nil if the application has none.
	Accounts  identity.Resolver
	Resolvers []Placed

	Operators                    []identity.Operator
	MaxLifetime                  time.Duration
	PinnedOnly, InsecureTestKeys bool

	Crawlers         []identity.Crawler
	NoCrawlerLookups bool

	NetworkLookup func(netip.Addr) string
	NetworkRanges []iprange.Source

	// Tiers lists the policy's tiers.
	Tiers []identity.Tier
	// CheckTier records a tier that the policy does not have.
	CheckTier func(fault.Path, identity.Tier) bool
}

// Placed is a resolver with the name of the built-in one that it precedes.
type Placed struct {
	identity.Link
	Before string
}

type builder struct {
	Spec
	faults   *fault.List
	lookups  *Lookups
	crawlers *crawler.Table
}

// New returns the Identifier that spec describes. It must not be used if any fault
// was recorded.
func New(faults *fault.List, spec Spec, lookups *Lookups) *Identifier {
	b := builder{Spec: spec, faults: faults, lookups: lookups}
	id := &Identifier{lookups: lookups, tiers: spec.Tiers, addrs: b.addressFinder()}
	b.crawlers = crawler.Compile(faults, fault.At("Crawlers", "Extra"), spec.Crawlers)
	id.crawlers = b.crawlers
	id.networks = iprange.NewNetworks(faults, fault.At("Networks", "Ranges"), spec.NetworkLookup, spec.NetworkRanges, lookups.Ranges)
	proofs := b.proofs()
	for carried := range allMarks + 1 {
		for _, p := range proofs {
			if p.needs&^carried == 0 {
				id.chains[carried] = append(id.chains[carried], p.Link)
			}
		}
	}
	if len(spec.Origins) > 0 && !spec.PinnedOnly {
		id.outranked = sourcesAfter(id.chains[allMarks], identity.SourceSigner)
	}
	return id
}

func (b *builder) addressFinder() *clientaddr.Finder {
	if h := b.ClientIPHeader; h != "" && !httpguts.ValidHeaderFieldName(h) {
		b.faults.Add(fault.At("ClientIPHeader"), fault.Text(h), "name one header, such as X-Forwarded-For")
	}
	finder := clientaddr.New(b.ClientIPHeader)
	for i, proxy := range b.TrustedProxies {
		if err := finder.Trust(proxy); err != nil {
			b.faults.Add(fault.At("TrustedProxies").Index(i), fault.Text(proxy), err.Error())
		}
	}
	return finder
}

// proofs puts the built-in proofs that are in use, and the application's, in order.
func (b *builder) proofs() []proof {
	builtIn := b.builtInProofs()
	b.checkResolvers(builtIn)
	var proofs []proof
	for _, next := range builtIn {
		for _, r := range b.Resolvers {
			if cmp.Or(r.Before, identity.SourceSigner) == next.Name {
				proofs = append(proofs, proof{Link: r.Link})
			}
		}
		if next.Resolver != nil {
			proofs = append(proofs, next)
		}
	}
	return proofs
}

func (b *builder) crawlerResolver() identity.Resolver {
	resolver := &crawler.Resolver{Table: b.crawlers}
	if !b.NoCrawlerLookups {
		resolver.Checker = b.lookups.Crawlers
	}
	return resolver
}

// sourcesAfter returns the sources that come later in the chain than one.
func sourcesAfter(chain identity.Chain, source string) []string {
	later := []string{identity.SourceAddress}
	for _, link := range slices.Backward(chain) {
		if link.Name == source {
			break
		}
		later = append(later, link.Name)
	}
	return later
}

func (b *builder) checkResolvers(builtIn []proof) {
	var positions []string
	for _, link := range builtIn {
		positions = append(positions, link.Name)
	}
	taken := slices.Clone(positions)
	for i, r := range b.Resolvers {
		at := fault.At("Resolvers").Index(i)
		b.faults.CheckName(at.Field("Name"), r.Name)
		if slices.Contains(taken, r.Name) {
			b.faults.Add(at.Field("Name"), fault.Text(r.Name), "another resolver has this name; choose a different one")
		}
		taken = append(taken, r.Name)
		if r.Before != "" {
			fault.CheckOneOf(b.faults, at.Field("Before"), r.Before, positions)
		}
		if r.Resolver == nil {
			b.faults.Add(at.Field("Resolver"), "nil", "set it, or remove the entry")
		}
	}
}

const minInternalToken = 16

func (b *builder) internalResolver() identity.Resolver {
	if len(b.InternalTokens) == 0 {
		return nil
	}
	var digests internalResolver
	for i, token := range b.InternalTokens {
		// A fault never shows the token.
		if at := fault.At("InternalTokens").Index(i); len(token) < minInternalToken {
			b.faults.Add(at, fault.Number(len(token))+" bytes long", "use at least 16 random characters, such as from `openssl rand -hex 24`")
		} else if token != strings.TrimSpace(token) || !httpguts.ValidHeaderFieldValue(token) {
			b.faults.Add(at, "not fit for a header", "remove line breaks and surrounding spaces")
		}
		digests = append(digests, sha256.Sum256([]byte(token)))
	}
	return digests
}

func (b *builder) signerResolver() identity.Resolver {
	before := len(*b.faults)
	for i, origin := range b.Origins {
		if _, err := signature.NormalizeOrigin(origin); err != nil {
			b.faults.Add(fault.At("Origins").Index(i), fault.Text(origin), "use a scheme and a host with no path, such as https://api.example.com")
		}
	}
	if b.MaxLifetime < 0 {
		b.faults.Add(fault.At("Signatures", "MaxLifetime"), b.MaxLifetime.String(), "use a positive duration, or leave it out for 24h")
	}
	b.checkOperators()
	if len(*b.faults) > before {
		return nil
	}
	cfg := identity.SignerResolverConfig{
		Verifier:  signature.VerifierConfig{Origins: b.Origins, MaxLifetime: b.MaxLifetime, InsecureTestKeys: b.InsecureTestKeys},
		Operators: b.Operators,
	}
	if !b.PinnedOnly {
		cfg.Directories = b.lookups.Directories
	}
	resolver, err := identity.NewSignerResolver(cfg)
	if err != nil {
		b.faults.Add(fault.At("Signatures"), "unusable", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return resolver
}

func (b *builder) checkOperators() {
	seen := map[string]bool{}
	for i, op := range b.Operators {
		at := fault.At("Signatures", "Operators").Index(i)
		switch agent, err := signature.NormalizeAgent(op.URL); {
		case err != nil:
			b.faults.Add(at.Field("URL"), fault.Text(op.URL), "use the https URL that the operator sends as Signature-Agent")
		case strings.Contains(op.URL, "?"):
			b.faults.Add(at.Field("URL"), fault.Text(op.URL), "remove the query, which is no part of a signer's identity, and pin the keys if only the query selects them")
		case seen[agent]:
			b.faults.Add(at.Field("URL"), fault.Text(op.URL), "this operator is already listed; merge the two entries")
		default:
			seen[agent] = true
		}
		if op.Tier == identity.TierInternal {
			b.faults.Add(at.Field("Tier"), fault.Text(op.Tier), "define a tier of its own and make that unmetered")
		} else if op.Tier != "" {
			b.CheckTier(at.Field("Tier"), op.Tier)
		}
		if slices.Contains(op.Keys, nil) {
			b.faults.Add(at.Field("Keys"), "a list with a nil key", "remove the nil")
		}
	}
}
