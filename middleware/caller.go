package middleware

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/identify"
)

// ErrUnknownCaller is wrapped by the error for a name or an identity that no caller
// can have.
var ErrUnknownCaller = identify.ErrUnknown

// Caller returns the identity that a name stands for: an address, an account's ID, a
// caller as a [Decision] names it, or "org:NAME" for an organisation. IDs and NAME are
// exact, and may be quoted as in Go. The callers of a resolver that is no [identity.Finder]
// are taken to be in the account tier.
func (m *Middleware) Caller(name string) (identity.Identity, error) {
	p := m.policy.Load()
	name = strings.TrimSpace(name)
	id, err := p.callers.Find(name, p.now())
	if org, ok := strings.CutPrefix(name, orgSource+":"); ok && org != "" && errors.Is(err, ErrUnknownCaller) {
		return orgNamed(org), nil
	}
	if subject, ok := strings.CutPrefix(name, identity.SourceVisitor+":"); ok && subject != "" && p.passes != nil {
		return identity.Identity{Tier: identity.TierVisitor, Source: identity.SourceVisitor, Subject: subject, Caller: name}, nil
	}
	return id, err
}

// Reset gives a caller its own budgets back, whole, in every tier, and ends the blocks
// that its limits began. What it shares with others stays: reset an organisation by
// its own name. id is from [Middleware.Caller], a [Decision] or a request's context.
//
// The error wraps [errors.ErrUnsupported] unless the Store is a [limiter.Resetter].
func (m *Middleware) Reset(ctx context.Context, id identity.Identity) error {
	if id.Caller == "" {
		return errNoCaller
	}
	p := m.policy.Load()
	now := p.now()
	caller := p.callers.CallerOf(ctx, id, now)
	heirs := inquiry{ctx: ctx, now: now, ledger: m.meter.Ledger}
	lines := ownLines(p.linesIn(p.plans(), &caller, heirs.inherits), &id)
	if heirs.err != nil {
		return heirs.err
	}
	return m.meter.Ledger.Reset(ctx, now, m.bucketsOf(lines, &caller))
}

// Block refuses a caller for d, on every route that is not exempt, in place of any
// earlier block. It is in force here at once, and on the replicas that share the Store
// within 2 s. d is at most limiter.MaxWindow.
//
// The error wraps [errors.ErrUnsupported] unless the Store is a [limiter.BlockList].
func (m *Middleware) Block(ctx context.Context, id identity.Identity, d time.Duration) error {
	if d <= 0 || d > limiter.MaxWindow {
		return fmt.Errorf("botbudget: a block of %v: use a positive duration of at most 366 days", d)
	}
	return m.setBlock(ctx, &id, d)
}

// Unblock ends a block by [Middleware.Block], if there is one. [Middleware.Reset]
// ends those that limits began.
func (m *Middleware) Unblock(ctx context.Context, id identity.Identity) error {
	return m.setBlock(ctx, &id, 0)
}

var errNoCaller = fmt.Errorf("%w: the identity has no Caller; get one from Middleware.Caller", ErrUnknownCaller)

func (m *Middleware) setBlock(ctx context.Context, id *identity.Identity, d time.Duration) error {
	if id.Caller == "" {
		return errNoCaller
	}
	now := m.policy.Load().now()
	names, err := m.blockNames(ctx, now, id, d)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := m.meter.Ledger.SetBlock(ctx, now, name, d); err != nil {
			return err
		}
	}
	return nil
}
