package statuspage

import (
	"fmt"
	"reflect"
	"slices"
	"time"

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
}

type terms struct {
	Mode       middleware.Mode `json:"mode,omitempty"`
	Exempt     bool            `json:"exempt,omitempty"`
	Unmetered  bool            `json:"unmetered,omitempty"`
	Deny       []identity.Kind `json:"deny,omitempty"`
	Cost       int64           `json:"cost,omitempty"`
	Limits     []limit         `json:"limits,omitempty"`
	RetryRatio *float64        `json:"retry_ratio,omitempty"`
}

type limit struct {
	Name   string          `json:"name"`
	Quota  int64           `json:"quota"`
	Unit   middleware.Unit `json:"unit"`
	Window seconds         `json:"window_seconds"`
	Per    middleware.Per  `json:"per"`
	Block  seconds         `json:"block_seconds,omitempty"`
}

type seconds int64

// String uses the largest unit that divides s.
func (s seconds) String() string {
	switch {
	case s%86400 == 0:
		return fmt.Sprintf("%dd", s/86400)
	case s%3600 == 0:
		return fmt.Sprintf("%dh", s/3600)
	case s%60 == 0:
		return fmt.Sprintf("%dm", s/60)
	}
	return fmt.Sprintf("%ds", s)
}

func termsOf(r middleware.Rule) terms {
	t := terms{Mode: r.Mode, Exempt: r.Exempt, Unmetered: r.Unmetered, Deny: r.Deny}
	if r.Exempt || r.Unmetered {
		if len(r.Deny) == 0 {
			t.Mode = "" // nothing can be refused, so the modes do not differ
		}
		return t
	}
	t.Cost = r.Cost
	if !r.IgnoreRetries {
		t.RetryRatio = &r.RetryRatio
	}
	for _, l := range r.Limits {
		t.Limits = append(t.Limits, limit{l.Name, l.Quota, l.Unit, seconds(l.Window / time.Second), l.Per, seconds(l.Block / time.Second)})
	}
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
			i, byRoute = len(byRoute), append(byRoute, policyRow{Routes: []route{{r.Route, r.Match}}, terms: t})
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

// ByPer groups the limits by who shares them.
func (t terms) ByPer() [][]limit {
	var groups [][]limit
	for _, l := range t.Limits {
		i := slices.IndexFunc(groups, func(g []limit) bool { return g[0].Per == l.Per })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], l)
	}
	return groups
}
