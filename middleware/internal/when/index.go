package when

import (
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"
)

const (
	// maxPerKey bounds the conditions that are kept under one key, and so the comparisons.
	maxPerKey = 32
	// maxKeyedPrefixes keeps long lists of addresses from being copied into keys.
	maxKeyedPrefixes = 100
)

// An Index finds a condition that covers another, in a time that does not depend on how many it
// holds. Like [Condition.Covers], it may miss one. The zero Index is empty.
type Index struct {
	byKey map[key][]entry
	added int
}

type entry struct {
	*Condition
	name  string
	order int
}

// A key is one member of a clause, or the text that a glob starts with. The zero key is for
// conditions that have no other.
type key struct {
	clause, text string
	isStart      bool
}

// Add files a condition under the members of one clause: a condition that it covers must have
// that clause too. It picks the clause that the fewest others are filed under.
func (x *Index) Add(name string, c *Condition) {
	keys := []key{{}}
	clauses := slices.DeleteFunc(c.keyedClauses(), func(k keyedClause) bool { return k.prefixes() > maxKeyedPrefixes })
	if len(clauses) > 0 {
		byCrowding := func(a, b keyedClause) int { return len(x.byKey[a.keys()[0]]) - len(x.byKey[b.keys()[0]]) }
		keys = slices.MinFunc(clauses, byCrowding).keys()
	}
	if x.byKey == nil {
		x.byKey = map[key][]entry{}
	}
	x.added++
	for _, k := range keys {
		filed := x.byKey[k]
		isFiled := len(filed) > 0 && filed[len(filed)-1].Condition == c
		if len(filed) < maxPerKey && !isFiled {
			x.byKey[k] = append(filed, entry{c, name, x.added})
		}
	}
}

// Covering returns the name of the first condition added that covers c.
func (x *Index) Covering(c *Condition) (name string, found bool) {
	for _, e := range x.candidates(c) {
		if e.Covers(c) {
			return e.name, true
		}
	}
	return "", false
}

// candidates returns the entries that may cover c, in the order of adding.
func (x *Index) candidates(c *Condition) []entry {
	entries := slices.Clone(x.byKey[key{}])
	for _, clause := range c.keyedClauses() {
		for _, k := range clause.coveringKeys() {
			entries = append(entries, x.byKey[k]...)
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.order - b.order })
	return slices.Compact(entries)
}

// A keyedClause is a list of which any member may hold. It has globs, names or addrs.
type keyedClause struct {
	name  string
	globs globs
	names []string
	addrs *bart.Lite
}

// keyedClauses returns those that have members.
func (c *Condition) keyedClauses() []keyedClause {
	all := []keyedClause{
		{name: "path", globs: c.paths}, {name: "host", globs: c.hosts}, {name: "method", globs: c.methods},
		{name: "network", globs: c.networks}, {name: "caller", globs: c.callers}, {name: "operation", globs: c.operations},
		{name: "route", names: c.routes}, {name: "addr", addrs: c.addrs},
	}
	for _, f := range slices.Concat(c.query, c.header) {
		all = append(all, keyedClause{name: "field " + f.name, globs: f.values})
	}
	return slices.DeleteFunc(all, func(k keyedClause) bool { return len(k.globs)+len(k.names)+k.prefixes() == 0 })
}

func (k keyedClause) prefixes() int {
	if k.addrs == nil {
		return 0
	}
	return k.addrs.Size()
}

// keys returns those of every member.
func (k keyedClause) keys() (keys []key) {
	for _, g := range k.globs {
		keys = append(keys, key{k.name, g.head + g.tail, false})
		if g.tail != "" {
			keys = append(keys, key{k.name, g.head, true})
		}
	}
	for _, name := range k.names {
		keys = append(keys, key{k.name, name, false})
	}
	if k.addrs != nil {
		for p := range k.addrs.All() {
			keys = append(keys, key{k.name, p.String(), false})
		}
	}
	return keys
}

// coveringKeys returns the keys of all that can cover the first member.
func (k keyedClause) coveringKeys() (keys []key) {
	switch {
	case k.globs != nil:
		g := k.globs[0]
		keys = append(keys, key{k.name, g.head + g.tail, false})
		start := g.head + "/" // "/a/**" matches "/a"
		for end := range len(start) + 1 {
			keys = append(keys, key{k.name, start[:end], true})
		}
	case k.names != nil:
		keys = append(keys, key{k.name, k.names[0], false})
	default:
		for first := range k.addrs.All() {
			for bits := range first.Bits() + 1 {
				keys = append(keys, key{k.name, netip.PrefixFrom(first.Addr(), bits).Masked().String(), false})
			}
			break
		}
	}
	return keys
}
