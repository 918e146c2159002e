package configfile

import (
	"encoding/json"
	"strconv"
	"strings"
)

// maxAddedIndent bounds how much a line within brackets grows.
const maxAddedIndent = 80

// standardize rewrites what a policy may hold but the parser refuses or misreads:
//
//	{quota:5}           no space after a colon within braces
//	[a]# note           no space before a comment
//	[fe80::, -, %20]    text that needs quotes
//	"\ud83d\ude00"      JSON's escapes for one character
//	&größe              an anchor whose name is not ASCII
//	%YAML 1.2           a directive
//
// and a value, or a line within brackets, that is not indented past its key or dash.
// No line changes its number. src ends with a line end.
func standardize(src string) string {
	s := speller{rest: src}
	s.out.Grow(len(src))
	for s.rest != "" {
		s.out.WriteString(s.next())
	}
	return s.out.String()
}

// A speller follows as much of YAML as it takes to tell syntax from text.
type speller struct {
	rest     string
	out      strings.Builder
	column   int    // of rest, from 0
	brackets []byte // that are open
	previous byte   // the last indicator, the quote after quoted text, or 0 after plain text
	owner    int    // outside brackets, the column of the last key or dash
}

// next consumes a token and returns its standard spelling.
func (s *speller) next() string {
	c := s.rest[0]
	switch {
	case c == '\n' && s.inBrackets():
		return s.take(1) + strings.Repeat(" ", min(s.owner+1, maxAddedIndent))
	case c == ' ', c == '\n':
		return s.take(1)
	case c == '#':
		return s.comment()
	case c == '%' && s.column == 0:
		s.takeLine()
		return ""
	case c == '&', c == '*', c == '!':
		ascii := strconv.QuoteToASCII(s.take(strings.IndexAny(s.rest, " \n,[]{}")))
		return ascii[1 : len(ascii)-1]
	case s.column == 0 && startsWithMarker(s.rest):
		s.previous = 0
		return s.take(3)
	case c == '[', c == '{':
		indent := s.missingIndent()
		s.brackets = append(s.brackets, c)
		return indent + s.indicator()
	case c == ']', c == '}':
		s.brackets = s.brackets[:max(len(s.brackets)-1, 0)]
		return s.indicator()
	case c == '-' && isBlank(s.rest[1]), c == '?' && isBlank(s.rest[1]):
		s.setOwner(s.column)
		return s.indicator()
	case c == ',', c == ':' && (isBlank(s.rest[1]) || s.previous == '"'):
		return s.indicator()
	case c == '"', c == '\'':
		return s.quoted()
	case s.inBrackets():
		return s.plainInBrackets()
	}
	return s.plain()
}

func (s *speller) take(n int) string {
	token := s.rest[:n]
	s.rest = s.rest[n:]
	s.column += n
	if end := strings.LastIndexByte(token, '\n'); end >= 0 {
		s.column = n - end - 1
	}
	return token
}

func (s *speller) takeLine() string { return s.take(strings.IndexByte(s.rest, '\n')) }

func (s *speller) comment() string {
	if s.column == 0 || strings.HasSuffix(s.out.String(), " ") {
		return s.takeLine()
	}
	return " " + s.takeLine()
}

func (s *speller) indicator() string {
	s.previous = s.rest[0]
	return s.take(1)
}

func (s *speller) inBrackets() bool { return len(s.brackets) > 0 }

func (s *speller) setOwner(column int) {
	if !s.inBrackets() {
		s.owner = column
	}
}

// missingIndent returns a space for a value that starts right below its key or dash.
func (s *speller) missingIndent() string {
	valueIsDue := s.previous == ':' || s.previous == '-'
	if valueIsDue && !s.inBrackets() && s.column == s.owner {
		return " "
	}
	return ""
}

func (s *speller) quoted() string {
	column, indent := s.column, s.missingIndent()
	token := s.take(quotedLength(s.rest))
	s.previous = '"'
	if isKey := strings.HasPrefix(strings.TrimLeft(s.rest, " "), ":"); isKey {
		s.setOwner(column)
		indent = ""
	}
	var decoded string
	if strings.Contains(token, `\u`) && json.Unmarshal([]byte(token), &decoded) == nil {
		token = strconv.Quote(decoded)
	}
	return indent + token
}

// plain consumes a key, or a value with all its lines, such as those after "|".
func (s *speller) plain() string {
	n, indent := plainLength(s.rest, "\n"), s.missingIndent()
	s.previous = 0
	if isKey := s.rest[n] == ':'; isKey {
		s.setOwner(s.column)
		return s.take(n)
	}
	if s.rest[0] == '%' {
		return indent + strconv.Quote(strings.TrimSpace(s.take(n)))
	}
	n = strings.IndexByte(s.rest, '\n') + 1
	for line := range strings.Lines(s.rest[n:]) {
		content := strings.TrimLeft(line, " ")
		if content != "\n" && len(line)-len(content) <= s.owner {
			break
		}
		n += len(line)
	}
	return indent + s.take(n)
}

func (s *speller) plainInBrackets() string {
	n := plainLength(s.rest, ",[]{}")
	inBraces := s.brackets[len(s.brackets)-1] == '{'
	keyIsDue := inBraces && (s.previous == '{' || s.previous == ',')
	colon := strings.IndexByte(s.rest[:n], ':')
	quoteFollows := s.rest[colon+1] == '"' || s.rest[colon+1] == '\''
	laterColonEndsKey := s.rest[n] == ':' && !quoteFollows
	if keyIsDue && colon > 0 && !laterColonEndsKey {
		return s.take(colon) + s.indicator() + " "
	}
	s.previous = 0
	text := strings.TrimRight(s.rest[:n], " \n")
	s.take(len(text))
	needsQuotes := text == "-" || text[0] == '%' || strings.HasSuffix(text, "::")
	if needsQuotes && !strings.Contains(text, "\n") {
		return strconv.Quote(text)
	}
	return text
}

// plainLength measures unquoted text, which a key's colon, a comment or one of ends stops.
func plainLength(src, ends string) int {
	for i := 1; i < len(src)-1; i++ {
		endsKey := src[i] == ':' && isBlank(src[i+1])
		startsComment := src[i] == '#' && isBlank(src[i-1])
		if endsKey || startsComment || strings.IndexByte(ends, src[i]) >= 0 {
			return i
		}
	}
	return len(src) - 1
}

// quotedLength measures text from its opening quote.
func quotedLength(src string) int {
	for i := 1; i < len(src); i++ {
		switch {
		case src[0] == '"' && src[i] == '\\', src[0] == '\'' && strings.HasPrefix(src[i:], "''"):
			i++
		case src[i] == src[0]:
			return i + 1
		}
	}
	return len(src)
}

// startsWithMarker recognises the start or the end of a document.
func startsWithMarker(src string) bool {
	return (strings.HasPrefix(src, "---") || strings.HasPrefix(src, "...")) && isBlank(src[3])
}

func isBlank(c byte) bool { return c == ' ' || c == '\n' }
