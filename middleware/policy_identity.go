package middleware

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/iprange"
	"github.com/botbudget/botbudget/middleware/internal/users"
)

func (c *compiler) identitySpec(memory *users.Memory) identify.Spec {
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
	c.users = c.compileUsers(memory)
	if cfg.Account != nil || c.users != nil {
		spec.Accounts = accounts{cfg.Account, cfg.AccountByID, c.users}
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

// compileUsers returns nil if the policy has no use for them, or is only being checked.
func (c *compiler) compileUsers(memory *users.Memory) *users.Users {
	cfg, faultsBefore := &c.cfg.Accounts, len(c.faults)
	for i := range cfg.JWT {
		users.CheckIssuer(&c.faults, fault.At("Accounts", "JWT").Index(i), &cfg.JWT[i])
	}
	for i := range cfg.Lookup {
		users.CheckLookup(&c.faults, fault.At("Accounts", "Lookup").Index(i), &cfg.Lookup[i])
	}
	if memory == nil || len(c.faults) > faultsBefore || len(cfg.JWT)+len(cfg.Lookup) == 0 {
		return nil
	}
	return memory.For(cfg.JWT, cfg.Lookup, c.tierNames())
}

// accounts is the application's ways to find an account, as an [identity.Finder]. Any may be nil.
type accounts struct {
	byRequest func(*http.Request) (Account, error)
	byID      func(string) (Account, error)
	users     *users.Users
}

func (a accounts) Resolve(ctx context.Context, req identity.Request) (identity.Identity, error) {
	if a.byRequest != nil {
		id, err := identityOf(a.byRequest(req.HTTP))
		if a.users == nil || !errors.Is(err, identity.ErrNoMatch) {
			return id, err
		}
	}
	return a.users.Resolve(ctx, req)
}

func (a accounts) Find(name string) (identity.Identity, error) {
	if a.byID != nil {
		id, err := identityOf(a.byID(name))
		if a.users == nil || !errors.Is(err, identity.ErrNoMatch) {
			return id, err
		}
	}
	if a.users == nil {
		return identityOf(Account{ID: name}, nil)
	}
	return a.users.Find(name)
}

func identityOf(a Account, err error) (identity.Identity, error) {
	if err == nil && a.ID == "" {
		err = identity.ErrNoMatch
	}
	tier := cmp.Or(a.Tier, identity.TierAccount)
	return identity.Identity{Tier: tier, Subject: a.ID, Org: a.Org, Quotas: a.Quotas, BillingDay: a.BillingDay}, err
}
