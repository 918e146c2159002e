package when

import (
	"strings"
	"unicode/utf8"

	"github.com/botbudget/botbudget/middleware/internal/route"
)

const (
	maxGlobBytes = 500
	maxWords     = maxGlobBytes/64 + 1

	// escapable is what a backslash makes literal. Before anything else, a
	// backslash stands for itself.
	escapable = `*\?[{|$:`
)

// A glob matches a text in one pass, without backtracking.
type glob struct {
	source        string
	needs         sketch
	landmark      landmark
	exact, folded automaton
	// head is the literal text before the first star, and tail is the source from there.
	head, tail string
	// end is the literal text after the last star. A path has none, since its last slash is optional.
	end string
}

// newGlob takes a source of at most maxGlobBytes. A separator of 0 makes the text
// one segment.
func newGlob(source string, separator byte) *glob {
	g := &glob{source: source}
	if separator == '/' {
		for strings.Contains(source, "/**/**/") {
			source = strings.ReplaceAll(source, "/**/**/", "/**/")
		}
		if source != "/" {
			source = strings.TrimSuffix(source, "/")
		}
	}
	var head []byte
	for g.tail = source; g.tail != "" && g.tail[0] != '*'; {
		var c byte
		c, g.tail = cutLiteral(g.tail)
		head = append(head, c)
	}
	g.head = string(head)
	if separator != '/' {
		g.end = literalEnd(g.tail)
	}
	folded := route.Fold(source)
	g.needs = neededBy(folded)
	g.landmark = landmarkOf(folded)
	g.exact.build(source, separator, false)
	g.folded.build(folded, separator, true)
	return g
}

func literalEnd(source string) string {
	var end []byte
	for source != "" {
		isStar := source[0] == '*'
		var c byte
		c, source = cutLiteral(source)
		end = append(end, c)
		if isStar {
			end = nil
		}
	}
	return string(end)
}

func cutLiteral(source string) (c byte, rest string) {
	if source[0] == '\\' && len(source) > 1 && strings.IndexByte(escapable, source[1]) >= 0 {
		return source[1], source[2:]
	}
	return source[0], source[1:]
}

// judge is Yes for a match in the text's own letter case, and Maybe for one in another.
func (g *glob) judge(text string) Verdict {
	switch {
	case g.tail == "" && text == g.head:
		return Yes
	case g.cannotStart(text), g.cannotEnd(text), !g.landmark.in(text), !g.folded.matches(text):
		return No
	case g.exact.matches(text):
		return Yes
	}
	return Maybe
}

// cannotStart compares the head with the start of a text, as far as both are ASCII. Beyond
// that, folding can change a text's length.
func (g *glob) cannotStart(text string) bool {
	for i := range min(len(text), len(g.head)) {
		a, b := text[i], g.head[i]
		if a|b >= utf8.RuneSelf {
			break
		}
		if differBeyondCase(a, b) {
			return true
		}
	}
	return false
}

// cannotEnd is cannotStart for the other end.
func (g *glob) cannotEnd(text string) bool {
	for i := range min(len(text), len(g.end)) {
		a, b := text[len(text)-1-i], g.end[len(g.end)-1-i]
		if a|b >= utf8.RuneSelf {
			break
		}
		if differBeyondCase(a, b) {
			return true
		}
	}
	return false
}

func differBeyondCase(a, b byte) bool { return (a^b)&^('a'-'A') != 0 }

// globs holds if any of its members does.
type globs []*glob

func (gs globs) judge(text string) Verdict {
	best := No
	for _, g := range gs {
		best = max(best, g.judge(text))
		if best == Yes {
			break
		}
	}
	return best
}

// An automaton is in state n when a glob's first n literal bytes have matched. A
// star keeps it in a state. It follows all states at once, one to a bit.
type automaton struct {
	words []word
	// class numbers the bytes that the glob tells apart. Others are 0.
	class     [256]uint8
	last      uint
	separator byte
	fold      bool
}

// A word describes 64 states.
type word struct {
	// byClass holds the states that a byte leads into, and those that it stays in.
	byClass []struct{ enter, stay uint64 }
	// skip holds the states whose entry also enters the next, since "/**/" matches "/".
	skip uint64
}

func (a *automaton) build(source string, separator byte, fold bool) {
	a.separator, a.fold = separator, fold
	classes := uint8(2) // a glob is UTF-8, which leaves enough bytes unused
	if separator != 0 {
		a.class[separator] = 1
	}
	for _, c := range []byte(source) {
		if a.class[c] == 0 {
			a.class[c] = classes
			classes++
			if fold && 'a' <= c && c <= 'z' {
				a.class[c-'a'+'A'] = a.class[c]
			}
		}
	}
	state := func() (*word, uint64) {
		if int(a.last/64) == len(a.words) {
			a.words = append(a.words, word{byClass: make([]struct{ enter, stay uint64 }, classes)})
		}
		return &a.words[a.last/64], 1 << (a.last % 64)
	}
	w, bit := state()
	for c := byte(0); source != ""; {
		if source[0] != '*' {
			c, source = cutLiteral(source)
			a.last++
			w, bit = state()
			w.byClass[a.class[c]].enter |= bit
			continue
		}
		double := strings.HasPrefix(source, "**")
		if separator == '/' && c == '/' && strings.HasPrefix(source, "**/") {
			w.skip |= bit
		}
		for class := range w.byClass {
			if double || class != 1 {
				w.byClass[class].stay |= bit
			}
		}
		source = strings.TrimLeft(source, "*")
	}
}

// matches takes a path with or without its trailing slash.
func (a *automaton) matches(text string) bool {
	// Folding can make a glob half as long again.
	states := [2 * maxWords]uint64{1}
	live := states[:len(a.words)]
	isPath := a.separator == '/'
	if isPath {
		text = strings.TrimSuffix(text, "/")
	}
	if !a.feed(live, text) {
		return false
	}
	return a.accepts(live) || isPath && a.feed(live, "/") && a.accepts(live)
}

func (a *automaton) accepts(states []uint64) bool { return states[a.last/64]>>(a.last%64)&1 != 0 }

// feed moves the states on through a text, and reports whether any is left.
func (a *automaton) feed(states []uint64, text string) bool {
	mustFold := a.fold // the classes fold only ASCII
	for i := 0; i < len(text); i++ {
		if text[i] >= utf8.RuneSelf && mustFold {
			text, i = route.Fold(text[i:]), 0
			mustFold = false
		}
		class := a.class[text[i]]
		var carry, skipCarry, left uint64
		for j, s := range states {
			w := &a.words[j]
			on := w.byClass[class]
			entered := (s<<1 | carry) & on.enter
			skipped := entered & w.skip
			states[j] = entered | s&on.stay | skipped<<1 | skipCarry
			carry, skipCarry = s>>63, skipped>>63
			left |= states[j]
		}
		if left == 0 {
			return false
		}
	}
	return true
}
