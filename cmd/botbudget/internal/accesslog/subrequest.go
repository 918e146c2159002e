package accesslog

import "strings"

// subrequest is why a line is skipped that records a request of the proxy's own. The
// caller's request, if there was one, has another line.
const subrequest = "it is a request that the proxy made itself: "

// marksSubrequest reports whether a member of a JSON line says that no caller sent it.
func marksSubrequest(name, value string) bool {
	switch name {
	case "ClientRequestSource": // Cloudflare
		return value != `"eyeball"` && value != `""` && value != "null"
	case "entryPointName": // Traefik, asking botbudget as deploy/traefik has it do
		return value == `"botbudget"`
	}
	return false
}

// asksBotbudget is marksSubrequest for Traefik's common format, which names no entry point.
func asksBotbudget(line string) bool {
	return strings.HasSuffix(line[:max(0, strings.LastIndexByte(line, ' '))], ` "botbudget@file" "http://127.0.0.1:8181"`)
}
