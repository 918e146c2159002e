package when

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/gaissmai/bart"
	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/crawler"
	"github.com/botbudget/botbudget/middleware/internal/fault"
)

const (
	maxPrefixes = 1_000_000
	maxDepth    = 8
)

// Names is what the rest of the policy offers a condition.
type Names struct {
	Tiers []identity.Tier
	// Routes is sorted. It is nil for a route's own condition, which may name none.
	Routes                     []string
	HasNetworks, HasOperations bool
	// HasVisitors says that the policy issues passes.
	HasVisitors bool
}

// Compile records the faults of s and returns its Condition, which shares no list
// or map with s. The result is never nil, but means nothing if there were faults.
func Compile(faults *fault.List, at fault.Path, s Spec, names Names) *Condition {
	depth := 0
	if s.Func != nil {
		depth = -2 // room for code, such as replay's, to put an "or" round any file's condition
	}
	c := compiler{faults, at}.compile(s, names, depth)
	if names.HasVisitors {
		c.extendToVisitors()
	}
	return c
}

// extendToVisitors makes what is said of anonymous callers hold for visitors, unless the
// condition names those itself. Otherwise a cookie would lift the rule.
func (c *Condition) extendToVisitors() {
	for part := c; part != nil; part = part.not {
		if slices.Contains(part.tiers, identity.TierVisitor) {
			return
		}
	}
	for part := c; part != nil; part = part.not {
		if slices.Contains(part.tiers, identity.TierAnonymous) {
			part.tiers = append(part.tiers, identity.TierVisitor)
		}
	}
}

// CompilePaths is Compile for a bare list of path globs.
func CompilePaths(faults *fault.List, at fault.Path, paths []string) *Condition {
	c := &Condition{paths: compiler{faults, at}.globs(paths, pathSyntax)}
	c.clauses = c.listClauses()
	return c
}

// A compiler works on the value at one path.
type compiler struct {
	faults *fault.List
	at     fault.Path
}

func (k compiler) field(name string) compiler { return compiler{k.faults, k.at.Field(name)} }

func (k compiler) compile(s Spec, names Names, depth int) *Condition {
	c := &Condition{
		methods:    k.field("Method").globs(s.Method, methodSyntax),
		hosts:      k.field("Host").globs(s.Host, hostSyntax),
		paths:      k.field("Path").globs(s.Path, pathSyntax),
		query:      k.field("Query").fields(s.Query, queryField),
		header:     k.field("Header").fields(s.Header, headerField),
		addrs:      k.field("Addr").prefixes(s.Addr),
		networks:   k.field("Network").globs(s.Network, nameSyntax),
		kinds:      choices(k.field("Kind"), s.Kind, crawler.Kinds),
		tiers:      choices(k.field("Tier"), s.Tier, names.Tiers),
		callers:    k.field("Caller").globs(s.Caller, nameSyntax),
		operations: k.field("Operation").globs(s.Operation, nameSyntax),
		fn:         s.Func,

		hasNetworks: names.HasNetworks, hasOperations: names.HasOperations,
	}
	if s.Route != nil && names.Routes == nil {
		k.faults.Add(k.at.Field("Route"), "set", "remove it: only a guard's condition can name routes")
	} else {
		c.routes = k.field("Route").routes(s.Route, names.Routes)
	}
	if s.Not != nil {
		c.not = k.field("Not").compileNot(*s.Not, names, depth)
	}
	c.clauses = c.listClauses()
	return c
}

func (k compiler) compileNot(s Spec, names Names, depth int) *Condition {
	if depth == maxDepth {
		k.faults.Add(k.at, "nested too deeply", fmt.Sprintf("nest at most %d", maxDepth))
		return nil
	}
	if reflect.ValueOf(s).IsZero() {
		k.faults.Add(k.at, "empty", "say what must not hold, or leave it out")
		return nil
	}
	return k.compile(s, names, depth+1)
}

// checkFilled refuses an empty list, which could be meant as all or as nothing.
func (k compiler) checkFilled(set bool, members int) {
	if set && members == 0 {
		k.faults.Add(k.at, "empty", "list at least one, or leave it out to match any")
	}
}

func choices[S ~string](k compiler, values, known []S) []S {
	k.checkFilled(values != nil, len(values))
	for i, value := range values {
		fault.CheckOneOf(k.faults, k.at.Index(i), value, known)
	}
	return slices.Clone(values)
}

// routes is choices for a sorted list, which may be long.
func (k compiler) routes(names, known []string) []string {
	k.checkFilled(names != nil, len(names))
	for i, name := range names {
		if _, found := slices.BinarySearch(known, name); !found {
			k.faults.Add(k.at.Index(i), fault.Text(name), fault.UseOneOf(known))
		}
	}
	return slices.Clone(names)
}

func (k compiler) globs(sources []string, s syntax) (compiled globs) {
	k.checkFilled(sources != nil, len(sources))
	for i, source := range sources {
		remedy := s.check(source)
		switch {
		case remedy == "":
			compiled = append(compiled, s.compile(source))
		case s.secret || len(source) > maxGlobBytes:
			k.faults.Add(k.at.Index(i), "not a valid glob", remedy)
		default:
			k.faults.Add(k.at.Index(i), fault.Text(source), remedy)
		}
	}
	return compiled
}

func (k compiler) fields(
	byName map[string][]string, newField func(name string) (_ field, remedy string),
) (fields []field) {
	k.checkFilled(byName != nil, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		entry := compiler{k.faults, k.at.Key(name)}
		f, remedy := newField(name)
		switch {
		case remedy != "":
			k.faults.Add(entry.at, "named "+fault.Text(name), remedy)
		case len(byName[name]) == 0:
			k.faults.Add(entry.at, "empty", `list globs for the value, or "*" for any`)
		default:
			f.values = entry.globs(byName[name], valueSyntax)
			fields = append(fields, f)
		}
	}
	return fields
}

func queryField(name string) (_ field, remedy string) {
	if name == "" || strings.ContainsAny(name, "*=&") || name[0] == '?' {
		remedy = `write one parameter's name, such as "filter"; only its value takes globs`
	}
	return field{name: name}, remedy
}

func headerField(name string) (_ field, remedy string) {
	if !httpguts.ValidHeaderFieldName(name) || strings.Contains(name, "*") {
		remedy = `write one header's name, such as "User-Agent"; only its value takes globs`
	}
	dashed := strings.ReplaceAll(name, "_", "-")
	return field{name: http.CanonicalHeaderKey(name), dashed: http.CanonicalHeaderKey(dashed)}, remedy
}

func (k compiler) prefixes(prefixes []netip.Prefix) *bart.Lite {
	if prefixes == nil {
		return nil
	}
	k.checkFilled(true, len(prefixes))
	table := new(bart.Lite)
	if len(prefixes) > maxPrefixes {
		const remedy = "list at most 1,000,000; merge neighbours into wider prefixes"
		k.faults.Add(k.at, fault.Number(len(prefixes))+" prefixes", remedy)
		return table
	}
	const mappedBits = 96
	for i, p := range prefixes {
		if !p.IsValid() {
			k.faults.Add(k.at.Index(i), "not a valid prefix", "write one such as 198.51.100.0/24")
			break // there could be a million more
		}
		if p.Addr().Is4In6() && p.Bits() >= mappedBits {
			p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappedBits)
		}
		table.Insert(p.Masked())
	}
	return table
}
