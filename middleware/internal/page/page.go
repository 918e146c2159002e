// Package page words a refusal for a person.
package page

import (
	"bytes"
	_ "embed"
	"html/template"
	"io"
	"net/http"
	"strconv"

	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/memo"
)

//go:embed page.html
var builtInSource string

var builtIn = template.Must(template.New("page").Parse(builtInSource))

// Facts is all that a page depends on. None of it is the caller's text.
type Facts struct {
	Status int
	// Code is the refusal's.
	Code string
	// Wait is in seconds, and zero if waiting will not help.
	Wait int64
	// Reloads says that the page will reload itself.
	Reloads bool
	// CookiesOff says that it did, and that the browser had not kept its pass.
	CookiesOff bool
	// Sent says that the request was not a GET, so that something was not saved.
	Sent      bool
	SignupURL string
}

// Title is the page's heading.
func (f Facts) Title() string {
	switch {
	case f.Reloads:
		return "One moment"
	case f.CookiesOff:
		return "Please allow cookies"
	case f.Status == http.StatusServiceUnavailable:
		return "This site is busy"
	case f.Status == http.StatusTooManyRequests:
		return "Too many requests"
	case f.Status == http.StatusForbidden:
		return "This page is not available to you"
	}
	return "This request could not be read"
}

// Message says what happened.
func (f Facts) Message() string {
	switch {
	case f.Reloads:
		return "This site has a lot of requests just now. The page will reload by itself in a few seconds."
	case f.CookiesOff:
		return "This site has a lot of requests just now, and uses a cookie to tell readers from programs. Your browser did not keep it, so cookies may be off. The cookie does not name you."
	case f.Status == http.StatusServiceUnavailable:
		return "It has more requests than it can serve just now."
	case f.Status == http.StatusTooManyRequests:
		return "This site has had more requests than it allows, from you or from others on your network."
	case f.Status == http.StatusForbidden:
		return "The site's rules do not allow this request."
	}
	return "What was sent is too large, or is not in the form that this site expects."
}

// Advice says what to do, and is empty if there is nothing.
func (f Facts) Advice() string {
	again := "try again"
	if f.Sent {
		again = "go back and send it again"
	}
	switch {
	case f.Reloads, f.Wait == 0:
		return ""
	case f.CookiesOff:
		return "Allow cookies for this site, or wait " + roughly(f.Wait) + ", and " + again + "."
	case f.Sent:
		return "What you sent was not saved. Wait " + roughly(f.Wait) + ", then " + again + "."
	}
	return "Wait " + roughly(f.Wait) + ", then " + again + "."
}

// roughly rounds up.
func roughly(seconds int64) string {
	size, unit := int64(1), " second"
	switch {
	case seconds > 2*86400:
		size, unit = 86400, " day"
	case seconds > 2*3600:
		size, unit = 3600, " hour"
	case seconds > 90:
		size, unit = 60, " minute"
	}
	if seconds > 1 {
		unit += "s"
	}
	return strconv.FormatInt((seconds+size-1)/size, 10) + unit
}

// A Printer writes pages. A swarm gets the same few, so it keeps the recent ones. It is
// safe for concurrent use.
type Printer struct {
	template *template.Template
	recent   *memo.Table[Facts, []byte]
}

// NewPrinter takes the operator's template, or "" for the built-in one, and records its
// faults.
func NewPrinter(faults *fault.List, at fault.Path, source string) *Printer {
	p := &Printer{template: builtIn, recent: memo.New[Facts, []byte](64)}
	if source == "" {
		return p
	}
	own, err := template.New("page").Parse(source)
	for _, facts := range []Facts{{Status: 503, Wait: 1, Reloads: true}, {Status: 429, Wait: 1, CookiesOff: true, Sent: true, SignupURL: "/"}, {Status: 403}} {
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
	p.recent.Put(f, b.Bytes())
	return b.Bytes()
}
