// Package policyfile adds to the text of a policy, and keeps the rest as it was written.
package policyfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/middleware"
)

// An Edit is what to add to a policy.
type Edit struct {
	// Guards follow the policy's own. Only the fields that suggestions use are written.
	Guards []middleware.Guard
	// Passes and Capacity turn those on, with auto. Like a guard, they have the policy's mode.
	Passes, Capacity bool
}

// YAML returns the edit as top-level keys.
func (e Edit) YAML() string {
	lines := e.settings()
	if len(e.Guards) > 0 {
		lines = append(append(lines, "guards:"), e.guardLines("  ")...)
	}
	return strings.Join(append(lines, ""), "\n")
}

func (e Edit) settings() (lines []string) {
	if e.Passes {
		lines = append(lines, "visitor_secrets: auto")
	}
	if e.Capacity {
		lines = append(lines, "capacity: {in_flight: auto}")
	}
	return lines
}

// guardLines returns the guards as the items of a block sequence.
func (e Edit) guardLines(indent string) (lines []string) {
	for _, g := range e.Guards {
		lead := "- "
		for _, field := range fields(g) {
			lines, lead = append(lines, indent+lead+field), "  "
		}
	}
	return lines
}

// flowGuards returns the guards as the items of a flow sequence.
func (e Edit) flowGuards() string {
	var items []string
	for _, g := range e.Guards {
		items = append(items, "{"+strings.Join(fields(g), ", ")+"}")
	}
	return strings.Join(items, ", ")
}

func fields(g middleware.Guard) []string {
	when := slices.Concat(list("method", g.When.Method), list("path", g.When.Path), list("kind", g.When.Kind), list("tier", g.When.Tier))
	for _, name := range slices.Sorted(maps.Keys(g.When.Header)) {
		when = append(when, "header: {"+list(name, g.When.Header[name])[0]+"}")
	}
	all := []string{"name: " + scalar(g.Name), "when: {" + strings.Join(when, ", ") + "}"}
	if g.Deny {
		return append(all, "deny: true")
	}
	if g.Require != "" {
		return append(all, "require: "+string(g.Require))
	}
	var limits []string
	for _, l := range g.Limits {
		text := fmt.Sprintf("name: %s, quota: %d, window: %.0fm", scalar(l.Name), l.Quota, l.Window.Minutes())
		if l.Unit != "" {
			text += ", unit: " + string(l.Unit)
		}
		if len(l.Statuses) > 0 {
			text += ", statuses: " + strings.ReplaceAll(fmt.Sprint(l.Statuses), " ", ", ")
		}
		limits = append(limits, "{"+text+"}")
	}
	return append(all, "limits: ["+strings.Join(limits, ", ")+"]")
}

// list returns the key with its values, or nothing if it has none.
func list[S ~string](key string, values []S) []string {
	if len(values) == 0 {
		return nil
	}
	var items []string
	for _, v := range values {
		items = append(items, scalar(string(v)))
	}
	return []string{key + ": [" + strings.Join(items, ", ") + "]"}
}

var plain = regexp.MustCompile(`^[A-Za-z/][\w./-]*$`)

func scalar(s string) string {
	if plain.MatchString(s) {
		return s
	}
	return strconv.Quote(s)
}
