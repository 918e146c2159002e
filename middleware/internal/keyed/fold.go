package keyed

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Normalising is slow, and makes some characters eleven times as long. So a text is measured
// first, which takes one look-up for each character.

// fold gives one spelling to texts that differ in case or in Unicode form. Upper
// case comes first because it, unlike folding, joins the dotless i with "i".
func fold(text string) string {
	if !isASCII(text) {
		text = norm.NFKC.String(text)
	}
	if isASCII(text) {
		return strings.ToLower(text)
	}
	return cases.Fold().String(strings.ToUpper(text))
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// foldValue also gives one spelling to the blanks in and around a value.
func foldValue(text string) string {
	text = fold(text)
	if strings.ContainsFunc(text, isBlank) {
		return strings.Join(strings.FieldsFunc(text, isBlank), " ")
	}
	return text
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\uFEFF' }

// decomposition returns that of the character which text starts with, or the character itself.
func decomposition(text string) string {
	if decomposed := norm.NFKC.PropertiesString(text).Decomposition(); decomposed != nil {
		return string(decomposed)
	}
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
}

// wideSize returns the bytes of text's characters outside ASCII, each in its longer form.
// It stops counting once they are over most.
func wideSize(text string, most int) (size int) {
	for i, r := range text {
		if r > unicode.MaxASCII {
			size += max(utf8.RuneLen(r), len(decomposition(text[i:])))
		}
		if size > most {
			break
		}
	}
	return size
}

// toASCII has the characters that fold into ASCII without decomposing.
var toASCII = map[rune]string{'ı': "i", 'ß': "ss", 'ẞ': "ss"}

// narrow spells text in ASCII as far as folding would. It gives up if more than most
// characters stay outside ASCII.
func narrow(text string, most int) (_ string, ok bool) {
	if isASCII(text) {
		return text, true
	}
	var b strings.Builder
	for i := range text {
		for _, r := range decomposition(text[i:]) {
			if r <= unicode.MaxASCII {
				b.WriteRune(r)
			} else if plain := toASCII[r]; plain != "" {
				b.WriteString(plain)
			} else if most > 0 {
				most--
				b.WriteRune(r)
			} else {
				return "", false
			}
		}
	}
	return b.String(), true
}

var separators = strings.NewReplacer("]", "", "[", "_", ".", "_", " ", "_")

// plainName gives one spelling to the names that some server takes for the same.
// PHP ends a name at NUL, drops leading spaces, and reads ".", " " and a lone "["
// as "_". Many read "a[]" and "a[0]" as a list named "a", and "[a]" as "a".
func plainName(name string) string { return separators.Replace(fold(trimName(name))) }

// plainNameIn is plainName for a caller's text. It returns false for one that cannot be a
// part of wanted.
func plainNameIn(name, wanted string) (string, bool) {
	mostWide := 0
	if !isASCII(wanted) {
		mostWide = 2 * len(wanted) // no character decomposes into more
	}
	name, ok := narrow(trimName(name), mostWide)
	if !ok {
		return "", false
	}
	return separators.Replace(fold(name)), true
}

// readsAs reports whether some server takes a caller's text for the plain name.
func readsAs(name, wanted string) bool {
	plain, ok := plainNameIn(name, wanted)
	return ok && plain == wanted
}

func trimName(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	name = strings.TrimLeft(strings.TrimSpace(name), "[]")
	for strings.HasSuffix(name, "]") {
		list, ok := strings.CutSuffix(strings.TrimRight(name[:len(name)-1], "0123456789"), "[")
		if !ok {
			break
		}
		name = list
	}
	return name
}
