package replay

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

const textWidth = 96

// WriteText writes the report for a terminal. Control characters are escaped.
func (r *Report) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "Replay of %s\n%s\n", r.span(), strings.Join(r.headlines(), "\n"))
	for _, a := range r.Answers {
		fmt.Fprintf(out, "\n%s\n", a.Question)
		for _, p := range a.Paragraphs {
			wrap(out, "  ", p.Text)
			if p.YAML != "" {
				fmt.Fprintf(out, "\n    %s\n\n", strings.ReplaceAll(strings.Trim(p.YAML, "\n"), "\n", "\n    "))
			}
		}
	}
	fmt.Fprintln(out, "\nAbout this log")
	for _, remark := range r.remarks() {
		wrap(out, "  ", remark)
	}
	for _, s := range r.sections() {
		fmt.Fprintf(out, "\n%s\n", s.Title)
		wrap(out, "  ", s.Remark)
		s.writeTable(out)
		if s.Code != "" {
			fmt.Fprintf(out, "\n%s", s.Code)
		}
	}
	return out.Flush()
}

func (s *section) writeTable(out io.Writer) {
	if len(s.Rows) == 0 {
		fmt.Fprintln(out, "  None.")
		return
	}
	rows, widths := append([][]string{s.Head}, s.Rows...), make([]int, len(s.Head))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			if i < s.FirstNumber {
				fmt.Fprintf(out, "  %-*s", widths[i], cell)
			} else {
				fmt.Fprintf(out, "  %*s", widths[i], cell)
			}
		}
		fmt.Fprintln(out)
	}
}

func wrap(out io.Writer, indent, text string) {
	line := ""
	for word := range strings.SplitSeq(text, " ") {
		if line != "" && len(line)+len(word) > textWidth {
			fmt.Fprintln(out, indent+line[1:])
			line = ""
		}
		line += " " + word
	}
	if text != "" {
		fmt.Fprintln(out, indent+line[1:])
	}
}
