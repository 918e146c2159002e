package middleware

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

// Usage is how much of its budgets a caller has left.
type Usage struct {
	_ [0]func()

	// BlockedFor is what is left of a block by [Middleware.Block].
	BlockedFor time.Duration
	// BlockMode is Shadow if such a block would refuse none of the caller's requests.
	BlockMode Mode
	// Limits has the tier's limits, then the routes' and the guards'. Buckets that
	// are keyed on part of a request, such as an email, are not among them. The
	// retry budget is, as "retry", once some of it is spent.
	Limits []LimitUsage
	// Unlisted describes the rules that can refuse the caller whatever Limits says:
	// denials, and limits that are keyed on part of a request.
	Unlisted []string
}

// LimitUsage is one limit of a [Usage]. Its Quota is the caller's own.
type LimitUsage struct {
	Limit
	// Route or Guard names what the limit belongs to, unless it is the tier's.
	Route, Guard string
	// Remaining is what is not spent. Held is the part of it that requests in flight hold.
	Remaining, Held int64
	// Spent is, for a calendar quota, all that this period has cost, which may be more than
	// the Quota. For a window, or in a Store that is no [limiter.BillingStore], it is at most that.
	Spent int64
	// Reset is the time until Remaining is the whole Quota again.
	Reset time.Duration
	// Blocked reports that the caller crossed the limit, and its Block lasts.
	Blocked bool
	// Mode is Shadow if the limit refuses none of the caller's requests.
	Mode Mode
}

// Usage reads a caller's budgets, and charges nothing. id is from [Middleware.Caller],
// a [Decision] or a request's context. Each call to the Store has Config.StoreTimeout.
func (m *Middleware) Usage(ctx context.Context, id identity.Identity) (Usage, error) {
	p := m.policy.Load()
	if id.Caller == "" {
		return Usage{}, errNoCaller
	}
	if p.tierIndex(id.Tier) < 0 {
		return Usage{}, fmt.Errorf("botbudget: the policy has no tier %.40q", id.Tier)
	}
	now := p.now()
	caller := p.callers.CallerOf(ctx, id, now)
	heirs := inquiry{ctx: ctx, now: now, ledger: m.meter.Ledger}
	lines := p.holdings(&caller, heirs.inherits, Shadow, Enforce)
	enforced := p.holdings(&caller, heirs.inherits, Enforce)
	blockedFor := m.blockedFor(&caller, now, heirs.inherits)
	if heirs.err != nil {
		return Usage{}, heirs.err
	}
	states, err := m.meter.Ledger.Read(ctx, now, m.bucketsOf(lines, &caller))
	if err != nil {
		return Usage{}, err
	}
	usage := Usage{BlockedFor: blockedFor, BlockMode: p.blockMode(&caller), Unlisted: p.denials(&caller)}
	for i, l := range lines {
		state := states[i]
		keyedOnRequest := l.Key != nil && !l.ByOrg && l.Key.OwnerOf(&caller.Identity, heirs.inherits) == ""
		if keyedOnRequest {
			usage.Unlisted = append(usage.Unlisted, describeKeyed(l.Compiled))
		}
		// These say nothing until they are used.
		standsIn := l.Compiled == limits.RetryFloor || l.Key != nil && l.Owner == id.Caller
		if standsIn && state.Reset == 0 {
			continue
		}
		mode := Shadow
		if slices.ContainsFunc(enforced, func(other limits.Line) bool { return l.SameBucket(&other) }) {
			mode = Enforce
		}
		usage.Limits = append(usage.Limits, usageOf(l.Compiled, state, mode))
	}
	return usage, nil
}

func usageOf(l *limits.Compiled, state limiter.State, mode Mode) LimitUsage {
	u := LimitUsage{
		Limit: limits.Copy(l.Limit), Route: l.Route, Guard: l.Guard,
		Spent: state.Spent, Reset: state.Reset, Blocked: state.Blocked, Mode: mode,
	}
	if !state.Blocked {
		u.Remaining, u.Held = state.Remaining+state.Held, state.Held
		u.Spent = max(u.Spent, l.Quota-u.Remaining)
	}
	return u
}

// holdings returns the buckets that a caller's requests can pay into, under rules in the
// given modes. An organisation's members may be in any tier.
func (p *policy) holdings(caller *identify.Caller, inherits keyed.Inherits, modes ...Mode) []limits.Line {
	org := isOrg(&caller.Identity)
	var plans []*limits.Plan
	for i := range p.tiers {
		if !org && i != caller.TierIndex {
			continue
		}
		for _, cl := range p.classes {
			if slices.Contains(modes, cl.rules[i].mode()) {
				plans = append(plans, cl.rules[i].inForce())
			}
		}
	}
	for _, g := range p.guards {
		if g.mayApplyTo(caller) && slices.Contains(modes, modeOf(g.mode, p.tiers[caller.TierIndex].mode, p.mode)) {
			plans = append(plans, g.limits)
		}
	}
	if len(plans) == 0 {
		return nil
	}
	lines := p.linesIn(plans, caller, inherits)
	if org {
		return ownLines(lines, &caller.Identity)
	}
	return lines
}

// linesIn returns the caller's buckets of the plans' limits, and its retry floor.
func (p *policy) linesIn(plans []*limits.Plan, caller *identify.Caller, inherits keyed.Inherits) []limits.Line {
	var all []*limits.Compiled
	for _, plan := range plans {
		all = append(all, p.sets.For(plan, &caller.Payer).Limits...)
	}
	return limits.Holdings(&caller.Payer, append(all, limits.RetryFloor), inherits)
}

// ownLines keeps the buckets that nobody else pays into.
func ownLines(lines []limits.Line, id *identity.Identity) []limits.Line {
	return slices.DeleteFunc(lines, func(l limits.Line) bool {
		if l.Owner == id.Caller {
			return isOrg(id)
		}
		keyedOnIt := l.Key != nil && (isOrg(id) || id.Source == identity.SourceAddress)
		return !keyedOnIt
	})
}

func (m *Middleware) bucketsOf(lines []limits.Line, caller *identify.Caller) []limiter.Bucket {
	buckets := make([]limiter.Bucket, len(lines))
	for i := range lines {
		lines[i].Describe(&buckets[i], &caller.Payer, m.meter.Ledger.Bills)
	}
	return buckets
}
