package accesslog

import (
	"regexp"
	"strings"
)

const misplacedAgent = "the fields after the size are not the referrer and then the User-Agent, " +
	"so the User-Agent would be lost; give the log's layout with --format: "

// setTail reads what follows the size in a line of the common format, and names
// the format. It returns "" if the User-Agent seems to be in another place.
func (e *Entry) setTail(tail string) string {
	rest, quoted := strings.CutPrefix(tail, `"`)
	if !quoted {
		if e.NoUserAgent = true; strings.Contains(tail, `"`) || strings.Contains(tail, "Mozilla/") {
			return ""
		}
		return formatCommon
	}
	referer, rest := cutQuoted(rest)
	e.Referer = loggedText(referer)
	if rest, quoted = strings.CutPrefix(skipSpace(rest), `"`); !quoted {
		if e.NoUserAgent = true; rest != "" || looksLikeAgent(referer) {
			return ""
		}
		return formatCombined // cut short
	}
	agent, rest := cutAgent(rest)
	e.UserAgent, rest = loggedText(agent), skipSpace(rest)
	if !strings.HasPrefix(agent, "Mozilla/") && agentElsewhere(e.Referer, e.UserAgent, rest) {
		return ""
	}
	if rest == "" {
		return formatCombined
	}
	return e.setEnding(rest)
}

var traefikEnding = regexp.MustCompile(`^" \d+ "[^"]*" "[^"]*" \d+ms$`)

// cutAgent is cutQuoted, but reads Traefik's lines from the right: it escapes nothing.
func cutAgent(s string) (agent, rest string) {
	if strings.HasSuffix(s, "ms") {
		end := len(s)
		for range 5 { // the quotes of the router and the server come after the one that is sought
			end = max(0, strings.LastIndexByte(s[:end], '"'))
		}
		if traefikEnding.MatchString(s[end:]) {
			return s[:end], s[end+1:]
		}
	}
	return cutQuoted(s)
}

func (e *Entry) setEnding(rest string) string {
	for _, l := range endings {
		var v values
		if _, ok := l.match(rest, &v); !ok {
			continue
		}
		if list := v.text[fieldForwarded]; list != "" && !holdsAddress(list) {
			break
		}
		e.Forwarded, e.Duration = v.text[fieldForwarded], v.duration()
		if l.name == formatTraefikCLF {
			e.Referer, e.UserAgent = unlessRedacted(e.Referer), unlessRedacted(e.UserAgent)
			// Traefik writes "-" for every request unless it is told to keep the header.
			e.NoUserAgent = e.UserAgent == ""
		}
		return l.name
	}
	return formatCombined
}

func unlessRedacted(header string) string {
	if header == redacted {
		return ""
	}
	return header
}

// agentElsewhere reports whether another quoted field is more like a User-Agent
// than the one in its place.
func agentElsewhere(referer, agent, rest string) bool {
	if referer == "" && rest == "" || looksLikeAgent(agent) {
		return false
	}
	if looksLikeAgent(referer) {
		return true
	}
	// The referrer stands in the User-Agent's place, after something that is none.
	shifted := (agent == "" || looksLikeURL(agent)) && referer != "" && !looksLikeURL(referer)
	for {
		_, after, found := strings.Cut(rest, `"`)
		if !found {
			return false
		}
		var text string
		if text, rest = cutQuoted(after); looksLikeAgent(text) || shifted && text != "-" && !holdsAddress(text) {
			return true
		}
	}
}

var (
	product = regexp.MustCompile(`^[A-Za-z][\w. -]{0,60}/v?\d`)
	// notAgent matches the other things that are written as name/version.
	notAgent = regexp.MustCompile(`^(?:HTTP|TLSv[\d.]+|nginx|openresty|Apache|Microsoft-IIS)/`)
)

func looksLikeAgent(s string) bool {
	first, _, _ := strings.Cut(s, "/")
	isHost := strings.Contains(first, ".") && first == strings.ToLower(first) // a referrer with no scheme
	return !strings.HasSuffix(first, ":") && !isHost && product.MatchString(s) && !notAgent.MatchString(s)
}

func looksLikeURL(s string) bool {
	scheme, _, found := strings.Cut(s, "://")
	return found && !strings.ContainsAny(scheme, " /(")
}

func loggedText(s string) string {
	if s == "-" {
		return ""
	}
	return unescape(s)
}
