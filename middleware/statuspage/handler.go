package statuspage

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/botbudget/botbudget/internal/process"
	"github.com/botbudget/botbudget/middleware"
)

// Handler serves the page, with the health and the policy of m, which must not
// be nil. It answers GET and HEAD at any path: with JSON for "?format=json" or
// an Accept that lists application/json before text/html, and otherwise HTML.
// "?caller=NAME" adds the usage and recent refusals of an address or other caller.
//
// It does no authentication. So that no web page can read it by DNS rebinding, a request
// in plain HTTP over TCP gets 421 unless its Host is an IP address, a name with no dot, a
// name under localhost, local, internal, svc or home.arpa, or one of m's origins or of
// Config.Hosts. With no Hosts, a browser that reached a proxy in front by HTTPS may use any name.
func (p *Page) Handler(m *middleware.Middleware) http.Handler {
	page := parseTemplate()
	style := sha256.Sum256([]byte(css))
	policy := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(style[:]) +
		"'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Cache-Control", "no-store")
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Add("Vary", "Accept")
		if !p.answersTo(r, m.Origins()) {
			http.Error(w, "the status page does not answer to this host name: use its IP address, "+
				"or add the name with --admin-host (in Go, statuspage.Config.Hosts)", http.StatusMisdirectedRequest)
			return
		}
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			h.Set("Allow", "GET, HEAD")
			http.Error(w, "the status page is read-only", http.StatusMethodNotAllowed)
			return
		}
		report := p.report(m)
		report.add(process.From(r.Context()))
		report.Blocks = readBlocks(r.Context(), m, report.Health.Degraded)
		report.Lookup = p.lookUp(r.Context(), m, r.URL.Query().Get("caller"))
		var body bytes.Buffer
		var err error
		switch format(r) {
		case "html":
			h.Set("Content-Type", "text/html; charset=utf-8")
			err = page.Execute(&body, report)
		case "json":
			h.Set("Content-Type", "application/json")
			err = json.NewEncoder(&body).Encode(report)
		default:
			http.Error(w, `format must be "html" or "json"`, http.StatusBadRequest)
			return
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		h.Set("Content-Length", strconv.Itoa(body.Len()))
		if r.Method == http.MethodGet {
			_, _ = body.WriteTo(w) // the reader has gone
		}
	})
}

func format(r *http.Request) string {
	if asked := r.URL.Query().Get("format"); asked != "" {
		return strings.ToLower(asked)
	}
	beforeHTML, _, _ := strings.Cut(strings.ToLower(r.Header.Get("Accept")), "text/html")
	if strings.Contains(beforeHTML, "application/json") {
		return "json"
	}
	return "html"
}
