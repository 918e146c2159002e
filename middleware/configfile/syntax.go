package configfile

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	unknownAnchor = regexp.MustCompile(`^unknown anchor '([^*].*)' referenced$`)
	leadingStar   = regexp.MustCompile(`(: |- |[\[,]) *\*([^\w]|$)`)
	misplacedKey  = regexp.MustCompile(`^(mapping values are not allowed|did not find expected (key|<document))`)
	bareKey       = regexp.MustCompile(`^ *\w[^:#]*(#|$)`)
	gluedKey      = regexp.MustCompile(`^[ -]*[a-z_]+:([^ :/]|/[^/])`)
)

// reportSyntax reports the error that stopped the parser, with the likeliest remedy.
func reportSyntax(err error, lines []string, r *report) {
	stop, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		stop = &yaml.LoadError{Message: err.Error()}
	}
	line := faultyLine(stop, lines)
	switch alias := unknownAnchor.FindStringSubmatch(stop.Message); {
	case alias != nil:
		reportUndefinedAlias(alias[1], line, r)
	case stop.Message == errTooDeep.Error():
		r.add(line, "the file", stop.Message, fmt.Sprintf("keep it within %d levels", maxDepth))
	default:
		r.add(line, "the line", "not valid YAML ("+shorten(stop.Message)+")", syntaxRemedy(lines[line-1]))
	}
}

func reportUndefinedAlias(name string, line int, r *report) {
	r.add(line, "the alias "+strconv.Quote("*"+shorten(name)), "undefined",
		"define its anchor above, outside this value, or quote it if it is text")
}

// faultyLine returns the line to mend, which may be above the one where the parser stopped.
func faultyLine(stop *yaml.LoadError, lines []string) int {
	line := stop.Mark.Line
	inToken := stop.Stage == yaml.ScannerStage
	neverClosed := line > len(lines)
	if stop.ContextMark.Line > 0 && (inToken || neverClosed) {
		line = stop.ContextMark.Line
	}
	line = min(max(line, 1), len(lines))

	// To YAML "mode:shadow" and "mode shadow" are text, and the parser stops only at the next key.
	above := contentAbove(lines, line)
	if misplacedKey.MatchString(stop.Message) && above > 0 && isMistypedKey(lines[above-1]) {
		return above
	}
	return line
}

func isMistypedKey(line string) bool { return bareKey.MatchString(line) || gluedKey.MatchString(line) }

// contentAbove returns the nearest line above that is neither blank nor a comment, or 0.
func contentAbove(lines []string, line int) int {
	for above := line - 1; above > 0; above-- {
		content := strings.TrimSpace(lines[above-1])
		if content != "" && content[0] != '#' {
			return above
		}
	}
	return 0
}

func syntaxRemedy(line string) string {
	switch {
	case strings.ContainsAny(line, curlyQuotes):
		return straightenQuotes
	case leadingStar.MatchString(line):
		return `if this is a glob, quote it, as in "*": to YAML a leading * starts an alias`
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown code fence"
	}
	return "check the indentation, quotes and brackets, and that a space follows each key's colon"
}
