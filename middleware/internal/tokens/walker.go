package tokens

import (
	"math"
	"strconv"

	"github.com/botbudget/botbudget/limiter"
)

const (
	// Members below maxDepth, or with a name over maxName, have no path of their own.
	maxDepth, maxName = 12, 40
	// A name that may have every letter escaped is kept whole.
	maxEscapedName = 6 * maxName
)

// A visitor is told what a walker finds. A path is the names on the way to a value, in
// small letters, each after a dot. Arrays are no part of it. It lasts for the call.
type visitor interface {
	name(path []byte, t *text)
	text(path []byte, t *text)
	// scalar is given a number rounded up, or -1 for anything else.
	scalar(path []byte, n int64)
	// endDocument follows each outermost object.
	endDocument()
}

// A text is a JSON string.
type text struct {
	// size is about its length once unescaped.
	size int64
	// hasSpace says that it is no URL, ID or base64.
	hasSpace bool
	// start is as it was written.
	start    [maxEscapedName]byte
	startLen int
}

func (t *text) bytes() []byte { return t.start[:t.startLen] }

// A walker reads JSON objects that are handed to it in pieces, in fixed memory. It does not
// validate, and skips all that lies between the objects. So it reads alike one object, an
// array of them, JSON lines and an event stream.
type walker struct {
	depth int
	path  []byte
	// bases holds the length of each open object's own path.
	bases [maxDepth]int

	inString, escaped bool
	// hasText says that a string has ended. What follows it tells a name from a value.
	hasText bool
	text    text
	// scalar is the number or the literal that is being read.
	scalar []byte
}

func (w *walker) feed(p []byte, v visitor) {
	for _, c := range p {
		switch {
		case w.inString:
			w.addToString(c)
		case w.depth > 0 || c == '{':
			w.addToStructure(c, v)
		}
	}
}

func (w *walker) addToString(c byte) {
	t := &w.text
	switch {
	case w.escaped:
		w.escaped = false
		if c == 'u' {
			t.size -= 2 // with its four digits, it counts as the three bytes of most scripts
		}
	case c == '"':
		w.inString, w.hasText = false, true
		return
	default:
		w.escaped = c == '\\'
		t.hasSpace = t.hasSpace || c == ' ' || c >= 0x80
		t.size++
	}
	if t.startLen < len(t.start) {
		t.start[t.startLen] = c
		t.startLen++
	}
}

func (w *walker) addToStructure(c byte, v visitor) {
	switch c {
	case ' ', '\t', '\r', '\n':
	case ':':
		w.scalar = w.scalar[:0] // an event's "data:" may stand between an object's lines
		if w.hasText {
			w.hasText = false
			w.enterMember(v)
		}
	case '"':
		w.endValue(v)
		w.inString = true
		w.text.size, w.text.hasSpace, w.text.startLen = 0, false, 0
	case '{':
		if w.depth < maxDepth {
			w.bases[w.depth] = len(w.path)
		}
		w.depth++
	case '}':
		w.endValue(v)
		w.leaveObject(v)
	case ',', '[', ']':
		w.endValue(v)
	default:
		w.endText(v)
		if len(w.scalar) < maxName {
			w.scalar = append(w.scalar, c)
		}
	}
}

func (w *walker) enterMember(v visitor) {
	if w.depth <= maxDepth {
		w.path = appendName(append(w.path[:w.bases[w.depth-1]], '.'), w.text.bytes())
	}
	v.name(w.path, &w.text)
}

// appendName reads a name as the laxest server would. A dot in it must not pass for nesting.
func appendName(path, written []byte) []byte {
	name, err := strconv.Unquote(`"` + string(written) + `"`)
	if err != nil || len(name) > maxName {
		return append(path, '?')
	}
	for _, c := range []byte(name) {
		switch {
		case c == '.':
			c = '?'
		case 'A' <= c && c <= 'Z':
			c += 'a' - 'A'
		}
		path = append(path, c)
	}
	return path
}

func (w *walker) leaveObject(v visitor) {
	w.depth--
	if w.depth < maxDepth {
		w.path = w.path[:w.bases[w.depth]]
	}
	if w.depth == 0 {
		v.endDocument()
	}
}

func (w *walker) endText(v visitor) {
	if w.hasText {
		w.hasText = false
		v.text(w.path, &w.text)
	}
}

func (w *walker) endValue(v visitor) {
	w.endText(v)
	if len(w.scalar) == 0 {
		return
	}
	n := int64(-1)
	if f, err := strconv.ParseFloat(string(w.scalar), 64); err == nil && f >= 0 {
		n = int64(min(math.Ceil(f), limiter.MaxQuota))
	}
	w.scalar = w.scalar[:0]
	v.scalar(w.path, n)
}

// end counts a string that was cut short. A number that was may lack digits, and is dropped.
func (w *walker) end(v visitor) {
	w.hasText = w.hasText || w.inString
	w.inString = false
	w.endText(v)
}
