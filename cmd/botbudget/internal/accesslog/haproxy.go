package accesslog

import (
	"encoding/hex"
	"regexp"
	"strings"
)

const (
	formatHAProxy    = "haproxy"
	formatHAProxyCLF = "haproxy-clf"

	// maxFrontends bounds the frontends whose captures are remembered.
	maxFrontends = 1024
)

// A haproxy reads HAProxy's HTTP logs. It remembers which of each frontend's
// captured headers is the User-Agent, since the log does not name them.
type haproxy struct{ agents map[string]agentPlace }

type agentPlace struct {
	index int
	// sure says that a browser's name was seen there.
	sure bool
}

// parse reads a line of "option httplog", which may be cut within the request:
//
//	client:port [time] frontend server timers status bytes cookie cookie state counts queues {captures} "request"
func (h *haproxy) parse(line string, e *Entry) (format, why string) {
	client, rest, _ := strings.Cut(line, " [")
	at, rest, _ := strings.Cut(rest, "] ")
	var words [10]string
	for i := range words {
		words[i], rest = cutField(rest)
	}
	frontend, timers, status, size, state := words[0], words[2], words[3], words[4], words[7]
	if strings.Count(timers, "/") != 4 {
		return "", ""
	}
	captures, request, found := strings.Cut(rest, `"`)
	if !found {
		return "", "it looks like haproxy, but ends before the request; raise len on HAProxy's log line: "
	}
	var v values
	v.put(fieldClientPort, client[strings.LastIndexByte(client, ' ')+1:])
	v.put(fieldTime, at)
	v.put(fieldStatus, status)
	v.put(fieldBytes, size)
	v.put(fieldMillis, timers[strings.LastIndexByte(timers, '/')+1:])
	request, _, _ = strings.Cut(request, `"`)
	v.putHAProxyRequest(request)
	if block, _, found := strings.Cut(strings.TrimPrefix(captures, "{"), "}"); found {
		h.putCaptures(&v, frontend, strings.Split(block, "|"))
	}
	format, why = v.finish(formatHAProxy, e)
	if clientLeft(state) {
		e.Status = statusCallerLeft
	}
	return format, why
}

// clfTail starts what follows the size in "option httplog clf": two empty fields,
// the client's port, and the milliseconds of the time.
var clfTail = regexp.MustCompile(`^"" "" \d+ \d{3} "`)

func isHAProxyCLF(tail string) bool {
	return strings.HasPrefix(tail, `"" "" `) && clfTail.MatchString(tail)
}

// readCLF completes an entry of the common format from its request and tail.
func (h *haproxy) readCLF(request, tail string, e *Entry) {
	var words [18]string
	rest := strings.TrimPrefix(tail, `"" "" `)
	for i := range words {
		words[i], rest = cutField(rest)
	}
	frontend, millis, state := words[2], words[9], words[10]
	var quoted []string
	for i, text := range strings.Split(rest, `"`) {
		if i%2 == 1 {
			quoted = append(quoted, text)
		}
	}
	const cookies = 2
	var v values
	v.put(fieldMillis, millis)
	v.putHAProxyRequest(request)
	v.fillRequest(e)
	h.putCaptures(&v, frontend, quoted[min(cookies, len(quoted)):])
	e.UserAgent, e.NoUserAgent = v.text[fieldAgent], !v.logged[fieldAgent]
	e.Referer, e.Forwarded, e.Duration = v.text[fieldReferer], v.text[fieldForwarded], v.duration()
	if clientLeft(state) {
		e.Status = statusCallerLeft
	}
}

// clientLeft reports whether a termination state says that the client gave up while
// it waited for an answer. HAProxy then logs a status that nobody was sent.
func clientLeft(state string) bool {
	return strings.HasPrefix(state, "CQ") || strings.HasPrefix(state, "CC") || strings.HasPrefix(state, "CH")
}

// putHAProxyRequest takes a request line that may be cut. The Kubernetes ingress logs
// the host and path in place of the target.
func (v *values) putHAProxyRequest(request string) {
	method, rest := cutField(request)
	target, _ := cutField(rest)
	slash := strings.IndexByte(target, '/')
	if slash > 0 && !strings.HasPrefix(target[slash-1:], "://") {
		target = "http://" + target
	}
	v.put(fieldMethod, method)
	v.put(fieldTarget, unescapeHAProxy(target))
}

// putCaptures tells captured headers by their looks, and the User-Agent also by its place.
func (h *haproxy) putCaptures(v *values, frontend string, captures []string) {
	agent := h.findAgent(frontend, captures)
	for i, text := range captures {
		text = unescapeHAProxy(text)
		switch {
		case i == agent:
			v.put(fieldAgent, text)
		case looksLikeURL(text):
			v.put(fieldReferer, text)
		case holdsAddress(text):
			v.put(fieldForwarded, text)
		}
	}
}

// findAgent returns the index of the User-Agent, or -1. A Server header looks like a
// tool's name, so only a browser's settles it.
func (h *haproxy) findAgent(frontend string, captures []string) int {
	place, known := h.agents[frontend]
	for i := 0; i < len(captures) && !place.sure; i++ {
		isBrowser := strings.HasPrefix(captures[i], "Mozilla/")
		isFurtherLeft := !known || i < place.index
		if isBrowser || isFurtherLeft && looksLikeAgent(captures[i]) {
			place, known = agentPlace{index: i, sure: isBrowser}, true
			h.remember(frontend, place)
		}
	}
	if !known {
		return -1
	}
	return place.index
}

func (h *haproxy) remember(frontend string, place agentPlace) {
	if h.agents == nil || len(h.agents) >= maxFrontends {
		h.agents = map[string]agentPlace{}
	}
	h.agents[strings.Clone(frontend)] = place
}

var haproxyEscape = regexp.MustCompile(`#[0-9A-F]{2}`)

// unescapeHAProxy undoes the escape of section 8.6 of HAProxy's configuration manual.
func unescapeHAProxy(s string) string {
	if strings.IndexByte(s, '#') < 0 {
		return s
	}
	return haproxyEscape.ReplaceAllStringFunc(s, func(escape string) string {
		plain, _ := hex.DecodeString(escape[1:])
		return string(plain)
	})
}
