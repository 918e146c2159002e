package configfile

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/botbudget/botbudget/internal/bom"
)

// plainSpacing makes line ends and invisible characters what they look like.
var plainSpacing = strings.NewReplacer(
	"\r\n", "\n", "\r", "\n",
	"\u00a0", " ", "\u2007", " ", "\u2009", " ", "\u202f", " ",
	"\u200b", "", "\ufeff", "",
)

// cleanText turns bytes into lines whose invisible characters mean what they look
// like. It returns false after reporting why it cannot.
func cleanText(raw []byte, r *report) (string, bool) {
	src := string(bom.Decode(raw))
	if strings.ContainsRune(src, 0) {
		r.add(1, "the file", "not UTF-8 text", "save it as UTF-8")
		return "", false
	}
	src = strings.Map(printable, plainSpacing.Replace(src))
	isJSON := strings.HasPrefix(strings.TrimSpace(src), "{") // indentation means nothing there
	lines := strings.Split(src, "\n")
	for i, line := range lines {
		content := strings.TrimLeft(line, " \t")
		indent := line[:len(line)-len(content)]
		if strings.Contains(indent, "\t") && content != "" && content[0] != '#' && !isJSON {
			r.add(i+1, "the line", "indented with a tab", "YAML needs spaces; replace the tabs here and below")
			return "", false
		}
		lines[i] = strings.TrimRight(strings.ReplaceAll(line, "\t", " "), " ")
	}
	return strings.Join(lines, "\n") + "\n", true
}

// printable treats a character that YAML forbids, or takes for a line end, like a
// stray byte: it is harmless in a comment, and a fault at its own line in a value.
func printable(c rune) rune {
	switch {
	case c == '\n', c == '\t':
		return c
	case unicode.IsControl(c), c == '\u2028', c == '\u2029', c == '\ufffe', c == '\uffff':
		return utf8.RuneError
	}
	return c
}
