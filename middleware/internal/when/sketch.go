package when

import "unicode/utf8"

// A sketch is a Bloom filter of the pairs of neighbouring bytes in a text, whatever
// their case. One pass over a path then rules out most globs unread.
type sketch uint64

func pairOf(a, b byte) sketch { return 1 << ((a&31*11 + b&31) % 64) }

// sketchOf never returns 0.
func sketchOf(text string) sketch {
	s, previous := sketch(1), byte(0)
	for _, c := range []byte(text) {
		if c >= utf8.RuneSelf { // it may fold into ASCII
			return ^sketch(0)
		}
		s |= pairOf(previous, c)
		previous = c
	}
	return s
}

// neededBy returns what is in the sketch of every text that a folded glob matches.
func neededBy(source string) (s sketch) {
	isLetter := func(c byte) bool { return 'a' <= c && c <= 'z' }
	for i := 1; i < len(source); i++ {
		if isLetter(source[i-1]) && isLetter(source[i]) {
			s |= pairOf(source[i-1], source[i])
		}
	}
	return s
}

func (gs globs) mayMatch(s sketch) bool {
	for _, g := range gs {
		if g.needs&^s == 0 {
			return true
		}
	}
	return false
}

// pathSketch covers every reading of the path, and so their stems.
func (r *Request) pathSketch() sketch {
	if r.sketch == 0 {
		for _, p := range r.Target.Paths() {
			r.sketch |= sketchOf(p.Segmented())
		}
	}
	return r.sketch
}
