package keyed

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/botbudget/botbudget/middleware/internal/urlquery"
)

// values holds distinct folded values. It stops at one more than MaxOwners.
type values []string

func (v *values) add(text string) {
	if len(*v) > MaxOwners {
		return
	}
	text = fold(text)
	if strings.ContainsFunc(text, isBlank) {
		text = strings.Join(strings.FieldsFunc(text, isBlank), " ")
	}
	if text != "" && !slices.Contains(*v, text) {
		*v = append(*v, text)
	}
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\uFEFF' }

// fold gives one spelling to texts that differ in case or in Unicode form. Upper
// case comes first because it, unlike folding, joins the dotless i with "i".
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(text)
	}
	return cases.Fold().String(strings.ToUpper(norm.NFKC.String(text)))
}

var separators = strings.NewReplacer("]", "", "[", "_", ".", "_", " ", "_")

// plainName gives one spelling to the names that some server takes for the same.
// PHP ends a name at NUL, drops leading spaces, and reads ".", " " and a lone "["
// as "_". Many read "a[]" and "a[0]" as a list named "a", and "[a]" as "a".
func plainName(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	name = strings.TrimLeft(strings.TrimSpace(name), "[]")
	for strings.HasSuffix(name, "]") {
		list, ok := strings.CutSuffix(strings.TrimRight(name[:len(name)-1], "0123456789"), "[")
		if !ok {
			break
		}
		name = list
	}
	return separators.Replace(fold(name))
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
			if plainName(unescape(key)) != name {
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
		if plainName(unescape(pair.Name)) == name {
			v.add(unescape(pair.Value))
		}
	}
}

// unescape takes a text with a bad escape like any other.
func unescape(text string) string {
	plain, _ := urlquery.Unescape(text)
	return plain
}
