package policytext

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

const defaultClass = "default"

// A class is the rules of one route, one for each tier.
type class []middleware.Rule

// builtIn says what the built-in classes take, since their rules do not.
var builtIn = map[string]string{
	"robots": "/robots.txt", "acme-challenge": "ACME challenges", "preflight": "CORS preflights",
	"mcp-housekeeping": "MCP handshakes, lists and notifications",
	"assets":           "styles, scripts, fonts, images and media", defaultClass: "every other request",
}

// classesOf groups rules by route in the order tried, so the default class is last.
func classesOf(rules []middleware.Rule) []class {
	var classes []class
	for i, r := range rules {
		if i == 0 || r.Route != rules[i-1].Route {
			classes = append(classes, nil)
		}
		classes[len(classes)-1] = append(classes[len(classes)-1], r)
	}
	slices.SortStableFunc(classes, func(a, b class) int { return cmp.Compare(a.turn(), b.turn()) })
	return classes
}

func (c class) turn() int {
	switch r := c[0]; {
	case r.When != "":
		return 1
	case len(r.Match) > 0:
		return 2
	case r.Route == "assets":
		return 3
	case r.Route == defaultClass:
		return 4
	}
	return 0 // the other built-in classes yield only to a route that names them
}

func tiers(cfg middleware.Config, classes []class) []entry {
	known := map[identity.Tier]string{identity.TierSigned: " (signed)", identity.TierCrawler: " (verified crawler)", identity.TierAnonymous: " (anonymous)"}
	var entries []entry
	for _, r := range classes[len(classes)-1] {
		e := append(entry{string(r.Tier) + known[r.Tier]}, limits(r.Limits)...)
		e.addIf(r.Mode != cfg.Mode, "mode "+string(r.Mode))
		e.addIf(!r.IgnoreRetries, fmt.Sprintf("retries: %.4g%% of first attempts", 100*r.RetryRatio))
		e.addIf(r.InFlight > 0, number(int64(r.InFlight))+" in flight for each caller")
		entries = append(entries, e)
	}
	return entries
}

func routes(cfg middleware.Config, classes []class) []entry {
	entries := make([]entry, len(classes))
	for i, c := range classes[:min(len(classes), maxEntries)] {
		entries[i] = c.describe(cfg.Mode, classes[len(classes)-1])
	}
	return entries
}

// describe gives the class's terms once for all the tiers that share them.
func (c class) describe(mode middleware.Mode, defaults class) entry {
	first := c[0]
	takes := slices.DeleteFunc([]string{few(first.Match), first.When}, func(s string) bool { return s == "" })
	e := entry{first.Route + ": " + cmp.Or(strings.Join(takes, ", when "), builtIn[first.Route])}
	if first.Exempt {
		return append(e, "exempt")
	}
	var distinct []string
	holders := map[string][]identity.Tier{}
	for i, r := range c {
		if r.Tier == identity.TierInternal {
			continue
		}
		t := terms(r, mode, defaults[i])
		if holders[t] == nil {
			distinct = append(distinct, t)
		}
		holders[t] = append(holders[t], r.Tier)
	}
	if len(distinct) == 1 {
		return append(e, distinct[0])
	}
	for _, t := range distinct {
		e = append(e, few(holders[t])+": "+t)
	}
	return e
}

// terms describes a rule, given its tier's on the default class.
func terms(r middleware.Rule, mode middleware.Mode, tier middleware.Rule) string {
	e := limits(r.Limits)
	if !r.Unmetered && slices.Equal(e, limits(tier.Limits)) {
		e = entry{"the tier's limits"}
	}
	e.addIf(r.Cost > 1, "cost "+number(r.Cost))
	e.addIf(r.LLM, "counts tokens")
	e.addIf(len(r.Deny) > 0, "denies "+few(r.Deny))
	e.addIf(r.IgnoreRetries && !r.Unmetered, "no retry budget")
	e.addIf(r.Mode != mode, "mode "+string(r.Mode))
	return strings.Join(e, "; ")
}

func guards(mode middleware.Mode, rules []middleware.GuardRule) []entry {
	var entries []entry
	for _, g := range rules {
		e := entry{g.Name + ": " + cmp.Or(g.When, "every request")}
		e.addIf(g.Exempt, "exempt")
		e.addIf(g.Deny, "denied")
		e.addIf(g.Require == middleware.RequireAccount, "needs an account")
		e.addIf(g.Require == middleware.RequirePass, "needs a pass or another proof")
		if len(g.Limits) > 0 {
			e = append(e, limits(g.Limits)...)
		}
		e.addIf(g.Mode != mode, "mode "+string(g.Mode))
		entries = append(entries, e)
	}
	return entries
}

// limits has a line for each run of limits whose buckets have the same owner.
func limits(all []middleware.Limit) entry {
	if len(all) == 0 {
		return entry{"unmetered"}
	}
	var e entry
	last := ""
	for _, l := range all {
		owner := "per " + string(cmp.Or(l.Per, middleware.PerCaller))
		if len(l.By) > 0 {
			owner = "by " + strings.Join(l.By, " and ")
		}
		if owner == last {
			e[len(e)-1] += ", " + limit(l)
		} else {
			e = append(e, owner+" "+limit(l))
		}
		last = owner
	}
	return e
}

func limit(l middleware.Limit) string {
	text := number(l.Quota)
	if l.Unit != "" && l.Unit != middleware.UnitCost {
		text += " " + string(l.Unit)
	}
	if l.Resets != "" {
		text += "/calendar " + string(l.Resets)
	} else {
		text += "/" + duration(l.Window)
	}
	if len(l.Statuses) > 0 {
		text += fmt.Sprintf(" (also status %v)", l.Statuses)
	}
	for _, mark := range l.NotifyAt {
		text += fmt.Sprintf(" (event at %.4g%%)", 100*mark)
	}
	if l.Block > 0 {
		text += " (then blocked for " + duration(l.Block) + ")"
	}
	return text
}
