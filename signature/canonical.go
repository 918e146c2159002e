package signature

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The general parser allocates a map for every item, a cost that shows next to
// the cryptography. Nearly every request has one signature, already spelled
// as it would be serialised, so this file reads that shape in place. It decides
// nothing: whatever it does not recognise goes to the general parser.

// parseCanonical reads a lone, well-formed signature in canonical spelling.
func parseCanonical(input, value string) (s Signature, ok bool) {
	if len(input) > maxFieldBytes || len(value) > maxFieldBytes {
		return s, false
	}
	s.Label, s.input, _ = strings.Cut(input, "=")
	label, encoded, _ := strings.Cut(value, "=:")
	encoded, closed := strings.CutSuffix(encoded, ":")
	if !isKey(label) || label != s.Label || !closed || strings.Contains(encoded, "\n") || strings.Contains(encoded, "\r") {
		return s, false
	}
	var err error
	if s.value, err = base64.StdEncoding.DecodeString(encoded); err != nil {
		return s, false
	}
	params, ok := s.cutComponents(s.input)
	ok = ok && s.readParams(params)
	return s, ok
}

// cutComponents reads a list whose components have no parameter but key.
func (s *Signature) cutComponents(text string) (rest string, ok bool) {
	s.covered = make([]component, 0, 4)
	for separator := "("; ; separator = " " {
		if text, ok = strings.CutPrefix(text, separator); !ok {
			return "", false
		}
		var c component
		if c.name, rest, ok = cutPlainString(text); !ok {
			return "", false
		}
		if member, keyed := strings.CutPrefix(rest, ";key="); keyed {
			if c.key, rest, _ = cutPlainString(member); c.key == "" {
				return "", false
			}
		}
		c.id, text = text[:len(text)-len(rest)], rest
		if c.check() != nil || s.cover(c) != nil {
			return "", false
		}
		if rest, ok = strings.CutPrefix(text, ")"); ok {
			return rest, true
		}
	}
}

// readParams reads parameters that RFC 9421 defines, each at most once.
func (s *Signature) readParams(text string) bool {
	seen := make([]string, 0, 6)
	for text != "" {
		name, rest, _ := strings.Cut(text[1:], "=")
		if text[0] != ';' || slices.Contains(seen, name) {
			return false
		}
		seen = append(seen, name)
		var ok bool
		switch name {
		case "created":
			s.Created, text, ok = cutTime(rest)
		case "expires":
			s.Expires, text, ok = cutTime(rest)
		default:
			var value string
			value, text, ok = cutPlainString(rest)
			ok = ok && len(value) <= maxParamBytes && s.setText(name, value)
		}
		if !ok {
			return false
		}
	}
	return true
}

// cutTime reads a positive Integer without leading zeros.
func cutTime(text string) (t time.Time, rest string, ok bool) {
	digits, _, _ := strings.Cut(text, ";")
	seconds, err := strconv.ParseUint(digits, 10, 64)
	return time.Unix(int64(seconds), 0), text[len(digits):], err == nil && len(digits) < 15 && digits[0] != '0'
}

// cutPlainString reads a String without escapes.
func cutPlainString(text string) (value, rest string, ok bool) {
	if text == "" || text[0] != '"' {
		return "", "", false
	}
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			return text[1:i], text[i+1:], true
		case c < ' ' || c > '~' || c == '\\':
			return "", "", false
		}
	}
	return "", "", false
}

// canonicalMember returns the key, if any, and the text of a field that is one
// String without escapes, or a Dictionary of one such String.
func canonicalMember(field string) (key, value string, ok bool) {
	if !strings.HasPrefix(field, `"`) {
		if key, field, _ = strings.Cut(field, "="); !isKey(key) {
			return "", "", false
		}
	}
	value, rest, ok := cutPlainString(field)
	return key, value, ok && rest == ""
}
