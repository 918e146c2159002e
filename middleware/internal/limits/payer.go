package limits

import "github.com/botbudget/botbudget/identity"

// A Per says who shares one bucket of a [Limit].
type Per string

// The parties that can share a bucket.
const (
	PerCaller  Per = "caller"
	PerDomain  Per = "domain"
	PerPrefix  Per = "prefix"
	PerNetwork Per = "network"
	PerIssuer  Per = "issuer"
	PerAll     Per = "all"
)

// allPers is also the order in which limits are listed.
var allPers = []Per{PerCaller, PerDomain, PerPrefix, PerNetwork, PerIssuer, PerAll}

// A Payer is a caller, with the groups whose buckets it also pays into.
type Payer struct {
	identity.Identity
	// Groups is nil if the caller is in none.
	Groups *Groups
	// Vouched says that the application knows the caller, so that nobody can make up more.
	Vouched bool
}

// Groups names a caller's groups, as the owners of their buckets. A name is empty if the
// caller is in no such group. Each begins with "*", which no caller's can.
type Groups struct {
	// An unlisted signer pays a PerDomain limit twice: under its Domain, and again with
	// the other SignersAt its address.
	Domain, SignersAt       string
	Prefix, Network, Issuer string
}

// A GroupSet holds kinds of group.
type GroupSet uint8

// The kinds of group.
const (
	inDomain GroupSet = 1 << iota
	inPrefix
	inNetwork
	inIssuer

	allGroups = inDomain | inPrefix | inNetwork | inIssuer
)

// The groups that the callers of the built-in tiers can be in. Other tiers have none.
const (
	OfSigners   = inDomain
	OfAnonymous = inPrefix | inNetwork
	OfVisitors  = OfAnonymous | inIssuer
)

// group returns the kind of group that shares the bucket. PerCaller and PerAll need none.
func (p Per) group() GroupSet {
	switch p {
	case PerDomain:
		return inDomain
	case PerPrefix:
		return inPrefix
	case PerNetwork:
		return inNetwork
	case PerIssuer:
		return inIssuer
	}
	return 0
}

// reaches reports whether a caller in these groups is under limits of the given Per.
func (s GroupSet) reaches(per Per) bool { return per.group()&^s == 0 }

func (g *Groups) set() GroupSet {
	if g == nil {
		return 0
	}
	var in GroupSet
	if g.Domain != "" {
		in |= inDomain
	}
	if g.Prefix != "" {
		in |= inPrefix
	}
	if g.Network != "" {
		in |= inNetwork
	}
	if g.Issuer != "" {
		in |= inIssuer
	}
	return in
}

// Owner returns whose bucket the payer pays into, unless the limit's Key names one.
func (c *Compiled) Owner(p *Payer) string {
	if p.Groups.set()&inIssuer != 0 {
		// Passes are free, so these must not give each pass a bucket.
		switch {
		case c.StaysWithAddress():
			return identity.AddressCaller(p.Addr)
		case c.punishes(), c.Key != nil:
			return p.Groups.Issuer
		}
	}
	switch c.Per {
	case PerCaller:
		return p.Caller
	case PerDomain:
		if c.byAddress {
			return p.Groups.SignersAt
		}
		return p.Groups.Domain
	case PerPrefix:
		return p.Groups.Prefix
	case PerNetwork:
		return p.Groups.Network
	case PerIssuer:
		return p.Groups.Issuer
	}
	return c.everyone
}
