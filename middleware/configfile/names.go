package configfile

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	acronymEnd = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	wordEnd    = regexp.MustCompile(`([a-z\d])([A-Z])`)
	plainKey   = regexp.MustCompile(`^[\w.-]+$`)
)

// snakeCase turns ClientIPHeader into client_ip_header.
func snakeCase(goName string) string {
	return strings.ToLower(wordEnd.ReplaceAllString(acronymEnd.ReplaceAllString(goName, "${1}_$2"), "${1}_$2"))
}

func joinKey(parent, key string) string {
	if key = shorten(key); !plainKey.MatchString(key) {
		key = strconv.Quote(key)
	}
	if parent == "" {
		return key
	}
	return parent + "." + key
}

// shorten bounds text from the file that goes into a message.
func shorten(s string) string {
	const most = 80
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}

// closest returns the index of the key that typed most likely stands for, or -1.
func closest(typed string, keys []string) int {
	fold := strings.NewReplacer("_", "", "-", "", " ", "").Replace
	typed = fold(strings.ToLower(strings.Trim(shorten(typed), curlyQuotes)))
	best, least := -1, max(1, len(typed)/3)+1
	for i, key := range keys {
		key = fold(key)
		d := editDistance(typed, key)
		if len(typed) >= 4 && strings.HasPrefix(key, typed) {
			d = min(d, 1)
		}
		if d < least {
			best, least = i, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
