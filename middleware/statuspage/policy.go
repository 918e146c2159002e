package statuspage

import (
	"reflect"
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// A policyRow holds terms for each of its tiers on each of its routes.
type policyRow struct {
	Routes []route         `json:"routes"`
	Tiers  []identity.Tier `json:"tiers"`
	terms
}

type route struct {
	Name  string   `json:"name"`
	Match []string `json:"match,omitempty"`
	When  string   `json:"when,omitempty"`
}

type terms struct {
	Mode       middleware.Mode `json:"mode,omitempty"`
	Exempt     bool            `json:"exempt,omitempty"`
	Unmetered  bool            `json:"unmetered,omitempty"`
	Deny       []identity.Kind `json:"deny,omitempty"`
	Cost       int64           `json:"cost,omitempty"`
	Limits     limits          `json:"limits,omitempty"`
	InFlight   int             `json:"in_flight,omitempty"`
	RetryRatio *float64        `json:"retry_ratio,omitempty"`
}

// A guardRow is a guard that is in force.
type guardRow struct {
	Name    string                 `json:"name"`
	When    string                 `json:"when"`
	Mode    middleware.Mode        `json:"mode"`
	Exempt  bool                   `json:"exempt,omitempty"`
	Deny    bool                   `json:"deny,omitempty"`
	Require middleware.Requirement `json:"require,omitempty"`
	Limits  limits                 `json:"limits,omitempty"`
}

func guardRows(guards []middleware.GuardRule) []guardRow {
	rows := []guardRow{}
	for _, g := range guards {
		rows = append(rows, guardRow{g.Name, g.When, g.Mode, g.Exempt, g.Deny, g.Require, limitsOf(g.Limits)})
	}
	return rows
}

func termsOf(r middleware.Rule) terms {
	t := terms{Mode: r.Mode, Exempt: r.Exempt, Unmetered: r.Unmetered, Deny: r.Deny}
	if !r.Exempt {
		t.InFlight = r.InFlight
	}
	if r.Exempt || r.Unmetered {
		if len(r.Deny) == 0 && t.InFlight == 0 {
			t.Mode = "" // nothing can be refused, so the modes do not differ
		}
		return t
	}
	t.Cost = r.Cost
	if !r.IgnoreRetries {
		t.RetryRatio = &r.RetryRatio
	}
	t.Limits = limitsOf(r.Limits)
	return t
}

// fold merges the tiers that a route treats alike, and then the routes that
// treat the same tiers alike.
func fold(rules []middleware.Rule) []policyRow {
	var byRoute, rows []policyRow
	for _, r := range rules {
		t := termsOf(r)
		i := slices.IndexFunc(byRoute, func(row policyRow) bool {
			return row.Routes[0].Name == r.Route && reflect.DeepEqual(row.terms, t)
		})
		if i < 0 {
			i, byRoute = len(byRoute), append(byRoute, policyRow{Routes: []route{{r.Route, r.Match, r.When}}, terms: t})
		}
		byRoute[i].Tiers = append(byRoute[i].Tiers, r.Tier)
	}
	for _, next := range byRoute {
		i := slices.IndexFunc(rows, func(row policyRow) bool {
			return slices.Equal(row.Tiers, next.Tiers) && reflect.DeepEqual(row.terms, next.terms)
		})
		if i < 0 {
			rows = append(rows, next)
		} else {
			rows[i].Routes = append(rows[i].Routes, next.Routes...)
		}
	}
	return rows
}
