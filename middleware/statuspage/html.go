package statuspage

import (
	"cmp"
	_ "embed" // for the template
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/chart"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

//go:embed page.html
var pageTemplate string

//go:embed capacity.html
var capacityTemplate string

//go:embed lookup.html
var lookupTemplate string

// css adds the lookup's style. Phones zoom in on a field with text under 16px.
const css = chart.CSS + `form{display:flex;flex-wrap:wrap;align-items:center;gap:8px 12px}
label{font-size:15px;font-weight:600}
input,button{padding:7px 12px;border:1px solid var(--muted);border-radius:6px;background:var(--page);color:inherit;font:inherit;font-size:16px}
input{flex:1 1 170px;min-width:0}
h3{margin:18px 0 0;font-size:14px;font-weight:600}
.subject{margin:18px 0 0}.subject .text{font-size:16px;margin-right:8px}
.remark{overflow-wrap:anywhere}
.alert.trial{background:#8f5a00}
meter{width:70px;margin-left:6px}
@media (max-width:600px){label{width:100%}}
`

func parseTemplate() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"css":     func() template.CSS { return css },
		"colour":  func(t identity.Tier) string { return chart.Colour(string(t)) },
		"caller":  func(s string) string { return strings.TrimSuffix(s, signature.WellKnownPath) },
		"count":   grouped[int64],
		"ucount":  grouped[uint64],
		"percent": func(v *float64) string { return rate(v, 100, "%.1f%%") },
		"share":   func(v float64) string { return rate(&v, 100, "%.0f%%") },
		"whole":   func(v *float64) string { return rate(v, 1, "%.0f") },
		"millis":  func(v *float64) string { return rate(v, 1, "%.2f ms") },
		"clock":   func(t time.Time) string { return t.Format("2 Jan 15:04") },
	}).Parse(pageTemplate + capacityTemplate + lookupTemplate))
}

func rate(v *float64, scale float64, format string) string {
	if v == nil {
		return "no data"
	}
	return fmt.Sprintf(format, *v*scale)
}

func grouped[N int64 | uint64](n N) string {
	s := strconv.FormatUint(uint64(n), 10)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// TierNames returns the tiers with traffic: custom ones, and then the built-in
// ones from the strongest proof to none.
func (r *report) TierNames() []identity.Tier {
	order := []identity.Tier{identity.TierInternal, identity.TierAccount, identity.TierSigned, identity.TierCrawler, identity.TierVisitor, identity.TierAnonymous}
	return slices.SortedFunc(maps.Keys(r.Tiers), func(a, b identity.Tier) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a), slices.Index(order, b)), cmp.Compare(a, b))
	})
}

// Mode sums up the modes of the rules that can refuse.
func (r *report) Mode() string {
	modes := map[middleware.Mode]bool{}
	for _, row := range r.Policy {
		if row.Mode != "" {
			modes[row.Mode] = true
		}
	}
	for _, g := range r.Guards {
		if !g.Exempt {
			modes[g.Mode] = true
		}
	}
	if c := r.Capacity; c != nil && c.Mode != "" {
		modes[c.Mode] = true
	}
	switch {
	case len(modes) == 0:
		return "no limits"
	case len(modes) > 1:
		return "partly enforcing"
	case modes[middleware.Enforce]:
		return "enforcing"
	}
	return "shadow mode"
}

func (r *report) TierChart() template.HTML {
	c := r.chart("Requests a minute, by tier")
	for _, tier := range r.TierNames() {
		c.Series = append(c.Series, r.series(string(tier), func(m minuteReport) int64 { return m.Tiers[tier] }))
	}
	return c.HTML()
}

func (r *report) OutcomeChart() template.HTML {
	c := r.chart("Requests a minute, by outcome")
	c.Series = []chart.Series{
		r.series("served", func(m minuteReport) int64 { return m.Requests - m.Refused - m.WouldRefuse }),
		r.series("would-refuse", func(m minuteReport) int64 { return m.WouldRefuse }),
		r.series("refused", func(m minuteReport) int64 { return m.Refused }),
	}
	return c.HTML()
}

func (r *report) chart(title string) chart.Stacked {
	c := chart.Stacked{Title: title}
	for _, m := range r.Minutes {
		c.Labels = append(c.Labels, m.Start.Format("15:04"))
	}
	return c
}

func (r *report) series(name string, value func(minuteReport) int64) chart.Series {
	s := chart.Series{Name: name}
	for _, m := range r.Minutes {
		s.Values = append(s.Values, value(m))
	}
	return s
}
