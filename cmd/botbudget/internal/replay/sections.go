package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/botbudget/botbudget/internal/decisionlog"
)

// A section is one table of the report, ready for a terminal or a page.
type section struct {
	Title, Remark string
	// Head names the columns. Those from FirstNumber on hold numbers.
	Head        []string
	FirstNumber int
	// CallersText says that the first column is chosen by callers.
	CallersText bool
	Rows        [][]string
	Code        string
}

func (s *section) row(cells ...string) {
	for i := range cells {
		cells[i] = printable(cells[i])
	}
	s.Rows = append(s.Rows, cells)
}

func (r *Report) sections() []section {
	all := []section{
		r.costSection(), traffic("tier", r.Tiers, r.RefusedByTier), traffic("kind", r.Kinds, r.RefusedByKind),
		r.limitSection(), r.refusedSection(), r.loopSection(), r.tirelessSection(), r.suggestionSection(),
		botSection("Claimed crawlers", "The User-Agent says so, and nothing proves it.", r.ClaimedCrawlers),
		botSection("Costly SEO crawlers", "", r.SEOCrawlers),
	}
	if seo := &all[len(all)-1]; r.RobotsTxt != "" {
		seo.Remark, seo.Code = "These robots.txt lines ask them to stay away.", r.RobotsTxt
	}
	if len(r.Exemptions) > 0 {
		all = append(all, r.exemptionSection())
	}
	if r.RobotsChecked {
		all = append(all, botSection("Bots that ignored robots.txt", "Requests for disallowed paths, by the name that each bot gave.", r.IgnoredRobots))
	}
	return all
}

func traffic[K ~string](by string, requests, refused map[K]int64) section {
	s := section{Title: "Traffic by " + by, Head: []string{by, "requests", "served", "refused", "refused %"}, FirstNumber: 1}
	busiestFirst := func(a, b K) int { return cmp.Or(cmp.Compare(requests[b], requests[a]), cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(requests), busiestFirst) {
		s.row(string(key), number(requests[key]), number(requests[key]-refused[key]), number(refused[key]), percent(refused[key], requests[key]))
	}
	return s
}

func (r *Report) costSection() section {
	s := section{Title: "Costliest callers", Head: []string{"caller", "requests", "refused", "kB", "seconds"}, FirstNumber: 1, CallersText: true}
	for _, c := range r.Costliest {
		seconds := "-"
		if r.Usage.Seconds > 0 {
			seconds = number(int64(c.Seconds))
		}
		s.row(c.Name, number(c.Requests), number(c.Refused), number(c.Bytes/1000), seconds)
	}
	return s
}

func (r *Report) limitSection() section {
	s := section{Title: "Which limits would refuse", Head: []string{"tier", "route", "guard", "limit", "per", "reason", "refused"}, FirstNumber: 6}
	for _, l := range r.Limits {
		s.row(string(l.Tier), l.Route, cmp.Or(l.Guard, "-"), cmp.Or(l.Limit, "-"), cmp.Or(string(l.Per), "-"), string(l.Reason), number(l.Refused))
	}
	return s
}

func (r *Report) refusedSection() section {
	s := section{Title: "Who would be refused", Head: []string{"caller", "tier", "kind", "route", "limit", "refused"}, FirstNumber: 5, CallersText: true}
	for _, c := range r.RefusedCallers {
		s.row(c.Caller, c.Tier, c.Kind, c.Route, decisionlog.Cause(c.Guard, c.Limit, ""), number(c.Refused))
	}
	return s
}

func (r *Report) exemptionSection() section {
	s := section{Title: "Exempted by a guard", Head: []string{"guard", "requests"}, FirstNumber: 1}
	for _, guard := range slices.Sorted(maps.Keys(r.Exemptions)) {
		s.row(guard, number(r.Exemptions[guard]))
	}
	return s
}

func (r *Report) loopSection() section {
	s := section{
		Title: "Retry loops", Remark: fmt.Sprintf("%d or more retries of one endpoint. Retries in all: %s.", minLoop, number(r.Retries)),
		Head: []string{"caller and endpoint", "retries"}, FirstNumber: 1, CallersText: true,
	}
	for _, l := range r.RetryLoops {
		s.row(l.Caller+" "+l.Endpoint, number(l.Retries))
	}
	return s
}

func (r *Report) tirelessSection() section {
	s := section{
		Title: "Callers that do not pause", Remark: "An hour or more without a five-minute pause. Such callers in all: " + number(r.TirelessCallers) + ".",
		Head: []string{"caller", "tier", "from (UTC)", "minutes", "requests"}, FirstNumber: 3, CallersText: true,
	}
	for _, c := range r.Tireless {
		s.row(c.Caller, string(c.Tier), c.From.Format(toTheMinute), number(int64(c.To.Sub(c.From)/time.Minute)), number(c.Requests))
	}
	return s
}

func (r *Report) suggestionSection() section {
	s := section{
		Title: "Suggested limits", Remark: r.SuggestionMethod,
		Head: []string{"tier", "window", "callers", "p50", "p95", "p99", "max", "suggested"}, FirstNumber: 2,
	}
	for _, g := range r.Suggestions {
		s.row(string(g.Tier), g.Window, number(g.Callers), number(g.P50), number(g.P95), number(g.P99), number(g.Max), cmp.Or(g.Withheld, number(g.Quota)))
	}
	return s
}

func botSection(title, remark string, bots []Bot) section {
	s := section{Title: title, Remark: remark, Head: []string{"name", "requests"}, FirstNumber: 1, CallersText: true}
	for _, b := range bots {
		s.row(b.Name, number(b.Requests))
	}
	return s
}

const toTheMinute = "2006-01-02 15:04"

func (r *Report) span() string {
	if r.Requests == 0 {
		return "no requests"
	}
	return r.From.Format(toTheMinute) + " to " + r.To.Format(toTheMinute) + " UTC"
}

// remarks accounts for the lines, and then gives the notes.
func (r *Report) remarks() []string {
	all := []string{fmt.Sprintf("Lines: %s. Requests: %s (not HTTP: %s). Blank: %s. Unreadable: %s.",
		number(r.Lines), number(r.Requests), number(r.NotHTTP), number(r.Blank), number(r.unreadable()))}
	if r.Subrequests > 0 {
		all[0] += " Skipped as requests that the proxy or CDN made itself: " + number(r.Subrequests) + "."
	}
	if l := r.FirstSkipped; l != nil {
		all = append(all, fmt.Sprintf("First unreadable line, %s:%d: %s", l.File, l.Line, l.Text))
	}
	all = append(all, r.Notes...)
	for i := range all {
		all[i] = printable(all[i])
	}
	return all
}

// printable escapes whatever could steer a terminal or reorder a line.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func number(n int64) string { return message.NewPrinter(language.English).Sprint(n) }

func percent(part, whole int64) string {
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(whole, 1)))
}
