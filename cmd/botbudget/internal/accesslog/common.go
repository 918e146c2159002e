package accesslog

import (
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	formatCommon   = "common"
	formatCombined = "combined"

	commonTime = "02/Jan/2006:15:04:05 -0700"

	// minCutLine is what a line has left, after syslog's header, if it was cut at 1,024 bytes.
	minCutLine = 896
)

// parseCommon reads a line of this form, which may be cut after the status or, if
// it is long, within the request. It returns the format's name, or "" and perhaps why.
//
//	[vhost] client ident user [time] "request" status bytes ["referer" "agent" ...]
func (p *parser) parseCommon(line string, e *Entry) (format, why string) {
	// Quotes in a user name are escaped, so it cannot imitate this mark.
	who, rest, found := strings.Cut(line, `] "`)
	open := strings.LastIndexByte(who, '[')
	if !found || open < 2 {
		return "", ""
	}
	at, ok := parseCommonTime(who[open+1:])
	if !ok {
		return "", ""
	}
	request, rest := cutQuoted(rest)
	status, rest := cutField(rest)
	switch {
	case len(status) < 3 && rest == "" && len(line) >= minCutLine:
		method, target := cutField(request)
		target, _ = cutField(target)
		request, status = method+" "+target+" HTTP/", ""
	case status == "-1": // HAProxy sent no answer
		status = ""
	case len(status) != 3 || digits(status) < 0:
		return "", ""
	}
	*e = Entry{Time: at, Status: digits(status)}
	e.setClient(who[:open])
	method, target := splitRequest(request)
	e.Method, e.Target, e.NotHTTP = method, unescape(target), method == ""

	size, rest := cutField(rest)
	if size != "-" && size != "" {
		e.Bytes = count(size)
	}
	if isHAProxyCLF(rest) {
		p.haproxy.readCLF(request, rest, e)
		return formatHAProxyCLF, ""
	}
	// A quote where the size should be means that the log has none.
	if format = e.setTail(rest); format == "" || strings.HasPrefix(size, `"`) && digits(strings.Trim(size, `"`)) < 0 {
		return "", misplacedAgent
	}
	if format == formatTraefikCLF && asksBotbudget(line) {
		return "", subrequest
	}
	return format, ""
}

// setClient reads the fields before the time. The ident is nearly always "-",
// which tells a vhost before the client from a user name with spaces after it.
func (e *Entry) setClient(who string) {
	first, rest := cutField(who)
	second, rest := cutField(rest)
	e.Client = strings.TrimSuffix(first, ",") // the first of a forwarded list
	if second != "-" && e.Client == first {
		client := strings.TrimSuffix(second, ",")
		ident, user := cutField(rest)
		if ident == "-" && user != "" || parseAddr(client).IsValid() {
			e.Host, e.Client = withoutDefaultPort(first), client
		}
	}
	if e.Addr = parseAddr(e.Client); e.Addr.IsValid() {
		return
	}
	// A tool may have put words first that nothing marks as a prefix.
	if before, _, found := strings.Cut(who, " - "); found {
		client := before[strings.LastIndexByte(before, ' ')+1:]
		if addr := parseAddr(client); addr.IsValid() {
			e.Host, e.Client, e.Addr = "", client, addr
		}
	}
}

// splitRequest returns nothing for a request line that is not HTTP.
func splitRequest(request string) (method, target string) {
	method, rest, _ := strings.Cut(request, " ")
	target, protocol, versioned := strings.Cut(rest, " ")
	ok := strings.HasPrefix(target, "/")
	if versioned {
		ok = target != "" && strings.HasPrefix(protocol, "HTTP/")
	}
	if !ok || !isMethod(method) {
		return "", ""
	}
	return method, target
}

func isMethod(s string) bool { return s != "-" && httpguts.ValidHeaderFieldName(s) } // both are tokens

// parseAddr returns the address in a client field, which may have a port.
func parseAddr(client string) netip.Addr {
	addr, err := netip.ParseAddr(client)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(client)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

// parseCommonTime is time.Parse for commonTime at a fraction of the cost.
func parseCommonTime(s string) (time.Time, bool) {
	if len(s) != len(commonTime) || s[2] != '/' || s[6] != '/' || s[20] != ' ' {
		return parseTime(s)
	}
	month := strings.Index("JanFebMarAprMayJunJulAugSepOctNovDec", s[3:6])
	day, year := digits(s[:2]), digits(s[7:11])
	hour, minute, second := digits(s[12:14]), digits(s[15:17]), digits(s[18:20])
	zone := digits(s[22:])
	if month%3 != 0 || year < 1970 || day < 1 || min(hour, minute, second, zone) < 0 ||
		hour > 23 || minute > 59 || second > 60 || s[21] != '+' && s[21] != '-' {
		return time.Time{}, false
	}
	offset := zone/100*3600 + zone%100*60
	if s[21] == '-' {
		offset = -offset
	}
	date := time.Date(year, time.Month(month/3+1), day, 0, 0, 0, 0, time.UTC)
	return time.Unix(date.Unix()+int64(hour*3600+minute*60+second-offset), 0).UTC(), day <= 28 || date.Day() == day
}

// parseTime reads the layouts that servers offer. One without a zone is UTC.
func parseTime(s string) (time.Time, bool) {
	for _, layout := range [...]string{
		time.RFC3339, commonTime, "02/Jan/2006:15:04:05", time.DateTime, "2006-01-02T15:04:05Z0700", "2006/01/02 15:04:05", "2006-01-02T15:04:05",
	} {
		if t, err := time.Parse(layout, s); err == nil {
			return t.UTC(), t.Unix() >= 0
		}
	}
	return time.Time{}, false
}

// digits returns the value of a few decimal digits, or -1.
func digits(s string) (n int) {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return -1
		}
		n = n*10 + int(s[i]-'0')
	}
	return n
}

// count returns the value of a number that cannot be negative, or 0.
func count(s string) int64 {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

func cutField(s string) (field, rest string) {
	start := 0
	for start < len(s) && isSpace(s[start]) {
		start++
	}
	end := start
	for end < len(s) && !isSpace(s[end]) {
		end++
	}
	field = s[start:end]
	for end < len(s) && isSpace(s[end]) {
		end++
	}
	return field, s[end:]
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

// closingQuote returns the index of the first quote that is not escaped, or -1.
func closingQuote(s string) int {
	for from := 0; ; {
		i := strings.IndexByte(s[from:], '"')
		if i < 0 {
			return -1
		}
		i += from
		escapes := 0
		for i-escapes > 0 && s[i-escapes-1] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return i
		}
		from = i + 1
	}
}

// cutQuoted splits s, which follows an opening quote, at the closing one.
func cutQuoted(s string) (field, rest string) {
	if i := closingQuote(s); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, ""
}

// unescape undoes Apache's and nginx's escapes, which are a subset of Go's.
func unescape(s string) string {
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	plain := make([]byte, 0, len(s))
	for s != "" {
		c, rest := s[0], s[1:]
		if c == '\\' {
			if r, multibyte, tail, err := strconv.UnquoteChar(s, '"'); err == nil && !multibyte {
				c, rest = byte(r), tail //nolint:gosec // not multibyte
			}
		}
		plain, s = append(plain, c), rest
	}
	return string(plain)
}
