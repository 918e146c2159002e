package operator

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/botbudget/botbudget/middleware"
)

// Usage is the answer to CurrentUsage and PreviousUsage.
type Usage struct {
	Rows []UsageRow `json:"usage"`
}

// A UsageRow is what one account or org has spent of one limit, in one period.
type UsageRow struct {
	Kind  string          `json:"kind"`
	ID    string          `json:"id"`
	Limit string          `json:"limit"`
	Route string          `json:"route,omitempty"`
	Guard string          `json:"guard,omitempty"`
	Unit  middleware.Unit `json:"unit"`
	From  time.Time       `json:"from"`
	Until time.Time       `json:"until"`
	Spent int64           `json:"spent"`
	Quota int64           `json:"quota"`
}

func (h *handler) usage(ctx context.Context, previous bool) (Usage, *Failure) {
	statements, err := h.budget.Statements(ctx)
	usage := Usage{[]UsageRow{}}
	for _, s := range statements {
		spend := s.Current
		if previous {
			spend = s.Previous
		}
		if spend.Spent > 0 {
			usage.Rows = append(usage.Rows, UsageRow{
				Kind: s.Kind, ID: s.ID, Limit: s.Limit, Route: s.Route, Guard: s.Guard, Unit: s.Unit,
				From: spend.From, Until: spend.Until, Spent: spend.Spent, Quota: s.Quota,
			})
		}
	}
	return usage, storeFailure(err)
}

var usageColumns = []string{"kind", "id", "limit", "unit", "from", "until", "spent", "quota"}

// cells names a route's or a guard's limit as an account's own quotas do.
func (r *UsageRow) cells(asText func(string) string) []string {
	limit := r.Limit
	if owner := r.Route + r.Guard; owner != "" {
		limit = owner + "/" + limit
	}
	return []string{
		asText(r.Kind), asText(r.ID), asText(limit), asText(string(r.Unit)),
		r.From.Format(time.DateOnly), r.Until.Format(time.DateOnly), strconv.FormatInt(r.Spent, 10), strconv.FormatInt(r.Quota, 10),
	}
}

// Print writes the list for a person.
func (u Usage) Print(out io.Writer) error {
	if len(u.Rows) == 0 {
		_, err := fmt.Fprintln(out, "No account or org has spent any of a calendar quota in this period.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(strings.Join(usageColumns, "\t")))
	for i := range u.Rows {
		fmt.Fprintln(table, strings.Join(u.Rows[i].cells(printable), "\t"))
	}
	return table.Flush()
}

// PrintCSV writes the list for a spreadsheet.
func (u Usage) PrintCSV(out io.Writer) error {
	rows := [][]string{usageColumns}
	for i := range u.Rows {
		rows = append(rows, u.Rows[i].cells(forSpreadsheet))
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// forSpreadsheet puts an apostrophe before whatever does not begin with a letter, and might so
// be taken for a formula or a number. Some spreadsheets begin a cell after a semicolon too.
func forSpreadsheet(text string) string {
	parts := strings.Split(printable(text), ";")
	for i, part := range parts {
		if first, _ := utf8.DecodeRuneInString(part); part != "" && !unicode.IsLetter(first) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
