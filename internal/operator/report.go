package operator

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// A Report is the answer to a call on one caller. Times are rounded up.
type Report struct {
	Caller         string          `json:"caller"`
	Tier           identity.Tier   `json:"tier"`
	Org            string          `json:"org"`
	BlockedSeconds int64           `json:"blocked_seconds"`
	BlockMode      middleware.Mode `json:"block_mode,omitempty"`
	Limits         []Limit         `json:"limits"`
	Unlisted       []string        `json:"unlisted,omitempty"`
}

// A Limit is one bucket that the caller pays into.
type Limit struct {
	Name          string            `json:"name"`
	Route         string            `json:"route,omitempty"`
	Guard         string            `json:"guard,omitempty"`
	Per           middleware.Per    `json:"per"`
	By            []string          `json:"by,omitempty"`
	Unit          middleware.Unit   `json:"unit"`
	Quota         int64             `json:"quota"`
	WindowSeconds int64             `json:"window_seconds,omitempty"`
	Resets        middleware.Period `json:"resets,omitempty"`
	Remaining     int64             `json:"remaining"`
	Held          int64             `json:"held"`
	Spent         int64             `json:"spent"`
	ResetSeconds  int64             `json:"reset_seconds"`
	Blocked       bool              `json:"blocked"`
	Mode          middleware.Mode   `json:"mode"`
}

func newReport(id identity.Identity, usage middleware.Usage) Report {
	report := Report{
		Caller: id.Caller, Tier: id.Tier, Org: id.Org, Limits: []Limit{}, Unlisted: usage.Unlisted,
		BlockedSeconds: seconds(usage.BlockedFor), BlockMode: usage.BlockMode,
	}
	for _, l := range usage.Limits {
		report.Limits = append(report.Limits, Limit{
			Name: l.Name, Route: l.Route, Guard: l.Guard, Per: l.Per, By: l.By, Unit: l.Unit,
			Quota: l.Quota, WindowSeconds: seconds(l.Window), Resets: l.Resets,
			Remaining: l.Remaining, Held: l.Held, Spent: l.Spent, ResetSeconds: seconds(l.Reset), Blocked: l.Blocked, Mode: l.Mode,
		})
	}
	return report
}

func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// Print writes the report for a person, with the limits that refuse first.
func (r Report) Print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("caller", r.Caller)
	row("tier", string(r.Tier))
	if r.Org != "" {
		row("org", r.Org)
	}
	switch {
	case r.BlockedSeconds == 0:
		row("block", "none")
	case r.BlockMode == middleware.Shadow:
		row("block", "set for another "+span(r.BlockedSeconds)+", but it refuses nothing in shadow mode")
	default:
		row("block", "BLOCKED by an operator for another "+span(r.BlockedSeconds))
	}
	for _, rule := range r.Unlisted {
		row("also under", rule)
	}
	row()
	if len(r.Limits) == 0 {
		row("It has no budget to show.")
		return table.Flush()
	}
	row("LIMIT", "OF", "LEFT", "PER", "FULL IN", "STATE")
	limits := slices.Clone(r.Limits)
	slices.SortStableFunc(limits, func(a, b Limit) int {
		return cmp.Compare(slices.Index(states, a.state()), slices.Index(states, b.state()))
	})
	for _, l := range limits {
		row(l.Name, l.owner(), l.left(), cmp.Or(string(l.Resets), span(l.WindowSeconds)), span(l.ResetSeconds), l.state())
	}
	return table.Flush()
}

// states has the worst first.
var states = []string{"BLOCKED", "SPENT", "would refuse", "ok"}

func (l Limit) state() string {
	switch {
	case l.Mode == middleware.Shadow && (l.Blocked || l.Remaining <= 0):
		return "would refuse"
	case l.Blocked:
		return "BLOCKED"
	case l.Remaining <= 0:
		return "SPENT"
	}
	return "ok"
}

func (l Limit) left() string {
	if l.Held > 0 {
		return fmt.Sprintf("%d of %d (%d held)", l.Remaining, l.Quota, l.Held)
	}
	return fmt.Sprintf("%d of %d", l.Remaining, l.Quota)
}

func (l Limit) owner() string {
	owner := "tier"
	if l.Route != "" {
		owner = "route " + l.Route
	} else if l.Guard != "" {
		owner = "guard " + l.Guard
	}
	if len(l.By) > 0 {
		return owner + ", by " + strings.Join(l.By, "+")
	} else if l.Per != middleware.PerCaller {
		return owner + ", per " + string(l.Per)
	}
	return owner
}

// span writes seconds as 1d2h3m4s, without the units that are zero.
func span(seconds int64) string {
	var text strings.Builder
	for i, size := range []int64{int64(day / time.Second), 3600, 60, 1} {
		if seconds >= size {
			fmt.Fprintf(&text, "%d%c", seconds/size, "dhms"[i])
			seconds %= size
		}
	}
	return cmp.Or(text.String(), "-")
}

// printable keeps a server's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
