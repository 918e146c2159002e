package profiles_test

import (
	"fmt"
	"strings"
	"time"
)

// flood sends 18,000 requests in half an hour from one address. In line and body, "#"
// stands for the request's number.
func flood(agent, line, body string, a answer, header ...string) func(*workload) {
	return func(w *workload) {
		c := &client{addr: "203.0.113.66", agent: agent}
		for i := range 18_000 {
			w.add(n(i, 100*time.Millisecond), c, numbered(line, i), numbered(body, i), a, header...)
		}
	}
}

// spread sends one request from each of 3,600 addresses in an hour.
func spread(line, body string, a answer, header ...string) func(*workload) {
	return func(w *workload) {
		for i := range 3600 {
			w.add(n(i, second), &client{addr: fmt.Sprintf("198.18.%d.%d", i/250, i%250), agent: chrome}, line, numbered(body, i), a, header...)
		}
	}
}

// inTurn deals one flood's requests among the forms of all.
func inTurn(floods ...func(*workload)) func(*workload) {
	return func(w *workload) {
		for turn, f := range floods {
			for i, r := range build(f).requests {
				if i%len(floods) == turn {
					w.requests = append(w.requests, r)
				}
			}
		}
	}
}

// keepingCookies makes a workload's clients keep a pass.
func keepingCookies(fill func(*workload)) func(*workload) {
	return func(w *workload) {
		fill(w)
		for _, r := range w.requests {
			r.from.keepsCookies = true
		}
	}
}

func numbered(text string, i int) string { return strings.ReplaceAll(text, "#", fmt.Sprint(i)) }

var (
	xmlFault = answer{200, "text/xml", "<methodResponse><fault/></methodResponse>"}

	scraper       = flood(chrome, "GET /articles/#", "", page, navigation...)
	asPrefetch    = flood(chrome, "GET /articles/#", "", page, "Sec-Purpose", "prefetch")
	asNext        = flood(chrome, "GET /articles/#", "", page, "Next-Router-Prefetch", "1")
	asEditor      = flood(chrome, "GET /wp-json/wp/v2/posts/#", "", data, "Cookie", "wordpress_logged_in_x=1")
	asWebhook     = flood("GitHub-Hookshot/8d3f1a2", "POST /webhook", `{"id":#}`, data)
	wpGuessing    = flood(chrome, "POST /wp-login.php", "log=user#&pwd=x", page, form...)
	wpAsWebhook   = flood(chrome, "POST /wp-login.php/webhook", "log=user#&pwd=x", page, form...)
	retryLoop     = flood("python-requests/2.32.3", "GET /v1/items?limit=x", "", answer{400, "application/json", `{"error":"bad limit"}`})
	toolLoop      = flood("node", "POST /mcp", rpc("tools/call", `{"name":"deploy","arguments":{}}`), toolResult(true), mcpHeader...)
	historyCrawls = inTurn(
		flood(chrome, "GET /team/app/blame/commit/#/main.go", "", page, navigation...),
		flood(chrome, "GET /group/sub/app/-/commit/#", "", page, navigation...),
		flood(chrome, "GET /team/app/archive/#.tar.gz", "", binary, "Range", "bytes=0-"),
	)
)
