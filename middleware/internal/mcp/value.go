package mcp

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"iter"

	"github.com/cespare/xxhash/v2"
)

// A value is JSON that [json.Valid] has passed, from the first byte of one value.
// encoding/json cannot show repeated members, so these methods walk the text.
type value []byte

func (v value) isObject() bool { return len(v) > 0 && v[0] == '{' }

func trimSpace(v value) value {
	for len(v) > 0 && (v[0] <= ' ' || v[0] == ',' || v[0] == ':') {
		v = v[1:]
	}
	return v
}

// cut splits off the first value. The rest starts at the next value or bracket.
func (v value) cut() (first, rest value) {
	end, depth := 0, 0
	for {
		switch v[end] {
		case '"':
			end += v[end:].stringSize()
		case '{', '[':
			end++
			depth++
		case '}', ']':
			end++
			depth--
		default:
			end++
			for depth == 0 && end < len(v) && !endsScalar(v[end]) {
				end++
			}
		}
		if depth == 0 {
			return v[:end], trimSpace(v[end:])
		}
	}
}

func endsScalar(c byte) bool { return c <= ' ' || c == ',' || c == '}' || c == ']' }

func (v value) stringSize() int {
	for end := 1; ; end++ {
		end += bytes.IndexByte(v[end:], '"')
		escapes := 0
		for v[end-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return end + 1
		}
	}
}

// members yields each member of an object: its name, as JSON, and its value.
func (v value) members() iter.Seq2[value, value] {
	return func(yield func(value, value) bool) {
		for rest := trimSpace(v[1:]); rest[0] != '}'; {
			var key, member value
			key, rest = rest.cut()
			member, rest = rest.cut()
			if !yield(key, member) {
				return
			}
		}
	}
}

// text decodes a string. The result may be a part of v.
func (v value) text() []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	var s string
	_ = json.Unmarshal(v, &s) // it is valid
	return []byte(s)
}

// hash is the same on every replica, and for values that differ in spacing, escapes or the order of members.
// It reads the first value once, and returns what follows it as cut does.
func (v value) hash() (sum uint64, rest value) {
	if v[0] != '{' && v[0] != '[' {
		scalar, rest := v.cut()
		if scalar[0] != '"' {
			return ^xxhash.Sum64(scalar), rest
		}
		return xxhash.Sum64(scalar.text()), rest
	}
	sum = uint64(v[0])
	for rest = trimSpace(v[1:]); rest[0] != '}' && rest[0] != ']'; {
		var first, second uint64
		first, rest = rest.hash()
		if v[0] == '[' {
			sum = mix(sum, first)
		} else {
			second, rest = rest.hash()
			sum += mix(first, second)
		}
	}
	return sum, trimSpace(rest[1:])
}

func mix(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxhash.Sum64(both[:])
}
