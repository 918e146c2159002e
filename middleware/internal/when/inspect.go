package when

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gaissmai/bart"
)

// NeedsNetwork reports whether Judge reads Request.Network.
func (c *Condition) NeedsNetwork() bool {
	return c.networks != nil || c.not != nil && c.not.NeedsNetwork()
}

// NamesRoute reports whether the condition asks for the route by name, outside its Not.
func (c *Condition) NamesRoute(name string) bool { return slices.Contains(c.routes, name) }

// NamesPath reports whether the condition lists paths, to take them in or to leave them out.
func (c *Condition) NamesPath() bool { return c.paths != nil || c.not != nil && c.not.NamesPath() }

// ReadsLabels reports whether a caller can turn the condition by a header or a query, which
// need not change what the request does. The User-Agent is such a header.
func (c *Condition) ReadsLabels() bool {
	return c.header != nil || c.query != nil || c.kinds != nil || c.not != nil && c.not.ReadsLabels()
}

// ReadsCall reports whether an MCP request's body can turn the condition. It can decide the route too.
func (c *Condition) ReadsCall() bool {
	return c.operations != nil || c.routes != nil || c.not != nil && c.not.ReadsCall()
}

// NamesOperation reports whether the condition spells out the operation, outside its Not.
func (c *Condition) NamesOperation(name string) bool {
	return slices.ContainsFunc(c.operations, func(g *glob) bool { return g.source == name })
}

// Never says why the condition can never hold. It returns "" if it finds no reason.
func (c *Condition) Never() string {
	switch {
	case c.networks != nil && !c.hasNetworks:
		return "it names a network, but the policy has no source of networks"
	case c.operations != nil && !c.hasOperations:
		return "it names an operation, but the policy has no mcp_paths"
	case c.callers != nil && !slices.ContainsFunc(c.callers, (*glob).mayBeCaller):
		return `a caller starts with its source, as in "account:ann" or "ip:192.0.2.1"`
	case c.paths != nil && !slices.ContainsFunc(c.paths, (*glob).mayBeCleanPath):
		return "paths are matched without empty or dot segments"
	case c.not != nil:
		rest := *c
		rest.not = nil
		if c.not.Covers(&rest) || c.not.Covers(c) {
			return `its "not" rules out all that the rest of it matches`
		}
	}
	return ""
}

func (g *glob) mayBeCaller() bool { return g.tail != "" || strings.Index(g.head, ":") > 0 }

func (g *glob) mayBeCleanPath() bool {
	return !strings.Contains(g.source, "//") && !strings.Contains(g.source+"/", "/./") && !strings.Contains(g.source+"/", "/../")
}

// Covers reports whether c surely holds whenever other does. It may miss that it does.
func (c *Condition) Covers(other *Condition) bool {
	return c.fn == nil &&
		coversNames(c.kinds, other.kinds) && coversNames(c.tiers, other.tiers) && coversNames(c.routes, other.routes) &&
		c.methods.cover(other.methods) && c.hosts.cover(other.hosts) && c.paths.cover(other.paths) &&
		c.networks.cover(other.networks) && c.callers.cover(other.callers) && c.operations.cover(other.operations) &&
		coversFields(c.query, other.query) && coversFields(c.header, other.header) &&
		coversAddrs(c.addrs, other.addrs) &&
		(c.not == nil || other.not != nil && other.not.Covers(c.not))
}

func coversNames[S ~string](names, others []S) bool {
	return names == nil || others != nil && !slices.ContainsFunc(others, func(name S) bool { return !slices.Contains(names, name) })
}

func coversFields(fields, others []field) bool {
	for _, f := range fields {
		if !slices.ContainsFunc(others, func(other field) bool { return f.name == other.name && f.values.cover(other.values) }) {
			return false
		}
	}
	return true
}

func coversAddrs(table, other *bart.Lite) bool {
	if table == nil || other == nil {
		return table == nil
	}
	for p := range other.All() {
		if !table.LookupPrefix(p) {
			return false
		}
	}
	return true
}

func (gs globs) cover(others globs) bool {
	if gs == nil || others == nil {
		return gs == nil
	}
	const longestCompared = 256 // each member is compared with each
	if min(len(gs), len(others)) > longestCompared {
		return slices.Equal(gs.sources(), others.sources())
	}
	for _, other := range others {
		if !slices.ContainsFunc(gs, func(g *glob) bool { return g.covers(other) }) {
			return false
		}
	}
	return true
}

func (g *glob) covers(other *glob) bool {
	switch separator := g.exact.separator; {
	case g.head == other.head && g.tail == other.tail:
		return true
	case other.tail == "":
		// A path also stands for its forms with an extension.
		return g.exact.matches(other.head) && (separator != '/' || g.spellsLastSegment() || g.exact.matches(other.head+".\x00"))
	default:
		return (g.tail == "**" || g.tail == "*" && separator == 0) && strings.HasPrefix(other.head, g.head)
	}
}

// String describes the condition for people. It leaves out the values of headers
// and query parameters, which may be secrets.
func (c *Condition) String() string {
	parts := c.describe()
	if len(parts) == 0 {
		return "always"
	}
	return strings.Join(parts, ", ")
}

func (c *Condition) describe() []string {
	parts := slices.Concat(
		anyOf("method", c.methods.sources()), anyOf("host", c.hosts.sources()), anyOf("path", c.paths.sources()),
		describeFields("query", c.query), describeFields("header", c.header), describeAddrs(c.addrs),
		anyOf("network", c.networks.sources()), anyOf("kind", c.kinds), anyOf("tier", c.tiers),
		anyOf("caller", c.callers.sources()), anyOf("operation", c.operations.sources()), anyOf("route", c.routes))
	if c.not != nil {
		if inner := c.not.describe(); len(inner) == 1 {
			parts = append(parts, "not "+inner[0])
		} else {
			parts = append(parts, "not ("+c.not.String()+")")
		}
	}
	if c.fn != nil {
		parts = append(parts, "func")
	}
	return parts
}

func (gs globs) sources() (sources []string) {
	for _, g := range gs {
		sources = append(sources, g.source)
	}
	return sources
}

func anyOf[S ~string](key string, values []S) []string {
	if len(values) == 0 {
		return nil
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return []string{key + " " + strings.Join(texts, " or ")}
}

func describeFields(key string, fields []field) (parts []string) {
	for _, f := range fields {
		parts = append(parts, key+" "+f.name)
	}
	return parts
}

func describeAddrs(table *bart.Lite) []string {
	const maxListed = 3
	if table == nil {
		return nil
	}
	if table.Size() > maxListed {
		return []string{fmt.Sprintf("addr in %d prefixes", table.Size())}
	}
	var prefixes []string
	for p := range table.AllSorted() {
		prefixes = append(prefixes, p.String())
	}
	return anyOf("addr", prefixes)
}
