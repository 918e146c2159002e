package accesslog

import "strings"

const (
	// maxPrefixes bounds how many programs may have put words before one line.
	maxPrefixes = 4
	// maxLabel bounds the words that end in a label, in bytes.
	maxLabel = 320
)

// withoutPrefixes returns the line as the server wrote it.
func withoutPrefixes(line string) string {
	for range maxPrefixes {
		rest, found := cutPrefix(line)
		if !found {
			break
		}
		line = rest
	}
	return line
}

// cutPrefix removes the words that one collector of logs put before a line.
func cutPrefix(line string) (rest string, found bool) {
	switch {
	case strings.HasPrefix(line, "<"):
		rest, found = cutSyslogHeader(line)
	case strings.HasPrefix(line, "[pod/"): // kubectl logs --prefix
		_, rest, found = strings.Cut(line, "] ")
	case startsWithTime(line):
		rest, found = cutTime(line), true
	default:
		rest, found = cutLabel(line)
	}
	return skipSpace(rest), found
}

// startsWithTime reports whether line starts as a time of RFC 3339 does.
func startsWithTime(line string) bool {
	return len(line) > len("2006-01-02T15:04:05") && line[4] == '-' && line[7] == '-' && line[10] == 'T' && line[13] == ':'
}

func cutTime(line string) (rest string) {
	if piece, ok := cutCRI(line); ok {
		return piece.text
	}
	_, rest = cutField(line)
	return rest
}

// cutSyslogHeader removes a priority, and the rest of RFC 5424's header if it follows.
func cutSyslogHeader(line string) (rest string, found bool) {
	priority, rest, found := strings.Cut(line[1:], ">")
	if !found || priority == "" || len(priority) > 3 || digits(priority) < 0 {
		return "", false
	}
	if !strings.HasPrefix(rest, "1 ") {
		return rest, true
	}
	for range 6 { // version, time, host, program, process and message id
		_, rest = cutField(rest)
	}
	if strings.HasPrefix(rest, "[") { // structured data
		_, rest, _ = strings.Cut(rest, "] ")
	} else {
		_, rest = cutField(rest)
	}
	return strings.TrimPrefix(rest, "\ufeff"), true
}

// cutLabel removes the words up to syslog's "program:" or Compose's "name |", or up
// to a JSON object. It gives up at anything that a server's own line has before a
// caller's text, so that no caller can pass the start of a line off as a prefix.
func cutLabel(line string) (rest string, found bool) {
	start := 0 // of the word
	for i := range min(len(line), maxLabel) {
		switch line[i] {
		case '{':
			return line[i:], i > 0 && i == start && strings.HasPrefix(line[i:], `{"`)
		case '"', '=', '#', '\t':
			return "", false
		case ' ':
			word := line[start:i]
			if word == "-" {
				return "", false
			}
			if isLabel(word) {
				return line[i:], true
			}
			start = i + 1
		}
	}
	return "", line[start:] == "|" // a container's empty line
}

func isLabel(word string) bool {
	isClient := strings.HasSuffix(word, "::") || word == "unix:"
	return word == "|" || strings.HasSuffix(word, ":") && !isClient
}

// cutRepeat reads the note that rsyslog writes in place of up to 99,999 equal lines.
func cutRepeat(line string) (text string, times int) {
	if !strings.HasSuffix(line, "]") {
		return "", 0
	}
	before, rest, _ := strings.Cut(line, ": message repeated ")
	number, text, found := strings.Cut(rest, " times: [")
	if !found || len(number) > 5 || strings.ContainsAny(before, `"{`) || strings.Contains(before, " - ") {
		return "", 0
	}
	return strings.TrimSpace(strings.TrimSuffix(text, "]")), max(digits(number), 0)
}
