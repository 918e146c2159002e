package accesslog

import (
	"cmp"
	"strings"

	"github.com/botbudget/botbudget/internal/decisionlog"
)

// A parser reads the lines of one log, and keeps what earlier ones told it.
type parser struct {
	custom  *Format
	columns columns
	haproxy haproxy
	// agentIn is the format in which the log was last seen to have a User-Agent.
	agentIn string
}

// parse fills e from a line and names its format. If there is none, it may say
// why, in words that go before the line. bare is the line without its prefixes.
func (p *parser) parse(line, bare string, e *Entry) (format, why string) {
	if p.custom != nil {
		return parseBehindPrefixes(p.custom.parse, line, e)
	}
	format, why = p.detect(bare, e)
	if format == "" && why == "" && bare != line { // a format's own first field may look like a prefix
		format, why = parseBehindPrefixes(p.detect, line, e)
	}
	// These leave the field out both when it is not logged and when none was sent.
	if format == formatJSON || format == formatTraefikJSON || format == formatTraefikCLF {
		if !e.NoUserAgent {
			p.agentIn = format
		}
		e.NoUserAgent = p.agentIn != format
	}
	return format, why
}

// parseBehindPrefixes removes no more prefixes than it must for parse to read the line.
func parseBehindPrefixes(parse func(string, *Entry) (string, string), line string, e *Entry) (format, why string) {
	for range maxPrefixes + 1 {
		format, why = parse(line, e)
		if format != "" {
			break
		}
		rest, found := cutPrefix(line)
		if !found {
			break
		}
		line = rest
	}
	return format, why
}

func (p *parser) detect(line string, e *Entry) (format, why string) {
	if line[0] == '{' {
		return parseJSON(line, e)
	}
	if line == "[" || strings.HasPrefix(line, "[{") {
		return "", "it is a JSON array; put one object on each line, as jq -c '.[]' does: "
	}
	format, why = p.parseCommon(line, e)
	if why == subrequest {
		return "", why
	}
	if format == "" && p.columns.meanings != nil {
		format, why = p.columns.parse(line, e)
	}
	if format != "" {
		return format, ""
	}
	format, whyNoDecision := parseDecisionText(line, e)
	if format != "" {
		return format, ""
	}
	format, whyNoHAProxy := p.haproxy.parse(line, e)
	if format != "" {
		return format, ""
	}
	format, whyNoLayout := parseLayouts(line, e)
	return format, cmp.Or(whyNoDecision, whyNoHAProxy, whyNoLayout, why)
}

func parseJSON(line string, e *Entry) (format, why string) {
	if strings.Contains(line, `"request"`) && parseCaddy(line, e) {
		return formatCaddy, ""
	}
	if strings.Contains(line, `"`+decisionlog.VersionKey+`"`) {
		if format, why = parseDecisionJSON(line, e); format != "" || why != "" {
			return format, why
		}
	}
	return parseKeyed(line, e)
}
