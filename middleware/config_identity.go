package middleware

import (
	"crypto/x509"
	"net/netip"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/users"
)

// An Account is a caller that the application knows.
type Account struct {
	_ struct{}

	// ID names the account in budgets and logs. It must not be the secret.
	ID string
	// Tier is the account's tier. Empty means identity.TierAccount.
	Tier identity.Tier
	// Org groups accounts, for limits that are By "org". Like ID, it is exact.
	Org string
	// Quotas override those of the account's tier.
	Quotas identity.Quotas
	// BillingDay, from 1 to 31, is the day on which the account's months begin, in UTC; a
	// shorter month uses its last. Zero means the first. A change takes effect when the
	// current period ends. Give all members of an Org the same.
	BillingDay int
}

// Crawlers configures the verification of crawlers by their addresses.
type Crawlers struct {
	_ [0]func()

	// Disabled stops all DNS lookups and range fetches for crawlers. Only a
	// crawler's fixed Ranges can then verify it.
	Disabled bool
	// Extra adds to the built-in crawlers, or replaces those of the same name.
	Extra []identity.Crawler
}

// Networks says which addresses are in hosting networks, where one party can
// rent thousands. With any source set, the anonymous callers in each network
// share a PerNetwork limit of 50,000 a day.
type Networks struct {
	_ [0]func()

	// Lookup returns the owner of the hosting network that holds addr, or "" if
	// none does; see package identity/mmdb. It is asked before Ranges, for every
	// anonymous request, so it must be quick.
	Lookup func(addr netip.Addr) (owner string)
	// Ranges lists published address ranges.
	Ranges []NetworkRanges
}

// NetworkRanges is one hosting network's list of addresses, in the JSON of AWS, Google
// Cloud, Azure, Oracle, Cloudflare or Fastly, as a geofeed or a JSON array, or with one prefix a
// line. It is read again twice a day.
type NetworkRanges struct {
	_ [0]func()

	// Owner names the network. "aws" and "google-cloud" need no URL or File.
	Owner string
	// URL is where the list is published. It is fetched in the background after
	// the first anonymous request.
	URL string
	// File is the path of a copy, in place of URL.
	File string
}

// Signatures configures Web Bot Auth.
type Signatures struct {
	_ [0]func()

	// Operators lists signers beyond the built-in ones.
	Operators []identity.Operator
	// MaxLifetime is the longest span from a signature's created to its
	// expires. Zero means 24h.
	MaxLifetime time.Duration
	// PinnedOnly turns fetching off: only operators with pinned keys verify.
	PinnedOnly bool
	// CheckReplays remembers each signature's nonce in the Store, and treats a
	// second use as unsigned. A signature without a nonce is not checked, and
	// none is while the Store fails.
	CheckReplays bool
	// RootCAs are the authorities trusted for key directories, and for [Accounts]. Nil means the
	// system's.
	RootCAs *x509.CertPool
	// InsecureAllowPrivate lets directories be fetched from private and
	// loopback addresses. Any caller can then make the service send a GET there.
	InsecureAllowPrivate bool
	// InsecureTestKeys accepts the keys published in RFC 9421, which anyone can
	// sign with.
	InsecureTestKeys bool
}

// A Resolver places one of the application's resolvers in the chain.
type Resolver struct {
	_ [0]func()

	// Name keeps the resolver's callers apart from all others: they are metered
	// as Name, a colon and the subject.
	Name string
	// Before names the built-in resolver that this one precedes: one of the
	// identity.Source constants. Empty means identity.SourceSigner. Resolvers
	// with the same Before are asked in the order given.
	Before   string
	Resolver identity.Resolver
}

// Accounts says how the application's own users are recognised, after Config.Account has been
// asked. Neither way authorises anything. A tier that the policy lacks, and "internal", mean
// identity.TierAccount. No request waits over a second for an issuer, or for one look-up.
type Accounts struct {
	_ [0]func()

	// JWT lists the issuers whose bearer tokens make an account.
	JWT []JWTIssuer
	// Lookup lists the URLs that are asked, in order, who holds a credential.
	Lookup []AccountLookup
}

// A JWTIssuer signs tokens with a public-key algorithm. The account's ID is a token's "sub",
// "@", and the Issuer without "https://". A token's "nbf" may be a minute ahead. Keys are cached as
// their Cache-Control says, for a minute to a day, and a new key is fetched at most once in 5s.
//
//	Issuer, Audience    string // what "iss" must be, and "aud" must have
//	JWKSURL             string // where its keys are
//	TierClaim, OrgClaim string // optional: the claims with the tier and the organisation
type JWTIssuer = users.Issuer

// An AccountLookup asks the application by a GET that carries only the request's credential.
// A 2xx means an account. 401, 403, 404 and a redirect mean nobody, and that credential is tried again
// after 10s. Requests with one credential share a look-up, which has 5s in all. A credential has
// one to eight parts.
//
//	URL              string
//	Headers, Cookies []string      // what the credential consists of
//	TTL              time.Duration // how long an answer holds; zero means 5m
//	Fields           LookupFields
type AccountLookup = users.Lookup

// LookupFields names members of the answer's JSON, with dots for nested ones. They default to
// "id", "tier", "org", "quotas" and "billing_day". With no ID, the credential's hash is one.
//
//	ID, Tier, Org, Quotas, BillingDay string
type LookupFields = users.Fields
