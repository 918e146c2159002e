package page

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/net/http/httpguts"
)

const (
	// MostReloads is how often in a row a page reloads itself.
	MostReloads = 3
	// maxField keeps a departure within a cookie's 4,096 bytes once it is escaped.
	maxField = 1200
)

// changedByReload lists the fields that differ in a page's request for itself.
var changedByReload = []string{"Referer", "Sec-Fetch-Site", "Sec-Fetch-User"}

// A Departure is how a browser first asked for a page that then reloaded itself. The browser
// keeps it in a cookie. The zero Departure is none.
type Departure struct {
	// Reloads counts those so far.
	Reloads int
	fields  url.Values
}

func hashOf(text string) uint64 { return xxhash.Sum64String(text) }

func keyOf(r *http.Request) string { return strconv.FormatUint(hashOf(targetOf(r)), 36) }

// DepartureOf returns the one in a cookie's value, if r is the reload that it was made for.
func DepartureOf(r *http.Request, cookie string) Departure {
	if cookie == "" || !IsReload(r) {
		return Departure{}
	}
	fields, err := url.ParseQuery(cookie)
	if err != nil || fields.Get("for") != keyOf(r) {
		return Departure{}
	}
	reloads, _ := strconv.Atoi(fields.Get("reloads"))
	return Departure{Reloads: max(reloads, 1), fields: fields}
}

// Next returns the cookie's value for one more reload of r, whose fields have been restored.
func (d Departure) Next(r *http.Request) string {
	fields := url.Values{"for": {keyOf(r)}, "reloads": {strconv.Itoa(d.Reloads + 1)}}
	for _, name := range changedByReload {
		if value := r.Header.Get(name); value != "" && len(value) <= maxField {
			fields.Set(name, value)
		}
	}
	return fields.Encode()
}

// Restore makes h's fields those of the first request.
func (d Departure) Restore(h http.Header) {
	for _, name := range changedByReload {
		delete(h, name)
		if value := d.fields.Get(name); value != "" && httpguts.ValidHeaderFieldValue(value) {
			h[name] = []string{value}
		}
	}
}
