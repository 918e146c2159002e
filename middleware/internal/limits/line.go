package limits

import (
	"cmp"
	"slices"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
)

// A Line is one bucket that a request pays into.
type Line struct {
	*Compiled
	Owner string
	// Fixed is what the request costs here, if that is not its own cost.
	Fixed int64
	// Reserved is what it takes from the bucket up front.
	Reserved int64
}

// CostOf returns what a request whose own cost is given costs on this line.
func (l *Line) CostOf(own int64) int64 {
	if l.Fixed > 0 {
		return l.Fixed
	}
	return own
}

// OrgPrefix begins the name of an organisation as a payer.
const OrgPrefix = "org:"

// Describe makes an empty bucket the line's, with nothing to take from it. bills says that
// the store is a limiter.BillingStore. A Bucket is large, so it is filled where it stands.
func (l *Line) Describe(b *limiter.Bucket, p *Payer, bills bool) {
	b.Owner, b.Name, b.Debt = l.Owner, l.bucket, l.Own
	b.Quota, b.Window, b.Period, b.Block = l.Quota, l.Window, l.Resets, l.Block
	if bills && p.Vouched {
		b.Name, b.Payer = l.ofAccount, l.payer(p)
	}
	if bills && l.Resets != limiter.Rolling {
		b.Billing.Day = 1
	}
	if b.Payer != "" && l.Resets == limiter.Monthly {
		b.Billing.Day = min(max(p.BillingDay, 1), 31)
	}
}

// payer is empty unless the bucket is the caller's own, or its organisation's.
func (l *Line) payer(p *Payer) string {
	switch {
	case l.Owner == p.Caller:
		return p.Caller
	case l.ByOrg:
		return OrgPrefix + p.Org
	}
	return ""
}

// SameBucket reports whether two lines pay into one bucket.
func (l *Line) SameBucket(other *Line) bool {
	return l.bucket == other.bucket && l.Owner == other.Owner
}

// Holdings returns the buckets that are known to be a payer's without a request, each
// once. A limit that is keyed on part of a request stands for the bucket that the payer
// has when that part is missing.
func Holdings(p *Payer, limits []*Compiled, inherits keyed.Inherits) []Line {
	var lines []Line
	seen := map[[2]string]bool{}
	for _, l := range limits {
		owner := l.Owner(p)
		if l.Key != nil {
			owner = cmp.Or(l.Key.OwnerOf(&p.Identity, inherits), owner)
		}
		if key := [2]string{owner, l.bucket}; !seen[key] {
			seen[key] = true
			lines = append(lines, Line{Compiled: l, Owner: owner})
		}
	}
	// A signer that is known only by name has no address.
	return slices.DeleteFunc(lines, func(l Line) bool { return l.byAddress && !p.Addr.IsValid() })
}
