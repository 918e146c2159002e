package configfile

import (
	"regexp"
	"strconv"
)

const maxValues = 4_000_000

type kind int

const (
	null kind = iota
	scalar
	sequence
	mapping
	broken // already reported
)

// A node is a YAML value with its aliases and merges resolved. Scalars stay as
// they were typed, since only the key knows what "010" or "no" means.
type node struct {
	kind     kind
	line     int
	text     string
	items    []*node
	entries  []entry
	anchored bool
	size     int // values in this node with aliases expanded, up to maxValues+1
}

type entry struct {
	key   string
	line  int
	value *node
}

var plainNumber = regexp.MustCompile(`^[-+]?\d[\d.,_]*$`)

// String describes the node as it reads after "is".
func (n *node) String() string {
	switch {
	case n.kind == sequence:
		return "a list"
	case n.kind == mapping:
		return "a mapping"
	case n.text == "":
		return "empty"
	case plainNumber.MatchString(n.text):
		return shorten(n.text)
	}
	return strconv.Quote(shorten(n.text))
}

func (n *node) grow(by *node) { n.size = min(n.size+by.size, maxValues+1) }
