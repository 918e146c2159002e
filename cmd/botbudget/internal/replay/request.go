package replay

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/internal/decisionlog"
)

// unknownBody is the ContentLength of a request that can never be told to be a
// repeat of another.
const unknownBody = -1

// A request is the memory that each entry's http.Request is built in.
type request struct {
	// facts stands for the body. blank has a context that hands it to the middleware.
	facts *decisionlog.Facts
	blank *http.Request

	http      http.Request
	url       url.URL
	header    http.Header
	userAgent [1]string
	// addressHeader is the policy's ClientIPHeader, or "" if it trusts no proxy.
	addressHeader string
}

func newRequest() request {
	facts := new(decisionlog.Facts)
	blank := new(http.Request).WithContext(decisionlog.WithFacts(context.Background(), facts))
	return request{facts: facts, blank: blank, header: http.Header{}}
}

// rebuild returns as much of the request as the entry tells. It holds until the
// next call.
func (q *request) rebuild(entry *accesslog.Entry, defaultHost string) *http.Request {
	clear(q.header)
	maps.Copy(q.header, entry.Header)
	q.userAgent[0] = entry.UserAgent
	q.header["User-Agent"] = q.userAgent[:]
	q.url = parseTarget(entry.Target)
	*q.facts = decisionlog.Facts{}
	q.http = *q.blank
	q.http.Method = cmp.Or(entry.Method, "-")
	q.http.Host = cmp.Or(entry.Host, q.url.Host, defaultHost)
	q.http.URL, q.http.Header, q.http.Body = &q.url, q.header, http.NoBody
	if entry.Addr.IsValid() {
		q.http.RemoteAddr = netip.AddrPortFrom(entry.Addr, 0).String()
	}
	q.forward(entry.Forwarded)
	if entry.Status == http.StatusPartialContent {
		q.header["Range"] = []string{"bytes=0-"}
	}
	switch m := entry.Method; {
	case entry.Decision != nil:
		q.restore(entry.Decision)
	case entry.HasBody, entry.NotHTTP, m == http.MethodPost, m == http.MethodPut, m == http.MethodPatch:
		q.http.ContentLength = unknownBody
	}
	return &q.http
}

// forward lets the logged X-Forwarded-For stand in for the policy's header,
// unless the log has that itself.
func (q *request) forward(list string) {
	if list == "" || q.addressHeader == "" || q.header[q.addressHeader] != nil {
		return
	}
	if q.addressHeader == "Forwarded" {
		list = "for=" + strings.ReplaceAll(list, ",", ",for=")
	}
	q.header[q.addressHeader] = []string{list}
}

// restore adds stand-ins for what the decision log sums up.
func (q *request) restore(d *decisionlog.Record) {
	if d.Variant == decisionlog.Unique {
		q.http.ContentLength = unknownBody
	} else {
		q.url.RawQuery = d.Variant
	}
	*q.facts = decisionlog.Facts{Call: d.Call, Operation: strings.Clone(d.Operation), Marked: d.Marked}
	if d.Ranged {
		q.header.Set("Range", "bytes=0-")
	}
	if d.Preflight || d.Route == "preflight" {
		q.header.Set("Origin", "null")
		q.header.Set("Access-Control-Request-Method", http.MethodGet)
	}
}

// parseTarget reads a request target as net/http does. One that net/http would
// reject was still logged by some server, so it is taken literally.
func parseTarget(target string) url.URL {
	path, query, _ := strings.Cut(target, "?")
	if !strings.HasPrefix(path, "/") || strings.Contains(path, "%") {
		if u, err := url.ParseRequestURI(path); err == nil {
			u.RawQuery = query
			return *u
		}
	}
	return url.URL{Path: path, RawQuery: query}
}
