package users

import (
	"bytes"
	"encoding/json"
	"strings"
)

// members is a JSON object, whose values are read when they are asked for.
type members map[string]json.RawMessage

// membersOf returns nil for anything but an object.
func membersOf(text []byte) members {
	var m members
	_ = json.Unmarshal(text, &m)
	return m
}

// at takes a name with dots in it as it stands, as in a claim that is a URL, or else as a path.
func (m members) at(name string) json.RawMessage {
	if value, found := m[name]; found {
		return value
	}
	if outer, inner, isPath := strings.Cut(name, "."); isPath {
		return membersOf(m[outer]).at(inner)
	}
	return nil
}

// text returns a string, or a number as it was written. It is empty for anything else, and
// for what is too long.
func (m members) text(name string) string {
	value := bytes.TrimSpace(m.at(name))
	var text string
	var number json.Number
	if json.Unmarshal(value, &text) != nil && json.Unmarshal(value, &number) == nil {
		text = number.String()
	}
	if name == "" || len(text) > maxText {
		return ""
	}
	return text
}
