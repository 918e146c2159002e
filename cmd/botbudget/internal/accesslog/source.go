package accesslog

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
)

const (
	// rankShift leaves the low bits of a rank to the line number.
	rankShift = 40
	// wildSeconds is how far from its neighbours a time must be to be taken for
	// a fault of the clock.
	wildSeconds = 24 * 60 * 60
	// maxShown is how many bytes of a skipped line are kept.
	maxShown = 200

	// KnownFormats names, for messages, what can be read.
	KnownFormats = "the common and combined formats, the logs of nginx, Caddy, Traefik, HAProxy, Envoy, IIS, Cloudflare, " +
		"AWS ALB and CloudFront, botbudget's decision log, and any other with --format"
)

// A source parses one log, a few entries ahead of the merge.
type source struct {
	Source
	stats *Stats
	rank  uint64
	lines *lineScanner // nil after the last line
	line  int64
	// parked says that only horizon is known, and that the log has yet to be opened.
	parked bool

	ahead [3]record
	n     int // how many of ahead are filled
	// horizon is the earliest time in ahead, so a stray future time cannot move it.
	horizon  time.Time
	previous time.Time // of the entry before ahead[0]

	wrapper unwrapper
	parser  parser
	// repeated is a line that is still to be read repeats times.
	repeated string
	repeats  int

	entries      int64
	firstSkipped string
	// misplaced counts the lines whose User-Agent is out of place.
	misplaced      int64
	firstMisplaced string
}

// start finds the horizon. A log that can be read again is then parked, so that
// thousands can wait their turn with no buffers.
func (s *source) start() error {
	seeker, ok := s.Reader.(io.Seeker)
	if !ok {
		return s.open()
	}
	offset, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil { // a pipe
		return s.open()
	}
	scout := source{Source: s.Source, stats: &Stats{Formats: map[string]int64{}}}
	if err := scout.open(); err != nil {
		return err
	}
	if _, err := seeker.Seek(offset, io.SeekStart); err != nil {
		return fmt.Errorf("reading %s: %w", s.Name, err)
	}
	s.horizon, s.parked = scout.horizon, true
	return nil
}

func (s *source) open() (err error) {
	s.parser.custom, s.parked = s.Format, false
	if s.lines, err = newLineScanner(s.Reader); err != nil {
		return fmt.Errorf("reading %s: %w", s.Name, err)
	}
	return s.fill()
}

func (s *source) advance() error {
	s.previous = s.ahead[0].Time
	s.n = copy(s.ahead[:], s.ahead[1:s.n])
	return s.fill()
}

func (s *source) fill() error {
	for s.n < len(s.ahead) && s.lines != nil {
		if s.repeats > 0 {
			s.repeats--
			s.parse(s.repeated, len(s.repeated))
		} else if s.lines.Scan() {
			s.read(s.lines.Text())
		} else if err := s.finish(); err != nil {
			return err
		}
	}
	for i := range s.n {
		if t := s.ahead[i].Time; i == 0 || t.Before(s.horizon) {
			s.horizon = t
		}
	}
	return nil
}

func (s *source) read(raw string) {
	s.line++
	line, whole := s.wrapper.unwrap(raw)
	if !whole {
		return
	}
	if s.repeated, s.repeats = cutRepeat(line); s.repeats == 0 {
		s.parse(line, max(len(raw), len(line)))
	}
}

// parse counts a whole line, which keeps size bytes alive, and adds its entry.
func (s *source) parse(line string, size int) {
	s.stats.Lines++
	bare := withoutPrefixes(line)
	if bare == "" || bare[0] == '#' && s.parser.columns.readDirective(bare) {
		s.stats.Blank++
		return
	}
	r := &s.ahead[s.n]
	*r = record{rank: s.rank + uint64(s.line), size: size} //nolint:gosec // a count
	format, why := s.parser.parse(line, bare, &r.Entry)
	if format == "" {
		s.skip(why, line)
		return
	}
	s.n++
	s.entries++
	s.stats.Entries++
	s.stats.Formats[format]++
}

func (s *source) skip(why, line string) {
	s.stats.Skipped++
	if why == subrequest {
		s.stats.Subrequests++
		return
	}
	if why == misplacedAgent {
		if s.misplaced++; s.misplaced == 1 {
			s.firstMisplaced = fmt.Sprintf("line %d: %s", s.line, printable(why+line[:min(len(line), maxShown)]))
		}
	}
	if s.firstSkipped != "" {
		return
	}
	text := printable(why + line[:min(len(line), maxShown)])
	s.firstSkipped = fmt.Sprintf("line %d: %s", s.line, text)
	if first := &s.stats.FirstSkipped; first.Line == 0 {
		first.Name, first.Line, first.Text = s.Name, s.line, text
	}
}

func (s *source) finish() error {
	err := s.lines.Err()
	s.lines = nil
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.line++
		s.stats.Lines++
		s.stats.Truncated = append(s.stats.Truncated, s.Name)
		s.skip("the file is truncated here", "")
	case err != nil:
		return fmt.Errorf("reading %s after line %d: %w", s.Name, s.line, err)
	}
	for _, piece := range s.wrapper.pieces {
		if len(piece) > 0 {
			s.stats.Lines++
			s.skip("the rest of this line, which the container runtime split, is missing: ", string(piece))
		}
	}
	switch {
	case s.misplaced > s.entries: // the few that were read only happened to fit
		return fmt.Errorf("%s, %s", s.Name, s.firstMisplaced)
	case s.entries > 0 || s.firstSkipped == "":
		return nil
	case s.Format != nil:
		return fmt.Errorf("%s has no line that fits --format; %s", s.Name, s.firstSkipped)
	default:
		return fmt.Errorf("%s has no line in a known format (%s); %s", s.Name, KnownFormats, s.firstSkipped)
	}
}

// correctStrayTime gives ahead[0] a neighbour's time, and reports it, if its own is more
// than a day after, or before, those on both sides of it. Sorted by its own
// time, it would stretch the period that the log seems to cover.
func (s *source) correctStrayTime() bool {
	first := s.previous.IsZero()
	if s.n == 1 || first && s.n < len(s.ahead) {
		return false // a last line may follow a real pause
	}
	neighbour := s.previous
	if first {
		neighbour = s.ahead[1].Time
	}
	low, high := neighbour.Unix(), neighbour.Unix()
	for i := 1; i < s.n; i++ {
		t := s.ahead[i].Time.Unix()
		low, high = min(low, t), max(high, t)
	}
	// A first line may come before a real pause.
	if t := s.ahead[0].Time.Unix(); t > high+wildSeconds || !first && t < low-wildSeconds {
		s.ahead[0].Time = neighbour
		return true
	}
	return false
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}
