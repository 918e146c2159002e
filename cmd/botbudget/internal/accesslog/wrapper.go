package accesslog

import "strings"

// dockerPiece is the length at which Docker splits a line.
const dockerPiece = 16 << 10

// An unwrapper restores the lines that a container runtime or the journal has
// put into JSON, or split into pieces.
type unwrapper struct {
	// pieces holds the start of a split line, for standard output and standard error.
	pieces [2][]byte
	// endsLines says that the log keeps line ends, which some shippers strip.
	endsLines bool
}

// unwrap returns the whole line, trimmed. It reports false for a piece that a
// later one completes.
func (u *unwrapper) unwrap(raw string) (line string, whole bool) {
	line = trimLine(raw)
	if strings.HasPrefix(line, "{") {
		return u.unwrapJSON(line)
	}
	// A piece may begin or end in a space, so it is taken from the line as it was.
	piece, isCRI := cutCRI(raw)
	if !isCRI {
		return line, true
	}
	text, whole := u.join(piece)
	if len(text) > len(piece.text) {
		line = trimLine(piece.prefix + " " + text)
	}
	return line, whole
}

// unwrapJSON reads the lines of Docker's json-file driver and of journalctl -o json.
func (u *unwrapper) unwrapJSON(line string) (_ string, whole bool) {
	if !strings.Contains(line, `"log"`) && !strings.Contains(line, `"__CURSOR"`) {
		return line, true
	}
	var text, stream string
	for name, value := range members(line) {
		switch name {
		case "MESSAGE":
			return trimLine(jsonText(value)), true
		case "log":
			text = value
		case "stream":
			stream = jsonText(value)
		}
	}
	if !strings.HasPrefix(text, `"`) || stream == "" {
		return line, true
	}
	text = jsonText(text)
	ended := strings.HasSuffix(text, "\n")
	u.endsLines = u.endsLines || ended
	last := ended || !u.endsLines && len(text) < dockerPiece
	text, whole = u.join(piece{stream: stream, text: text, last: last})
	return trimLine(text), whole
}

// A piece is all or part of a line that a container wrote.
type piece struct {
	stream, text string
	last         bool
	// prefix is what stood before the text.
	prefix string
}

// join holds pieces back until the last, and then returns their text.
func (u *unwrapper) join(p piece) (text string, whole bool) {
	held := &u.pieces[0]
	if p.stream == "stderr" {
		held = &u.pieces[1]
	}
	if p.last && len(*held) == 0 {
		return p.text, true
	}
	*held = append(*held, p.text[:min(len(p.text), MaxLine-len(*held))]...)
	if !p.last {
		return "", false
	}
	text, *held = string(*held), nil
	return text, true
}

// cutCRI reads a line of Kubernetes' container logs: a time, the stream, F for a
// full line or P for a part, and the text.
func cutCRI(line string) (_ piece, ok bool) {
	if !startsWithTime(line) {
		return piece{}, false
	}
	_, rest, _ := strings.Cut(line, " ")
	stream, rest, _ := strings.Cut(rest, " ")
	tags, text, _ := strings.Cut(rest, " ")
	tag, _, _ := strings.Cut(tags, ":")
	ok = (stream == "stdout" || stream == "stderr") && (tag == "F" || tag == "P")
	prefix := strings.TrimSuffix(line[:len(line)-len(text)], " ")
	return piece{stream: stream, text: text, last: tag == "F", prefix: prefix}, ok
}
