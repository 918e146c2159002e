// Package urlquery reads a URL's query, or a URL-encoded form, in every way that a
// server might. net/url drops pairs that others accept.
package urlquery

import (
	"encoding/hex"
	"iter"
	"strings"
)

// A Pair is a name and its value, both still escaped.
type Pair struct {
	Name, Value string
	// Position counts the pieces between ampersands, from 1.
	Position int
	// Ambiguous reports that the piece has a ";", which only some servers split at.
	Ambiguous bool
}

// Pairs yields each piece between ampersands. After one that has a ";" it also
// yields the pieces between those.
func Pairs(text string) iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		rest := text
		for position := 1; rest != ""; position++ {
			var piece string
			piece, rest = cut(rest, '&')
			ambiguous := strings.IndexByte(piece, ';') >= 0
			name, value := cut(piece, '=')
			if !yield(Pair{name, value, position, ambiguous}) {
				return
			}
			if !ambiguous {
				continue
			}
			for part := range strings.SplitSeq(piece, ";") {
				name, value := cut(part, '=')
				if !yield(Pair{name, value, position, ambiguous}) {
					return
				}
			}
		}
	}
}

// cut is strings.Cut, for texts so short that its setup would be most of the cost.
func cut(s string, at byte) (before, after string) {
	for i := range len(s) {
		if s[i] == at {
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

// Unescape is url.QueryUnescape, but keeps a bad escape as text, as most servers do.
func Unescape(s string) (_ string, wellFormed bool) {
	i := 0
	for i < len(s) && s[i] != '%' && s[i] != '+' {
		i++
	}
	if i == len(s) {
		return s, true
	}
	plain := append(make([]byte, 0, len(s)), s[:i]...)
	wellFormed = true
	for ; i < len(s); i++ {
		c := s[i]
		switch c {
		case '+':
			c = ' '
		case '%':
			var decoded [1]byte
			digits := s[i+1 : min(i+3, len(s))]
			if n, _ := hex.Decode(decoded[:], []byte(digits)); n == 1 {
				c = decoded[0]
				i += len(digits)
			} else {
				wellFormed = false
			}
		}
		plain = append(plain, c)
	}
	return string(plain), wellFormed
}
