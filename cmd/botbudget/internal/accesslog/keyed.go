package accesslog

import (
	"net/url"
	"strings"
)

const (
	formatJSON        = "json"
	formatTraefikJSON = "traefik-json"
	formatEnvoyJSON   = "envoy-json"
	formatW3C         = "w3c"
	formatCloudFront  = "cloudfront"

	// maxColumns bounds a #Fields line.
	maxColumns = 256

	// redacted is what Traefik logs for a header that it is told to hide.
	redacted = "REDACTED"
	// statusCallerLeft is how most logs, and the middleware, say that a caller did not wait
	// for the answer. An Application Load Balancer has a status of its own for that.
	statusCallerLeft, albCallerLeft = 499, 460
)

// makers names a format by a key or column that only it has.
var makers = map[string]string{
	"DownstreamStatus": formatTraefikJSON, "EdgeResponseStatus": "cloudflare", "x-edge-location": formatCloudFront,
	"response_flags": formatEnvoyJSON,
}

// parseKeyed reads a flat JSON object by the names of its members.
func parseKeyed(line string, e *Entry) (format, why string) {
	if !strings.HasSuffix(line, "}") {
		return "", "the JSON is cut short, or takes several lines: "
	}
	var v values
	var duration string // each server has its own unit for this key
	format = formatJSON
	for name, value := range members(line) {
		if value[0] == '{' || value[0] == '[' || value == `"`+redacted+`"` {
			continue
		}
		if marksSubrequest(name, value) {
			return "", subrequest
		}
		if name == "duration" {
			duration = value
		}
		if maker, found := makers[name]; found {
			format = maker
		}
		if strings.HasPrefix(name, "cs(") { // CloudFront's columns, as JSON
			name, format = strings.ToLower(name), formatCloudFront
		}
		switch m := meaningOf(name); {
		case m == meaning{}:
		case value == "null":
			v.set(m, "")
		case m.field == fieldStatus || m.field == fieldBytes:
			v.set(m, jsonNumber(value))
		default:
			v.set(m, unescapeHex(value))
		}
	}
	if format == formatEnvoyJSON {
		v.put(fieldMillis, jsonText(duration))
	}
	missing := v.lacks()
	if missing == "" && !v.logged[fieldStatus] {
		missing = "the status ($status)"
	}
	if missing != "" {
		return "", "no known key holds " + missing + "; name the keys with --format: "
	}
	return v.finish(format, e)
}

// unescapeHex is jsonText, but also reads the \x22 that nginx writes without escape=json.
func unescapeHex(value string) string {
	if value[0] == '"' && strings.Contains(value, `\x`) && !strings.Contains(value, `\\x`) {
		return unescape(value[1 : len(value)-1])
	}
	return jsonText(value)
}

// columns are those of a W3C extended log's latest #Fields line.
type columns struct {
	format   string
	meanings []meaning
}

// readDirective takes in a W3C directive, and reports whether line is one.
func (c *columns) readDirective(line string) bool {
	name, list, _ := strings.Cut(line, ":")
	switch name {
	case "#Version", "#Software", "#Date", "#Start-Date", "#End-Date", "#Remark":
		return true
	case "#Fields":
		*c = columns{format: formatW3C}
		for name := range strings.FieldsSeq(strings.ToLower(list)) {
			if maker, found := makers[name]; found {
				c.format = maker
			}
			if c.meanings = append(c.meanings, meaningOf(name)); len(c.meanings) > maxColumns {
				*c = columns{}
				return false
			}
		}
		return true
	}
	return false
}

func (c *columns) parse(line string, e *Entry) (format, why string) {
	cells := strings.SplitN(line, "\t", len(c.meanings)+1)
	if len(cells) == 1 {
		cells = strings.Fields(line)
	}
	if len(cells) != len(c.meanings) {
		return "", "it does not have as many fields as #Fields names: "
	}
	var v values
	for i, m := range c.meanings {
		v.set(m, cells[i])
	}
	if missing := v.lacks(); missing != "" {
		missing, _, _ = strings.Cut(missing, " (")
		return "", "#Fields lacks " + missing + ": "
	}
	return v.finish(c.format, e)
}

// plusAsSpace undoes IIS's escape. A plus of the caller's own is told only
// after a space, which is where crawlers put one before their address.
var plusAsSpace = strings.NewReplacer("++", " +", "(+", "(+", "+", " ")

// finish undoes the format's own escapes and fills e.
func (v *values) finish(name string, e *Entry) (format, why string) {
	switch text := &v.text; name {
	case formatW3C:
		text[fieldAgent], text[fieldForwarded] = plusAsSpace.Replace(text[fieldAgent]), strings.ReplaceAll(text[fieldForwarded], "+", " ")
	case formatCloudFront:
		// Older logs escape a space twice.
		text[fieldAgent] = strings.ReplaceAll(text[fieldAgent], "%2520", "%20")
		for _, f := range [...]field{fieldAgent, fieldForwarded} {
			if plain, err := url.PathUnescape(text[f]); err == nil {
				text[f] = strings.ReplaceAll(plain, `\x20`, " ")
			}
		}
		for _, f := range [...]field{fieldPath, fieldQuery, fieldReferer} {
			text[f] = strings.ReplaceAll(text[f], "%25", "%")
		}
	}
	if fault := v.fill(e); fault != "" {
		return "", "it looks like " + name + ", but " + fault + ": "
	}
	if name == formatALB && e.Status == albCallerLeft {
		e.Status = statusCallerLeft
	}
	return name, ""
}
