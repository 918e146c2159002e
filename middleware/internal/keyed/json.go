package keyed

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// maxDepth bounds the nesting on the way to a value.
const maxDepth = 32

// addJSON reads data if it looks like JSON. It takes every member that has the
// name, in every document up to the first that is malformed. If that is the very
// first, it is unreadable: other parsers take comments, NaN or UTF-16.
func (v *values) addJSON(data []byte, name string) error {
	start := bytes.TrimLeft(data, " \t\r\n\x00\xfe\xff")
	if len(start) == 0 || strings.IndexByte("{[/#", start[0]) < 0 || !bytes.Contains(start, []byte("{")) {
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if v.addJSONValue(d, name, 0) != nil {
		return ErrUnreadable
	}
	for d.More() {
		if v.addJSONValue(d, name, 0) != nil {
			break
		}
	}
	return nil
}

// addJSONValue reads one value. path is the rest of the name; once it is empty,
// every scalar within counts. Arrays are looked into at any step.
func (v *values) addJSONValue(d *json.Decoder, path string, depth int) error {
	token, err := d.Token()
	if err != nil || depth > maxDepth {
		return ErrUnreadable
	}
	opening, nested := token.(json.Delim)
	if !nested {
		if path == "" {
			v.add(scalarText(token))
		}
		return nil
	}
	for d.More() {
		rest, wanted := path, true
		if opening == '{' {
			key, err := d.Token()
			if err != nil {
				return err
			}
			rest, wanted = pathWithin(key, path)
		}
		if wanted {
			err = v.addJSONValue(d, rest, depth+1)
		} else {
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	_, err = d.Token()
	return err
}

// pathWithin returns what is left of path inside the member with this key, and whether
// the path leads there.
func pathWithin(key json.Token, path string) (rest string, wanted bool) {
	if path == "" {
		return "", true
	}
	member, possible := plainNameIn(scalarText(key), path)
	if !possible || path == member {
		return "", possible
	}
	return strings.CutPrefix(path, member+"_")
}

// scalarText spells 12, 12.0, 1.2e1 and "12" alike.
func scalarText(token json.Token) string {
	switch t := token.(type) {
	case string:
		return t
	case bool:
		return strconv.FormatBool(t)
	case json.Number:
		if f, err := t.Float64(); err == nil && strings.ContainsAny(string(t), ".eE") {
			return strconv.FormatFloat(f, 'f', -1, 64)
		}
		return string(t)
	}
	return ""
}
