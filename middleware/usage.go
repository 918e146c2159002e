package middleware

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

// Usage is how much of its budgets a caller has left.
type Usage struct {
	_ [0]func()

	// BlockedFor is what is left of a block by [Middleware.Block].
	BlockedFor time.Duration
	// Limits has the tier's limits, then the routes' and the guards'. Buckets that
	// are keyed on part of a request, such as an email, are not among them. The
	// retry budget is, as "retry", once some of it is spent.
	Limits []LimitUsage
}

// LimitUsage is one limit of a [Usage]. Its Quota is the caller's own.
type LimitUsage struct {
	Limit
	// Route or Guard names what the limit belongs to, unless it is the tier's.
	Route, Guard string
	Remaining    int64
	// Reset is the time until Remaining is the whole Quota again.
	Reset time.Duration
	// Blocked reports that the caller crossed the limit, and its Block lasts.
	Blocked bool
}

// Usage reads a caller's budgets, and charges nothing. id is from [Middleware.Caller],
// a [Decision] or a request's context.
func (m *Middleware) Usage(ctx context.Context, id identity.Identity) (Usage, error) {
	p := m.policy.Load()
	if id.Caller == "" {
		return Usage{}, errNoCaller
	}
	if p.classes[0].plans[id.Tier] == nil {
		return Usage{}, fmt.Errorf("botbudget: the policy has no tier %.40q", id.Tier)
	}
	now := p.now()
	items := p.holdings(ctx, &id, now)
	buckets := make([]limiter.Bucket, len(items))
	for i := range items {
		buckets[i] = items[i].Bucket(0)
	}
	states, err := m.meter.Ledger.Read(ctx, now, buckets)
	if err != nil {
		return Usage{}, err
	}
	usage := Usage{BlockedFor: m.blockedFor(&id, now)}
	for i, it := range items {
		// These say nothing until they are used.
		standsIn := it.Limit == limits.RetryFloor || it.Key != nil && it.Owner == id.Caller
		if s := states[i]; !standsIn || s.Reset > 0 {
			usage.Limits = append(usage.Limits, LimitUsage{
				Limit: limitOf(it.Spec), Route: it.Route, Guard: it.Guard, Remaining: s.Remaining, Reset: s.Reset, Blocked: s.Blocked,
			})
		}
	}
	return usage, nil
}

// holdings returns the buckets that a caller's requests can pay into.
func (p *policy) holdings(ctx context.Context, id *identity.Identity, now time.Time) []limits.Item {
	req := identity.Request{HTTP: new(http.Request).WithContext(ctx), Now: now}
	payer, tiers := limits.Payer{Identity: id, Network: p.callers.Network(&req, id)}, []identity.Tier{id.Tier}
	if isOrg(id) {
		tiers = sortedTiers(p.classes[0].plans)
	}
	var held limits.Holdings
	for _, tier := range tiers {
		for _, cl := range p.classes {
			held.Add(payer, cl.plans[tier].inForce().For(payer).Limits)
		}
	}
	for _, g := range p.guards {
		if id.Tier != identity.TierInternal && (isOrg(id) || g.when.MayHoldFor(id)) {
			held.Add(payer, g.limits.For(payer).Limits)
		}
	}
	held.Add(payer, []*limits.Limit{limits.RetryFloor})
	return slices.DeleteFunc(held.Items, func(it limits.Item) bool { return isOrg(id) && !owns(id, &it) })
}
