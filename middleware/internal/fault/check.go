package fault

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$`)

// IsName reports whether s is plain enough for a header field, a store key and a
// metric label.
func IsName(s string) bool { return validName.MatchString(s) }

// CheckName records a name that [IsName] rejects.
func (l *List) CheckName(at Path, name string) {
	if !IsName(name) {
		l.Add(at, Text(name), "use a name of 1 to 40 ASCII letters, digits, dots, hyphens and underscores")
	}
}

// CheckOneOf records a value that is not among the choices.
func CheckOneOf[S ~string](l *List, at Path, value S, choices []S) {
	if !slices.Contains(choices, value) {
		l.Add(at, Text(value), UseOneOf(choices))
	}
}

// UseOneOf is the remedy for a value that is not among the choices. It lists 50 at most.
func UseOneOf[S ~string](choices []S) string {
	const most = 50
	if len(choices) > most {
		return "use one of " + Quoted(choices[:most]) + " and " + Number(len(choices)-most) + " more"
	}
	return "use one of " + Quoted(choices)
}

// Number renders a number as a Fault's Value.
func Number[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// Quoted lists names, each in quotes.
func Quoted[S ~string](names []S) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(string(name))
	}
	return strings.Join(quoted, ", ")
}
