package identity

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/botbudget/botbudget/signature"
)

// A Tier names a level of trust, and with it a budget. A policy may define
// tiers beyond the built-in ones.
type Tier string

// The built-in tiers, from the strongest proof to none.
const (
	TierInternal  Tier = "internal" // holds the internal token; never metered or denied
	TierAccount   Tier = "account"  // known to the application
	TierSigned    Tier = "T0"       // signed with Web Bot Auth
	TierCrawler   Tier = "T1"       // a crawler verified by its address
	TierVisitor   Tier = "visitor"  // keeps a pass; only under a policy that issues them
	TierAnonymous Tier = "T2"       // no proof
)

// The names of the built-in resolvers, in the order in which they are asked.
// Each is the [Identity.Source] of the callers it recognises.
const (
	SourceInternal = "internal"
	SourceAccount  = "account"
	SourceSigner   = "signer"
	SourceCrawler  = "crawler"
	SourceVisitor  = "visitor"
	SourceAddress  = "ip"
)

// An Identity says who is calling. It is not authorisation.
//
// A [Resolver] sets Tier and Subject. The [Chain] fills in the rest.
type Identity struct {
	_ struct{}

	// Tier selects the caller's budget.
	Tier Tier
	// Subject tells the caller from the resolver's other callers. It reaches
	// logs and stores, so it must not be a secret.
	Subject string
	// Org groups callers, for limits that they share. It is optional.
	Org string
	// Quotas override those of the Tier. They are optional.
	Quotas Quotas
	// BillingDay, from 1 to 31, is the day on which its monthly quotas begin, in UTC. Zero
	// means the first.
	BillingDay int

	// Source is the name of the resolver that matched.
	Source string
	// Caller is what the budget is kept under: Source, a colon and Subject.
	// It is at most 300 bytes of printable ASCII: an unusual Subject is quoted
	// and a long one is cut and hashed.
	Caller string
	// Addr is the client address. It is the zero Addr if the peer has none.
	Addr netip.Addr
	// Kind is what the User-Agent says the caller is.
	Kind Kind
	// Claim is the crawler that the User-Agent names, and whether it is true. It
	// is nil if there is no such claim, or an earlier resolver matched.
	Claim *Claim
	// EndOperator is whom a caller with some proof says that it acts for, in
	// the "for" of an RFC 7239 Forwarded field. It is an unchecked label, and
	// experimental: which values are read may change with the drafts.
	EndOperator string

	// Signature is what became of the request's signature, with the key's
	// thumbprint. It is nil if there was none, or an earlier resolver matched.
	Signature *signature.Result
	// Domain is the registrable domain of a verified signer that is not a
	// listed operator. All signers under one domain share a budget.
	Domain string
	// Issuer is a keyed hash of the address that a visitor's pass was issued to,
	// after one of its /48 and a dot if it is IPv6. All visitors with one Issuer share a
	// budget.
	Issuer string

	// Err holds the errors of resolvers that failed before one matched.
	Err error
}

// A Request is what a [Resolver] has to go on.
type Request struct {
	// HTTP is the request being served. A resolver that reads the body must
	// put back one that yields the same bytes.
	HTTP *http.Request
	// Addr is the client address, as far as trusted proxies vouch for it.
	Addr netip.Addr
	// Proxied reports whether the peer is a trusted proxy.
	Proxied bool
	// Kind is what the User-Agent says the caller is.
	Kind Kind
	// Now is the time of the decision.
	Now time.Time
}

// A Resolver recognises one kind of caller. It must be safe for concurrent use.
type Resolver interface {
	// Resolve returns the caller's Tier and Subject, or ErrNoMatch if the
	// request is not its kind. Any other error is reported. Either way the
	// next resolver is asked: an error never refuses a request.
	Resolve(ctx context.Context, req Request) (Identity, error)
}

// A Finder is a [Resolver] that also knows its callers by name, so that an operator
// can be shown the limits that one is under.
type Finder interface {
	Resolver
	// Find returns what Resolve would for the caller with this Subject, or ErrNoMatch.
	Find(subject string) (Identity, error)
}

// ErrNoMatch is how a [Resolver] passes a request to the next one.
var ErrNoMatch = errors.New("identity: no match")

// ResolverFunc adapts a function to [Resolver].
type ResolverFunc func(ctx context.Context, req Request) (Identity, error)

// Resolve calls f.
func (f ResolverFunc) Resolve(ctx context.Context, req Request) (Identity, error) {
	return f(ctx, req)
}

// contextKey is a nil pointer, which the middleware's own context can recognise
// without an exported key.
var contextKey *Identity

// FromContext returns the Identity that the middleware gave a request.
func FromContext(ctx context.Context) (Identity, bool) {
	if id, ok := ctx.Value(contextKey).(*Identity); ok {
		return *id, true
	}
	return Identity{}, false
}

// NewContext returns a context that carries id, for testing handlers that call
// [FromContext].
func NewContext(ctx context.Context, id Identity) context.Context {
	return context.WithValue(ctx, contextKey, &id)
}
