package replay

import (
	_ "embed"
	"html/template"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/botbudget/botbudget/internal/chart"
)

//go:embed report.html
var pageTemplate string

// WriteHTML writes the report as one page that loads nothing and has no script.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("report").Parse(pageTemplate)
	if err != nil {
		return err
	}
	type figure struct{ Label, Value, Detail string }
	return page.Execute(w, struct {
		CSS       template.CSS
		Span      string
		Headlines []string
		Figures   []figure
		Answers   []Answer
		Remarks   []string
		Charts    []template.HTML
		Sections  []section
	}{
		CSS: chart.CSS, Span: r.span(), Headlines: r.headlines(),
		Answers: r.Answers, Remarks: r.remarks(), Sections: r.sections(),
		Charts: []template.HTML{r.tierChart().HTML(), r.kindChart().HTML()},
		Figures: []figure{
			{"Requests", number(r.Requests), "in " + number(r.Lines) + " lines"},
			{"Would be refused", number(r.Refused), percent(r.Refused, r.Requests) + " of requests"},
			{"People refused", number(r.People.Refused), percent(r.People.Refused, r.People.Requests) + " of their requests"},
			{"Retries", number(r.Retries), percent(r.Retries, r.Requests) + " of requests"},
			{"Unreadable lines", number(r.unreadable()), percent(r.unreadable(), r.Lines) + " of lines"},
		},
	})
}

func (r *Report) tierChart() chart.Stacked {
	c := chart.Stacked{Title: "Requests served by tier, and refused (UTC)", Labels: r.periodLabels()}
	for _, tier := range slices.Sorted(maps.Keys(r.Tiers)) {
		c.Series = append(c.Series, r.series(string(tier), func(p Period) int64 { return p.Served[tier] }))
	}
	c.Series = append(c.Series, r.series("refused", func(p Period) int64 { return p.Refused }))
	return c
}

func (r *Report) kindChart() chart.Stacked {
	c := chart.Stacked{Title: "Requests by kind (UTC)", Labels: r.periodLabels()}
	for _, kind := range slices.Sorted(maps.Keys(r.Kinds)) {
		c.Series = append(c.Series, r.series(string(kind), func(p Period) int64 { return p.Kinds[kind] }))
	}
	return c
}

func (r *Report) series(name string, value func(Period) int64) chart.Series {
	s := chart.Series{Name: name}
	for _, p := range r.Timeline {
		s.Values = append(s.Values, value(p))
	}
	return s
}

func (r *Report) periodLabels() (labels []string) {
	layout := "15:04"
	if r.To.Sub(r.From) >= 24*time.Hour {
		layout = "Jan 2 15:04"
	}
	for _, p := range r.Timeline {
		labels = append(labels, p.Start.Format(layout))
	}
	return labels
}
