// Package jsonscan finds a few members of a JSON object that is handed to it in
// pieces. Its memory is fixed, whatever the object's size and depth; decoders
// that pull from a reader hold each string whole and need a goroutine.
//
// It reads valid JSON as encoding/json reads it into a map: names match exactly
// once unescaped, and the last duplicate wins. It does not validate: of a cut
// document it reports what it reached. A byte order mark is skipped.
package jsonscan

import (
	"bytes"

	"github.com/cespare/xxhash/v2"
)

type state uint8

const (
	beforeRoot state = iota
	beforeName
	inName
	beforeValue
	inString
	inNumber
	skipping // to the container's next member, or its end
	skippingString
	complete
	notAnObject
)

// A Scanner reads one document. Call Reset first.
type Scanner struct {
	shape     *Shape
	state     state
	container Field // the innermost open one that is watched
	field     Field // whose value is next, or being read
	depth     int64 // of unwatched containers inside container
	escaped   bool  // the last piece ended in a string, on a backslash
	seen      uint16
	rawLen    int
	raw       [maxEscaped + 1]byte
	values    [maxFields]Value
}

// Reset starts a document.
func (s *Scanner) Reset(shape *Shape) {
	s.shape, s.state, s.depth, s.escaped, s.seen = shape, beforeRoot, 0, false, 0
}

// Complete reports whether the object was closed.
func (s *Scanner) Complete() bool { return s.state == complete }

var absent Value

// Value returns what is known of f. The caller must not change it.
func (s *Scanner) Value(f Field) *Value {
	if s.seen&(1<<f) == 0 {
		return &absent
	}
	return &s.values[f]
}

// Feed reads the next piece, and reports whether more could change the result.
func (s *Scanner) Feed(p []byte) (more bool) {
	for i := 0; i < len(p) && s.state < complete; {
		switch s.state {
		case skipping, skippingString:
			i = s.skip(p, i)
		case inName, inString:
			i = s.readString(p, i)
		case inNumber:
			i = s.readNumber(p, i)
		default:
			if c := p[i]; c <= ' ' || c == ':' || s.begin(c) {
				i++
			}
		}
	}
	return s.state < complete
}

// begin takes the first character of a token, and reports whether it used it up.
func (s *Scanner) begin(c byte) bool {
	switch {
	case s.state == beforeRoot && c == '{':
		s.field = Root
		return s.beginValue(c)
	case s.state == beforeRoot:
		if c != 0xef && c != 0xbb && c != 0xbf {
			s.state = notAnObject
		}
		return true
	case c == '}' || c == ']':
		s.closeContainer()
		return true
	}
	s.values[s.container].Filled = true
	switch {
	case s.state == beforeName && c == '"':
		s.state, s.rawLen = inName, 0
		return true
	case s.state == beforeName || s.field == Root: // malformed, or an unwatched element
		s.state = skipping
		return false
	}
	return s.beginValue(c)
}

func (s *Scanner) beginValue(c byte) bool {
	place, v := &s.shape.places[s.field], &s.values[s.field]
	s.seen = s.seen&^place.below | 1<<s.field
	*v = Value{}
	switch c {
	case '{':
		v.Kind, s.state, s.container = Object, beforeName, s.field
	case '[':
		v.Kind, s.state, s.container, s.field = Array, beforeValue, s.field, place.first
	case '"':
		v.Kind, s.state, s.rawLen = String, inString, 0
	case 't', 'f':
		v.Kind, v.Filled, s.state = Bool, c == 't', skipping
	case 'n':
		v.Kind, s.state = Null, skipping
	default:
		v.Kind, s.state = Number, inNumber
		return false
	}
	return true
}

func (s *Scanner) closeContainer() {
	if s.container == Root {
		s.state = complete
		return
	}
	s.state, s.container = skipping, s.shape.places[s.container].parent
}

func (s *Scanner) readNumber(p []byte, i int) int {
	v := &s.values[s.field]
	for i < len(p) && v.number.add(p[i]) {
		i++
	}
	v.Filled = v.number.digits != 0
	if i < len(p) {
		s.state = skipping
	}
	return i
}

func (s *Scanner) readString(p []byte, i int) int {
	end := s.stringEnd(p, i)
	s.rawLen += copy(s.raw[s.rawLen:], p[i:end])
	if s.state == inString {
		s.values[s.field].Filled = s.rawLen > 0
	}
	if end == len(p) {
		return end
	}
	var text []byte
	if s.rawLen <= maxEscaped {
		text = unescape(s.raw[:s.rawLen])
	}
	if s.state == inString {
		v := &s.values[s.field]
		if len(text) <= maxText {
			v.textLen = uint8(copy(v.text[:], text))
		}
		if len(text) > 0 {
			v.Hash = xxhash.Sum64(text)
		}
		s.state = skipping
	} else if s.field = s.shape.find(s.container, text); s.field == unwatched {
		s.values[s.container].HasOthers, s.state = true, skipping
	} else {
		s.state = beforeValue
	}
	return end + 1
}

// shortString is the length up to which a loop beats a call to IndexByte.
const shortString = 16

// stringEnd returns the index of the quote that ends the string, or len(p).
func (s *Scanner) stringEnd(p []byte, i int) int {
	if s.escaped {
		i++
	}
	for {
		for stop := min(i+shortString, len(p)); i < stop; i++ {
			switch p[i] {
			case '"':
				s.escaped = false
				return i
			case '\\':
				i++
			}
		}
		if i >= len(p) {
			s.escaped = i > len(p)
			return len(p)
		}
		quote := len(p)
		if n := bytes.IndexByte(p[i:], '"'); n >= 0 {
			quote = i + n
		}
		backslashes := quote
		for backslashes > i && p[backslashes-1] == '\\' {
			backslashes--
		}
		i = quote - (quote-backslashes)%2
	}
}

var structural = [256]bool{'"': true, '{': true, '[': true, '}': true, ']': true, ',': true}

func (s *Scanner) skip(p []byte, i int) int {
	for ; i < len(p); i++ {
		if s.state == skippingString {
			if i = s.stringEnd(p, i); i == len(p) {
				break
			}
			s.state = skipping
			continue
		}
		if !structural[p[i]] {
			continue
		}
		switch p[i] {
		case '"':
			s.state = skippingString
		case '{', '[':
			s.depth++
		case ',':
			if s.depth == 0 && s.values[s.container].Kind == Object {
				s.state = beforeName
				return i + 1
			}
		default:
			if s.depth == 0 {
				s.closeContainer()
				return i + 1
			}
			s.depth--
		}
	}
	return i
}
