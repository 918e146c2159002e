package accesslog

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/internal/cachestatus"
)

// values are the fields of one line as text, whatever its format.
type values struct {
	text    [fieldCount]string
	rank    [fieldCount]uint8
	logged  [fieldCount]bool // even if empty
	headers [][2]string      // names and values of the headers that hold an address
}

func (v *values) set(m meaning, text string) {
	v.logged[m.field] = true
	switch {
	case text == "" || text == "-":
	case m.header != "":
		if holdsAddress(text) {
			v.headers = append(v.headers, [2]string{m.header, text})
		}
	case m.rank > v.rank[m.field]:
		v.text[m.field], v.rank[m.field] = text, m.rank
	}
}

// put sets a field that a format has in one place only.
func (v *values) put(f field, text string) { v.set(meaning{field: f, rank: 1}, text) }

// lacks names the first thing that replay needs and the log has no field for.
func (v *values) lacks() string {
	switch has := &v.logged; {
	case !has[fieldClient] && !has[fieldClientPort] && !has[fieldForwarded]:
		return "the client's address ($remote_addr)"
	case !has[fieldTime]:
		return "the time ($time_local, $time_iso8601 or $msec)"
	case !has[fieldRequest] && (!has[fieldMethod] || !has[fieldTarget] && !has[fieldPath]):
		return "the request ($request, or $request_method and $request_uri)"
	}
	return ""
}

// fill makes e of the values, or says which is not what its name promises.
func (v *values) fill(e *Entry) (fault string) {
	text := &v.text
	*e = Entry{
		Host: text[fieldHost], UserAgent: text[fieldAgent], NoUserAgent: !v.logged[fieldAgent],
		Referer: text[fieldReferer], Forwarded: text[fieldForwarded], Duration: v.duration(),
	}
	var ok bool
	if e.Time, ok = v.time(); !ok {
		return "the time is unreadable"
	}
	// Proxies log "-", 0 or -1 where the client left before the answer.
	if status := text[fieldStatus]; status != "" && status != "-1" {
		if e.Status = digits(status); len(status) > 3 || e.Status < 0 || e.Status > 0 && e.Status < 100 {
			return "the status is not a status code"
		}
	}
	size := strings.TrimPrefix(text[fieldBytes], "+") // HAProxy's mark for "at least"
	if e.Bytes = count(cmp.Or(size, "0")); e.Bytes == 0 && strings.Trim(size, "0") != "" {
		return "the size is not a number"
	}
	if fault := v.fillClient(e); fault != "" {
		return fault
	}
	if !v.fillRequest(e) {
		return "the request is unreadable"
	}
	if verdict := text[fieldCache]; verdict != "" {
		e.Cache = string(cachestatus.Read(http.Header{"X-Cache": {verdict}}))
	}
	for _, h := range v.headers {
		e.keepHeader(http.CanonicalHeaderKey(strings.ReplaceAll(h[0], "_", "-")), h[1])
	}
	return ""
}

func (v *values) time() (time.Time, bool) {
	text := v.text[fieldTime]
	if date := v.text[fieldDate]; date != "" && strings.IndexByte(text, ':') == len("15") {
		text = date + " " + text
	}
	at, ok := parseAnyTime(text)
	return at, ok && at.Year() >= 1990 // a small number is a duration under the name of a time
}

func (v *values) duration() time.Duration {
	text, unit := v.text[fieldTimeTaken], time.Millisecond
	switch {
	case v.text[fieldSeconds] != "":
		text, unit = v.text[fieldSeconds], time.Second
	case v.text[fieldMillis] != "":
		text = v.text[fieldMillis]
	case v.text[fieldNanos] != "":
		text, unit = v.text[fieldNanos], time.Nanosecond
	case text == "":
		return 0
	case strings.Contains(text, "."):
		unit = time.Second
	}
	return parseDuration(text, unit)
}

// parseDuration returns zero for anything but a positive number.
func parseDuration(text string, unit time.Duration) time.Duration {
	n, err := strconv.ParseFloat(text, 64)
	if n *= float64(unit); err == nil && n > 0 && n < 1e18 {
		return time.Duration(n + 0.5)
	}
	return 0
}

func (v *values) fillClient(e *Entry) (fault string) {
	e.Client = v.text[fieldClient]
	if both := v.text[fieldClientPort]; both != "" {
		e.Client = strings.Trim(both[:max(0, strings.LastIndexByte(both, ':'))], "[]")
	}
	if e.Client == "" { // the proxy that wrote the log added its peer to the list
		comma := strings.LastIndexByte(e.Forwarded, ',')
		e.Client, e.Forwarded = strings.TrimSpace(e.Forwarded[comma+1:]), e.Forwarded[:max(0, comma)]
	}
	e.Addr = parseAddr(e.Client)
	switch {
	case e.Client == "":
		return "the client's address is not logged"
	case !e.Addr.IsValid() && !e.FromUnixSocket():
		return "the client is not an address"
	case e.Forwarded != "" && !strings.Contains(e.Forwarded, ",") && parseAddr(e.Forwarded) == e.Addr:
		e.Forwarded = ""
	}
	return ""
}

// fillRequest reports false for a request that the server answered and that is
// no HTTP: the fields are then not where the format says.
func (v *values) fillRequest(e *Entry) bool {
	request, target := v.text[fieldRequest], v.text[fieldTarget]
	if target == "" && strings.HasPrefix(request, "/") {
		target = request
	}
	if e.Method, e.Target = splitRequest(request); e.Method == "" {
		if target == "" {
			target = v.text[fieldPath]
		}
		if query := v.text[fieldQuery]; query != "" && target != "" && !strings.Contains(target, "?") {
			target += "?" + strings.TrimPrefix(query, "?")
		}
		if method := v.text[fieldMethod]; isMethod(method) && (strings.Contains(target, "/") || target == "*") {
			e.Method, e.Target = method, target
		}
	}
	if scheme, rest, absolute := strings.Cut(e.Target, "://"); absolute && !strings.Contains(scheme, "/") {
		end := strings.IndexAny(rest+"/", "/?")
		e.Host, e.Target = rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
	}
	e.Host = withoutDefaultPort(e.Host)
	e.NotHTTP = e.Method == ""
	return !e.NotHTTP || e.Status < http.StatusOK || e.Status >= http.StatusBadRequest
}

func withoutDefaultPort(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":80")
}

// holdsAddress reports whether a header's value ends as one that names a client does.
func holdsAddress(value string) bool {
	last := strings.TrimSpace(value[strings.LastIndexByte(value, ',')+1:])
	if strings.Contains(last, "for=") {
		return true
	}
	if !strings.ContainsAny(last, ".:") || strings.Trim(last, "0123456789abcdefABCDEF.:[]") != "" {
		return false
	}
	return parseAddr(last).IsValid() || parseAddr(last[:max(0, strings.LastIndexByte(last, ':'))]).IsValid()
}
