package configfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A builder turns the parser's nodes into the policy's.
type builder struct {
	lines   []string
	report  *report
	anchors map[string]*node
	aliased bool
}

// buildTree shares the node of an anchor among its aliases, so it can measure the
// expansion without performing it. It returns nil after reporting a tree unfit to read.
func buildTree(doc *yaml.Node, lines []string, r *report) *node {
	b := &builder{lines: lines, report: r, anchors: map[string]*node{}}
	root := b.build(doc)
	if root.kind == broken {
		return nil
	}
	if root.size > maxValues {
		state := "too large"
		if b.aliased {
			state += " with its aliases expanded"
		}
		r.add(1, "the file", state, fmt.Sprintf("keep it within %d values", maxValues))
		return nil
	}
	return root
}

func (b *builder) build(from *yaml.Node) *node {
	if from.Kind == yaml.AliasNode {
		return b.resolve(from)
	}
	n := &node{line: from.Line, size: 1}
	switch {
	case !strings.HasPrefix(from.Tag, "!!"), from.Tag == "!!binary":
		b.reject(n, "the tag "+strconv.Quote(shorten(from.Tag)), "not supported", "write the value itself")
	case from.Kind == yaml.SequenceNode:
		b.fillSequence(n, from)
	case from.Kind == yaml.MappingNode:
		b.fillMapping(n, from)
	case from.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		n.kind, n.text = scalar, strings.TrimSpace(from.Value)
	case !isNull(from):
		n.kind, n.text = scalar, from.Value
	}
	if from.Anchor != "" {
		n.anchored = true
		b.anchors[from.Anchor] = n
	}
	return n
}

// isNull goes by what was typed, since a tag such as !!seq changes no value.
func isNull(from *yaml.Node) bool {
	quoted := from.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	return !quoted && slices.Contains([]string{"", "~", "null", "Null", "NULL"}, from.Value)
}

// resolve knows only the anchors whose values are complete, so no value holds itself.
func (b *builder) resolve(alias *yaml.Node) *node {
	target, ok := b.anchors[alias.Value]
	if !ok {
		reportUndefinedAlias(alias.Value, alias.Line, b.report)
		return &node{kind: broken, line: alias.Line, size: 1}
	}
	b.aliased = true
	return target
}

func (b *builder) reject(n *node, subject, state, remedy string) {
	b.report.add(n.line, subject, state, remedy)
	n.kind = broken
}

func (b *builder) fillSequence(n *node, from *yaml.Node) {
	n.kind, n.items = sequence, make([]*node, len(from.Content))
	for i, item := range from.Content {
		n.items[i] = b.build(item)
		n.grow(n.items[i])
		from.Content[i] = nil // so that a long list is not held twice
	}
}

func (b *builder) fillMapping(n *node, from *yaml.Node) {
	n.kind, n.entries = mapping, make([]entry, 0, len(from.Content)/2)
	var merged []*node
	for pair := range slices.Chunk(from.Content, 2) {
		name := b.build(pair[0])
		if name.kind == sequence || name.kind == mapping {
			b.report.add(pair[0].Line, "the key", name.String(), "write a name, in quotes if it has brackets")
			n.kind = broken
		}
		e := entry{key: name.text, line: name.line, value: b.build(pair[1])}
		n.grow(e.value)
		switch isMerge := pair[0].Tag == "!!merge"; {
		case isMerge && e.value.kind == sequence:
			merged = append(merged, e.value.items...)
		case isMerge:
			merged = append(merged, e.value)
		case from.Style&yaml.FlowStyle != 0 && b.continuesNumber(n, e):
			last := n.entries[len(n.entries)-1].value
			last.text += "," + e.key
		default:
			n.entries = append(n.entries, e)
		}
	}
	if len(merged) > 0 && n.size <= maxValues {
		b.merge(n, merged)
	}
}

// continuesNumber recognises {quota: 10,000}, which to YAML is a quota of 10
// and a key "000" without a value.
func (b *builder) continuesNumber(n *node, e entry) bool {
	if len(n.entries) == 0 || e.value.kind != null || !startsWithDigit(e.key) {
		return false
	}
	last := n.entries[len(n.entries)-1].value
	return plainNumber.MatchString(last.text) && strings.Contains(b.lines[e.line-1], last.text+","+e.key)
}

func startsWithDigit(s string) bool { return s != "" && s[0] >= '0' && s[0] <= '9' }

// merge adds the keys that n lacks. An earlier source wins over a later one.
func (b *builder) merge(n *node, sources []*node) {
	taken := map[string]bool{}
	take := func(entries []entry) {
		for _, e := range entries {
			taken[e.key] = true
		}
	}
	take(n.entries)
	for _, source := range sources {
		switch source.kind {
		case mapping:
			for _, e := range source.entries {
				if !taken[e.key] {
					n.entries = append(n.entries, e)
				}
			}
			take(source.entries)
		case broken:
			n.kind = broken
		default:
			b.reject(n, `the value of "<<"`, source.String(), "merge a mapping, as in <<: *name")
		}
	}
}
