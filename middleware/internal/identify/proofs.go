package identify

// This file holds all that depends on the kind of a proof: its place in the chain, when
// it is worth checking, and what follows from it.

import (
	"cmp"
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware/internal/capacity"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

// A proof is a way to be recognised.
type proof struct {
	identity.Link
	// needs is what a request must carry for the resolver to be asked.
	needs marks
}

// marks is a set of things that a request can be seen to carry.
type marks uint8

const (
	withToken marks = 1 << iota
	withSignature
	withCrawlerName

	allMarks = withToken | withSignature | withCrawlerName
)

func marksOn(req *request.Request) marks {
	var on marks
	if req.Token != nil {
		on |= withToken
	}
	if req.HTTP.Header["Signature-Input"] != nil {
		on |= withSignature
	}
	if req.NamesCrawler {
		on |= withCrawlerName
	}
	return on
}

// builtInProofs returns them strongest first. One that is not in use has no Resolver.
func (b *builder) builtInProofs() []proof {
	return []proof{
		{identity.Link{Name: identity.SourceInternal, Resolver: b.internalResolver()}, withToken},
		{identity.Link{Name: identity.SourceAccount, Resolver: b.Accounts}, 0},
		{identity.Link{Name: identity.SourceSigner, Resolver: b.signerResolver()}, withSignature},
		{identity.Link{Name: identity.SourceCrawler, Resolver: b.crawlerResolver()}, withCrawlerName},
		{identity.Link{Name: identity.SourceAddress}, 0}, // every chain ends here by itself
	}
}

// withPass returns the chain with the request's own resolver of passes, which comes last.
func withPass(chain identity.Chain, visit *pass.Visit) identity.Chain {
	if visit == nil {
		return chain
	}
	return append(slices.Clip(chain), identity.Link{Name: identity.SourceVisitor, Resolver: visit})
}

// describeProof fills in what follows from the caller's proof.
func (c *Caller) describeProof() {
	c.Party, c.Holder = c.Caller, c.Caller
	c.Class = classOfTier(c.Tier)
	c.Credentialed = c.Err != nil // a resolver that failed may have read one
	if c.Domain != "" {
		c.Party = c.Domain
		c.Minted = true
		if c.Class == capacity.Listed || c.Class == capacity.Account {
			c.Class = capacity.Signer
		}
	}
	switch {
	case c.Issuer != "":
		c.describeVisitor()
	case c.Source == identity.SourceVisitor && !c.Addr.IsValid(): // a pass that an operator has named
		c.Anonymous, c.HasPass = true, true
	case c.Source == identity.SourceAddress:
		c.Anonymous = true
		if site, ok := clientaddr.Site(c.Addr); ok {
			c.Groups = &limits.Groups{Prefix: "*prefix:" + site.String()}
		}
	case c.Source == identity.SourceSigner:
		if c.Domain != "" {
			c.Groups = &limits.Groups{Domain: "*domain:" + c.Domain, SignersAt: "*signers-at:" + identity.AddressCaller(c.Addr)}
		}
	case c.Source == identity.SourceCrawler:
	default:
		c.Credentialed = true
		c.HasAccount = c.Source == identity.SourceAccount || c.Tier != identity.TierAnonymous
		c.Vouched = c.HasAccount && !c.Minted
	}
}

func (c *Caller) describeVisitor() {
	prefix := pass.PrefixOf(c.Issuer)
	c.Class = capacity.Visitor
	c.Party = cmp.Or(prefix, c.Issuer)
	c.Holder = c.Issuer
	c.Anonymous, c.HasPass, c.Minted, c.FallsBack = true, true, true, true
	c.Groups = &limits.Groups{Issuer: "*issuer:" + c.Issuer}
	if prefix != "" {
		c.Groups.Prefix = "*prefix:" + prefix
	}
}

func classOfTier(tier identity.Tier) capacity.Class {
	switch tier {
	case identity.TierInternal:
		return capacity.Internal
	case identity.TierAnonymous:
		return capacity.Program
	case identity.TierSigned, identity.TierCrawler:
		return capacity.Listed
	}
	return capacity.Account
}
