package middleware

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

// A Statement is what one account or organisation has spent of one calendar limit.
type Statement struct {
	_ struct{}

	// Kind is "account", "org", or the name of one of Config.Resolvers. ID is the account's,
	// the organisation's name, or the resolver's Subject.
	Kind, ID string
	// Limit is the limit's name. Route or Guard names what it belongs to, unless it is the tier's.
	Limit, Route, Guard string
	// Unit is empty if the policy no longer has the limit.
	Unit Unit
	// Quota is the one that the latest requests were held to.
	Quota int64
	// Previous is zero if nothing was spent in the period before Current.
	Current, Previous Spend
}

// A Spend is what was spent in one period. Holds are no part of it.
//
//	From, Until time.Time // in UTC
//	Spent       int64
type Spend = limiter.Spend

// Statements lists, from the figures that are enforced, whoever has spent any of a calendar
// limit in its current period or the one before. They are in the order of their fields.
//
// The error wraps [errors.ErrUnsupported] unless the Store is a [limiter.BillingStore].
func (m *Middleware) Statements(ctx context.Context) ([]Statement, error) {
	stored, err := m.meter.Ledger.Statements(ctx)
	if err != nil {
		return nil, err
	}
	units := m.policy.Load().calendarUnits()
	all := make([]Statement, len(stored))
	for i, s := range stored {
		all[i] = Statement{Unit: units[s.Name], Quota: s.Quota, Current: s.Current, Previous: s.Previous}
		all[i].Kind, all[i].ID = splitPayer(s.Payer)
		all[i].Route, all[i].Guard, all[i].Limit = limits.ParseBucketName(s.Name)
	}
	slices.SortFunc(all, func(a, b Statement) int {
		return cmp.Or(
			strings.Compare(a.Kind, b.Kind), strings.Compare(a.ID, b.ID),
			strings.Compare(a.Limit, b.Limit), strings.Compare(a.Route, b.Route), strings.Compare(a.Guard, b.Guard),
		)
	})
	return all, nil
}

// splitPayer undoes the quoting of an unusual caller's name.
func splitPayer(payer string) (kind, id string) {
	if org, isOrg := strings.CutPrefix(payer, limits.OrgPrefix); isOrg {
		return orgSource, org
	}
	kind, id, _ = strings.Cut(payer, ":")
	if plain, err := strconv.Unquote(id); err == nil && id[0] == '"' {
		return kind, plain
	}
	return kind, id
}

// calendarUnits returns what each calendar limit counts, by its name in the store.
func (p *policy) calendarUnits() map[string]Unit {
	units := map[string]Unit{}
	for _, plan := range p.plans() {
		for _, l := range plan.Stated() {
			if l.Resets != limiter.Rolling {
				units[l.BucketName()] = l.Unit
			}
		}
	}
	return units
}
