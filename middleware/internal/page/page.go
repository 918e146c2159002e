// Package page words a refusal for a person.
package page

import (
	"bytes"
	_ "embed"
	"html/template"
	"io"

	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/memo"
)

//go:embed page.html
var builtInSource string

var builtIn = template.Must(template.New("page").Parse(builtInSource))

// A Printer writes pages. A swarm gets the same few, so it keeps the recent ones. It is
// safe for concurrent use.
type Printer struct {
	template *template.Template
	recent   *memo.Table[Facts, []byte]
}

// samples take an operator's template through its likely branches.
var samples = []Facts{
	{Status: 503, Wait: 1, Reloads: true},
	{Status: 429, Wait: 1, CookiesOff: true, Sent: true, SignupURL: "/"},
	{Status: 403},
}

// NewPrinter takes the operator's template, or "" for the built-in one, and records its
// faults.
func NewPrinter(faults *fault.List, at fault.Path, source string) *Printer {
	p := &Printer{template: builtIn, recent: memo.New[Facts, []byte](64)}
	if source == "" {
		return p
	}
	own, err := template.New("page").Parse(source)
	for _, facts := range samples {
		if err == nil {
			err = own.Execute(io.Discard, facts)
		}
	}
	if err != nil {
		faults.Add(at, "not a usable html/template", err.Error())
	}
	p.template = own
	return p
}

// Page returns the HTML, which the caller must not change.
func (p *Printer) Page(f Facts) []byte {
	if html, found := p.recent.Get(f); found {
		return html
	}
	var b bytes.Buffer
	if p.template.Execute(&b, f) != nil {
		b.Reset()
		_ = builtIn.Execute(&b, f) // it has every field that it names
	}
	if f.Reloads {
		b.WriteString(reloadScript)
	}
	p.recent.Put(f, b.Bytes())
	return b.Bytes()
}
