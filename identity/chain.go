package identity

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/internal/clientaddr"
)

// maxSubject is the longest subject that appears whole in a Caller.
const maxSubject = 200

var errNoSubject = errors.New("matched with an empty Subject")

// A Link is a resolver in a [Chain].
type Link struct {
	// Name becomes the Source of the resolver's callers, and keeps their
	// budgets apart from every other resolver's.
	Name     string
	Resolver Resolver
}

// A Chain is a list of resolvers in the order in which they are asked. Names
// must be distinct and hold no colon.
type Chain []Link

// Resolve returns the first match. If there is none the caller is anonymous,
// and is known by its IPv4 address or its IPv6 /64.
func (c Chain) Resolve(ctx context.Context, req Request) Identity {
	id := Identity{Addr: req.Addr, Kind: req.Kind}
	c.resolve(ctx, &req, &id)
	return id
}

// Demote returns who the caller would be if the resolver that matched id had
// not. What was learned about the request stays on the result.
func (c Chain) Demote(ctx context.Context, req Request, id Identity) Identity {
	matched := slices.IndexFunc(c, func(l Link) bool { return l.Name == id.Source })
	if matched < 0 {
		return id
	}
	without := Identity{
		Addr: id.Addr, Kind: id.Kind, EndOperator: id.EndOperator,
		Signature: id.Signature, Claim: id.Claim, Err: id.Err,
	}
	c[matched+1:].resolve(ctx, &req, &without)
	return without
}

func (c Chain) resolve(ctx context.Context, req *Request, id *Identity) {
	for _, link := range c {
		got, err := link.Resolver.Resolve(ctx, *req)
		// A proof that failed is still worth recording.
		if got.Signature != nil {
			id.Signature = got.Signature
		}
		if got.Claim != nil {
			id.Claim = got.Claim
		}
		if err == nil && got.Subject == "" {
			err = errNoSubject
		}
		if err == nil {
			id.Tier, id.Subject = got.Tier, got.Subject
			id.Org, id.Quotas, id.BillingDay = got.Org, got.Quotas, got.BillingDay
			id.Domain, id.Issuer = got.Domain, got.Issuer
			id.Source = link.Name
			id.Caller = link.Name + ":" + printable(got.Subject)
			return
		}
		if !errors.Is(err, ErrNoMatch) {
			id.Err = errors.Join(id.Err, fmt.Errorf("resolver %s: %w", link.Name, err))
		}
	}
	id.Tier = TierAnonymous
	id.Source = SourceAddress
	id.Caller = AddressCaller(req.Addr)
	id.Subject = id.Caller[len(SourceAddress)+1:]
}

// AddressCaller returns the [Identity.Caller] of an anonymous caller at addr.
// An IPv6 host picks its own address within a /64, so the /64 is the caller.
// An IPv4 client that arrives through NAT64, 6to4 or Teredo is its IPv4 address.
func AddressCaller(addr netip.Addr) string {
	var buf [48]byte
	b := append(buf[:0], SourceAddress+":"...)
	switch metered := clientaddr.Metered(addr); {
	case metered.IsSingleIP():
		b = metered.Addr().AppendTo(b)
	case metered.IsValid():
		b = metered.AppendTo(b)
	default:
		b = append(b, "unknown"...)
	}
	return string(b)
}

// printable makes a subject fit for keys, headers and logs, keeping distinct
// subjects distinct.
func printable(subject string) string {
	if subject[0] == '"' || strings.ContainsFunc(subject, func(r rune) bool { return r <= ' ' || r > '~' }) {
		subject = strconv.QuoteToASCII(subject)
	}
	if len(subject) <= maxSubject {
		return subject
	}
	sum := sha256.Sum256([]byte(subject))
	return subject[:maxSubject] + "#" + hex.EncodeToString(sum[:16])
}
