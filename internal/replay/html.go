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
		CSS      template.CSS
		Span     string
		Figures  []figure
		Remarks  []string
		Charts   []template.HTML
		Sections []section
	}{
		CSS: chart.CSS, Span: r.span(), Remarks: r.remarks(), Sections: r.sections(),
		Charts: []template.HTML{r.timeChart().HTML(), r.kindChart().HTML()},
		Figures: []figure{
			{"Requests", number(r.Requests), "in " + number(r.Lines) + " lines"},
			{"Would be refused", number(r.Refused), percent(r.Refused, r.Requests) + " of requests"},
			{"Retries", number(r.Retries), percent(r.Retries, r.Requests) + " of requests"},
			{"Unreadable lines", number(r.Skipped), percent(r.Skipped, r.Lines) + " of lines"},
		},
	})
}

func (r *Report) timeChart() chart.Stacked {
	c, layout := chart.Stacked{Title: "Requests over time (UTC), by tier"}, "15:04"
	if r.To.Sub(r.From) >= 24*time.Hour {
		layout = "Jan 2 15:04"
	}
	refused := chart.Series{Name: "would-refuse"}
	for _, p := range r.Timeline {
		c.Labels, refused.Values = append(c.Labels, p.Start.Format(layout)), append(refused.Values, p.Refused)
	}
	for _, tier := range slices.Sorted(maps.Keys(r.Tiers)) {
		served := chart.Series{Name: string(tier)}
		for _, p := range r.Timeline {
			served.Values = append(served.Values, p.Served[tier])
		}
		c.Series = append(c.Series, served)
	}
	c.Series = append(c.Series, refused)
	return c
}

func (r *Report) kindChart() chart.Stacked {
	served, refused := chart.Series{Name: "served"}, chart.Series{Name: "would-refuse"}
	var labels []string
	for _, kind := range slices.Sorted(maps.Keys(r.Kinds)) {
		labels = append(labels, string(kind))
		served.Values = append(served.Values, r.Kinds[kind]-r.RefusedByKind[kind])
		refused.Values = append(refused.Values, r.RefusedByKind[kind])
	}
	return chart.Stacked{Title: "Requests by kind", Labels: labels, Series: []chart.Series{served, refused}}
}
