package jsonscan

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A Kind is the type of a value.
type Kind uint8

// The kinds. Absent is that of a field which the document has not reached.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

const (
	codeSize   = len(`\u0000`)
	maxText    = 32
	maxEscaped = maxText * codeSize
)

// A Value is what is known of a field.
type Value struct {
	Kind Kind
	// Filled is false for null, false, zero, "", [] and {}.
	Filled bool
	// HasOthers reports an object with a member that is not watched.
	HasOthers bool
	// Hash is the xxHash of a string of up to 192 bytes, once unescaped. Otherwise it is zero.
	Hash uint64

	textLen uint8
	text    [maxText]byte
	number  decimal
}

// Is reports whether v is the string s, which is printable ASCII of 1 to 32 bytes.
func (v *Value) Is(s string) bool { return string(v.text[:v.textLen]) == s }

// Ceil returns a number that is not negative, rounded up, or [math.MaxInt64] if
// it is larger.
func (v *Value) Ceil() (n int64, ok bool) {
	if v.Kind != Number || v.number.negative && v.Filled {
		return 0, false
	}
	return v.number.ceil(), true
}

// unescape decodes a string's content in place, which no escape makes longer.
func unescape(raw []byte) []byte {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw
	}
	out := raw[:0]
	for len(raw) > 0 {
		if raw[0] != '\\' || len(raw) == 1 {
			out, raw = append(out, raw[0]), raw[1:]
			continue
		}
		r, size := escapeAt(raw)
		out, raw = utf8.AppendRune(out, r), raw[size:]
	}
	return out
}

// escapeAt reads the escape that raw starts with. One that JSON lacks is read as NUL.
func escapeAt(raw []byte) (r rune, size int) {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if at := strings.IndexByte(letters, raw[1]); at >= 0 {
		return rune(meanings[at]), 2
	}
	first, ok := codeAt(raw)
	if !ok {
		return 0, 2
	}
	second, _ := codeAt(raw[codeSize:])
	if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
		return pair, 2 * codeSize
	}
	return first, codeSize
}

func codeAt(raw []byte) (r rune, ok bool) {
	if len(raw) < codeSize || raw[0] != '\\' || raw[1] != 'u' {
		return 0, false
	}
	code, err := strconv.ParseUint(string(raw[2:codeSize]), 16, 16)
	return rune(code), err == nil
}

// A decimal is a number of any length: digits × 10^(scale ± exponent), and a
// little more if it is inexact.
type decimal struct {
	digits          uint64
	scale, exponent int64

	negative, inexact, inFraction, inExponent, negativeExponent bool
}

// add takes the number's next character, or reports that c is none.
func (d *decimal) add(c byte) bool {
	switch digit := c - '0'; {
	case digit <= 9:
		d.addDigit(digit)
	case c == '.':
		d.inFraction = true
	case c == 'e' || c == 'E':
		d.inExponent = true
	case c == '-' && d.inExponent:
		d.negativeExponent = true
	case c == '-':
		d.negative = true
	default:
		return c == '+'
	}
	return true
}

func (d *decimal) addDigit(digit byte) {
	if d.inExponent {
		d.exponent = min(d.exponent*10+int64(digit), 1<<48)
		return
	}
	if d.digits < 1e18 {
		d.digits = d.digits*10 + uint64(digit)
	} else {
		d.scale++
		d.inexact = d.inexact || digit != 0
	}
	if d.inFraction {
		d.scale--
	}
}

func (d *decimal) ceil() int64 {
	n, inexact, power := d.digits, d.inexact, d.scale+d.exponent
	if d.negativeExponent {
		power = d.scale - d.exponent
	}
	for ; power > 0 && n != 0; power-- {
		if n > math.MaxInt64/10 {
			return math.MaxInt64
		}
		n *= 10
	}
	for ; power < 0 && n != 0; power++ {
		n, inexact = n/10, inexact || n%10 != 0
	}
	if inexact {
		n++
	}
	return int64(min(n, math.MaxInt64))
}
