package keyed

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/middleware/internal/urlquery"
)

// values holds what was found for one part of a key.
type values struct {
	// texts are distinct. They stop at one more than MaxOwners.
	texts []string
	// wide is the wideSize of all that was added. Past MaxWide nothing more is.
	wide int
}

// add takes a value that the caller may have typed.
func (v *values) add(text string) {
	if len(v.texts) > MaxOwners {
		return
	}
	v.wide += wideSize(text, MaxWide-v.wide)
	if v.wide > MaxWide {
		return
	}
	text = foldValue(text)
	if text != "" && !slices.Contains(v.texts, text) {
		v.texts = append(v.texts, text)
	}
}

// addID takes an ID that the application vouches for, which is exact.
func (v *values) addID(id string, from source, inherits Inherits) {
	if id == "" {
		return
	}
	text := foldValue(id)
	if text == "" || !inherits(string(from)+"="+text, id) {
		text = "\x00" + id // no folded value has a control character
	}
	v.texts = append(v.texts, text)
}

// addHeader takes "_" for "-" in a name, as CGI does.
func (v *values) addHeader(r *http.Request, name string) {
	if name == "host" {
		v.add(r.Host)
	}
	for field, lines := range r.Header {
		if len(field) == len(name) && strings.EqualFold(strings.ReplaceAll(field, "_", "-"), name) {
			for _, line := range lines {
				v.add(line)
			}
		}
	}
}

// addCookies also reads the cookies that net/http drops, and undoes the quoting
// and escaping that other servers undo.
func (v *values) addCookies(r *http.Request, name string) {
	for _, line := range r.Header["Cookie"] {
		for cookie := range strings.SplitSeq(line, ";") {
			key, value, _ := strings.Cut(cookie, "=")
			if !readsAs(unescape(key), name) {
				continue
			}
			value = strings.TrimSpace(value)
			if unquoted, err := strconv.Unquote(value); err == nil {
				value = unquoted
			}
			v.add(strings.ReplaceAll(strings.Trim(unescape(value), `"`), "+", " "))
		}
	}
}

// addPairs reads a query or a URL-encoded form.
func (v *values) addPairs(text, name string) {
	for pair := range urlquery.Pairs(text) {
		if readsAs(unescape(pair.Name), name) {
			v.add(unescape(pair.Value))
		}
	}
}

// unescape takes a text with a bad escape like any other.
func unescape(text string) string {
	plain, _ := urlquery.Unescape(text)
	return plain
}
