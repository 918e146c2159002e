package limits

import (
	"slices"
	"strings"
)

// A List holds the limits of a tier, a route or a guard, before they are compiled.
type List []listed

type listed struct {
	Limit
	// builtIn says that the policy did not ask for the limit.
	builtIn bool
	// visitorsOnly says that anonymous callers are not under it.
	visitorsOnly bool
}

// ListOf copies the limits that a policy states.
func ListOf(stated []Limit) List {
	var list List
	for _, l := range stated {
		list = append(list, listed{Limit: Copy(l)})
	}
	return list
}

// VisitorsListOf is ListOf for limits that are stated for visitors alone.
func VisitorsListOf(stated []Limit) List {
	list := ListOf(stated)
	for i := range list {
		list[i].visitorsOnly = true
	}
	return list
}

// Over returns l with those limits of base that it does not replace. One that stays beside
// a limit of its name is renamed, since the two would share a bucket.
func (l List) Over(base List) List {
	var kept List
	for _, b := range base {
		if l.replaces(b.Per) {
			continue
		}
		for l.Only(b.Per).has(b.Name) {
			b.Name = string(b.Per) + "-" + b.Name
		}
		kept = append(kept, b)
	}
	return append(kept, l...)
}

// Only returns the limits that have one of the given Pers.
func (l List) Only(pers ...Per) List {
	return slices.DeleteFunc(slices.Clone(l), func(member listed) bool { return !slices.Contains(pers, member.Per) })
}

// Written returns the limits that the policy asked for.
func (l List) Written() List {
	return slices.DeleteFunc(slices.Clone(l), func(member listed) bool { return member.builtIn })
}

// replaces reports whether the list takes the place of others' limits of a Per.
func (l List) replaces(per Per) bool {
	return slices.ContainsFunc(l, func(member listed) bool { return member.Per == per && !member.adds() })
}

func (l List) has(name string) bool {
	return slices.ContainsFunc(l, func(member listed) bool { return strings.EqualFold(member.Name, name) })
}

func (l List) countsTokens() bool {
	return slices.ContainsFunc(l, func(member listed) bool { return member.Unit == UnitTokens && !member.adds() })
}
