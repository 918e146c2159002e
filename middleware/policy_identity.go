package middleware

import (
	"cmp"
	"context"
	"net/http"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/iprange"
)

func (c *compiler) identitySpec() identify.Spec {
	cfg := &c.cfg
	spec := identify.Spec{
		Origins: cfg.Origins, TrustedProxies: cfg.TrustedProxies, InternalTokens: cfg.InternalTokens, ClientIPHeader: cfg.ClientIPHeader,
		Operators: cfg.Signatures.Operators, MaxLifetime: cfg.Signatures.MaxLifetime,
		PinnedOnly: cfg.Signatures.PinnedOnly, InsecureTestKeys: cfg.Signatures.InsecureTestKeys,
		Crawlers: cfg.Crawlers.Extra, NoCrawlerLookups: cfg.Crawlers.Disabled,
		NetworkLookup: cfg.Networks.Lookup,
		Tiers:         c.tierNames(),
		CheckTier:     c.checkTier,
	}
	if cfg.Account != nil {
		spec.Accounts = accounts{cfg.Account, cfg.AccountByID}
	}
	for i, r := range cfg.Resolvers {
		if c.passes != nil && r.Name == identity.SourceVisitor {
			c.faults.Add(fault.At("Resolvers").Index(i).Field("Name"), fault.Text(r.Name), "the holders of passes have this name; choose a different one")
		}
		if r.Before == identity.SourceVisitor {
			r.Before = identity.SourceAddress // a pass is looked at after every resolver
		}
		spec.Resolvers = append(spec.Resolvers, identify.Placed{Link: identity.Link{Name: r.Name, Resolver: r.Resolver}, Before: r.Before})
	}
	for _, r := range cfg.Networks.Ranges {
		spec.NetworkRanges = append(spec.NetworkRanges, iprange.Source{Owner: r.Owner, URL: r.URL, File: r.File})
	}
	return spec
}

func (n Networks) configured() bool { return n.Lookup != nil || len(n.Ranges) > 0 }

// accounts is the application's two ways to find an account, as an [identity.Finder].
type accounts struct {
	byRequest func(*http.Request) (Account, error)
	byID      func(string) (Account, error)
}

func (a accounts) Resolve(_ context.Context, req identity.Request) (identity.Identity, error) {
	return identityOf(a.byRequest(req.HTTP))
}

func (a accounts) Find(id string) (identity.Identity, error) {
	if a.byID == nil {
		return identityOf(Account{ID: id}, nil)
	}
	return identityOf(a.byID(id))
}

func identityOf(a Account, err error) (identity.Identity, error) {
	if err == nil && a.ID == "" {
		err = identity.ErrNoMatch
	}
	tier := cmp.Or(a.Tier, identity.TierAccount)
	return identity.Identity{Tier: tier, Subject: a.ID, Org: a.Org, Quotas: a.Quotas, BillingDay: a.BillingDay}, err
}
