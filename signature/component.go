package signature

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dunglas/httpsfv"
)

// A component is one entry in a signature's list of what it covers.
type component struct {
	id string // as it appears in the base
	selector
}

// A selector is what a component means, whatever the order of its parameters.
type selector struct {
	name            string
	key             string // ;key, the Dictionary member
	param           string // ;name, the query parameter
	sf, bs, tr, req bool
}

// String spells the component as [Params] does.
func (c component) String() string { return c.name + c.id[len(c.name)+2:] }

// parseComponent reads the spelling of [Params]: `signature-agent;key="a"`.
func parseComponent(s string) (httpsfv.Item, error) {
	name, _, _ := strings.Cut(s, ";")
	item, err := httpsfv.UnmarshalItem([]string{`"` + strings.ToLower(name) + `"` + s[len(name):]})
	if err != nil {
		return item, fmt.Errorf("the component %.64q is malformed; write it like @path or content-digest;req", s)
	}
	_, err = newComponent(item)
	return item, err
}

func newComponent(item httpsfv.Item) (c component, err error) {
	if c.id, err = httpsfv.Marshal(item); err != nil {
		return c, err
	}
	c.name, _ = item.Value.(string)
	for _, param := range item.Params.Names() {
		value, _ := item.Params.Get(param)
		text, _ := value.(string)
		ok := value == true
		switch param {
		case "key":
			c.key, ok = text, text != ""
		case "name":
			c.param, ok = text, text != ""
		case "sf":
			c.sf = true
		case "bs":
			c.bs = true
		case "tr":
			c.tr = true
		case "req":
			c.req = true
		default:
			ok = false
		}
		if !ok {
			return c, fmt.Errorf("the component %.64q has an unknown or malformed parameter %.32q", c.name, param)
		}
	}
	if err := c.check(); err != nil {
		return c, fmt.Errorf("the component %.64q %w", c.id, err)
	}
	return c, nil
}

func (s selector) check() error {
	if (s.name == "@query-param") != (s.param != "") {
		return errors.New("is wrong: @query-param needs a name parameter, and nothing else takes one")
	}
	switch s.name {
	case "@method", "@authority", "@scheme", "@target-uri", "@request-target", "@path", "@query", "@query-param", "@status":
		if s.sf || s.bs || s.tr || s.key != "" {
			return errors.New("has a parameter that only fields take")
		}
		return nil
	}
	if !isFieldName(s.name) {
		return errors.New("is neither a derived component nor a quoted lower-case field name")
	}
	if s.bs && (s.sf || s.key != "") {
		return errors.New("combines bs with sf or key")
	}
	return nil
}

func isFieldName(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c < 'a' || c > 'z') && strings.IndexByte("-0123456789_.!#$%&'*+^`|~", c) < 0 {
			return false
		}
	}
	return s != ""
}
