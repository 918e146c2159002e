package profiles_test

import (
	"fmt"
	"net/http"
	"time"
)

const (
	chrome   = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"
	gitAgent = "git/2.39.5"
	office   = "198.51.100.7"
	second   = time.Second
	minute   = time.Minute
)

var (
	page     = answer{200, "text/html; charset=utf-8", "<!doctype html><title>Page</title>"}
	data     = answer{200, "application/json", `{"data":[]}`}
	binary   = answer{200, "application/octet-stream", "\x00\x01"}
	redirect = answer{302, "text/html", ""}
	denied   = answer{401, "text/plain", "Unauthorized"}
	down     = answer{503, "text/plain", "Unavailable"}

	navigation = []string{"Accept", "text/html,application/xhtml+xml,*/*;q=0.8", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document"}
	fetch      = []string{"Accept", "*/*", "Sec-Fetch-Mode", "cors", "Sec-Fetch-Dest", "empty"}
	form       = append([]string{"Content-Type", "application/x-www-form-urlencoded"}, navigation...)
	mcpHeader  = []string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2025-06-18"}
)

func browser() *client { return &client{office, chrome, true} }

func n(count int, d time.Duration) time.Duration { return time.Duration(count) * d }

func webhooks(w *workload) {
	for i, path := range []string{"/webhook", "/webhooks/github", "/hooks/deploy", "/api/webhooks/stripe", "/stripe/webhook", "/api/stripe/webhook"} {
		sender, signature := &client{addr: fmt.Sprint("203.0.113.", i), agent: "GitHub-Hookshot/8d3f1a2"}, "X-Hub-Signature-256"
		if i >= 3 {
			sender.agent, signature = "Stripe/1.0 (+https://stripe.com/docs/webhooks)", "Stripe-Signature"
		}
		for event := range 200 {
			w.add(w.within(10*second), sender, "POST "+path, fmt.Sprintf(`{"id":%d}`, event), data, "Content-Type", "application/json", signature, "0a1b")
		}
	}
}

func officeReaders(w *workload) {
	for person := range 40 {
		b, at := browser(), w.within(10*minute)
		w.add(at, b, "GET /login", "", page, navigation...)
		for asset := range 40 {
			w.add(at+w.within(second), b, fmt.Sprintf("GET /static/%d.png", asset), "", answer{200, "image/png", ""}, "Sec-Fetch-Dest", "image")
		}
		login := fmt.Sprintf("email=p%d%%40example.com&password=x", person)
		if person%4 == 0 {
			w.add(at+5*second, b, "POST /login", login, denied, form...)
		}
		w.add(at+15*second, b, "POST /login", login, redirect, form...)
		for range 50 {
			w.add(at+20*second+w.within(50*minute), b, fmt.Sprint("GET /articles/", w.IntN(500)), "", page, navigation...)
		}
	}
}

// wikiReader clicks through pages whose styles and scripts have no suffix.
func wikiReader(w *workload) {
	b, at := browser(), time.Duration(0)
	for view := range 200 {
		w.add(at, b, fmt.Sprint("GET /wiki/Page_", view), "", page, navigation...)
		w.add(at, b, fmt.Sprint("GET /load.php?only=styles&modules=", view), "", answer{200, "text/css", "p{}"}, "Sec-Fetch-Dest", "style")
		w.add(at, b, fmt.Sprint("GET /load.php?only=scripts&modules=", view), "", answer{200, "text/javascript", "f()"}, "Sec-Fetch-Dest", "script")
		w.add(at+second, b, fmt.Sprint("GET /api.php?action=query&titles=", view), "", data, fetch...)
		at += 1500 * time.Millisecond
		if view >= 40 {
			at += w.within(30 * second)
		}
	}
}

// signIns has 200 people sign in at their own addresses. The form's button has a value.
func signIns(w *workload) {
	for person := range 200 {
		b := &client{fmt.Sprint("198.18.0.", person), chrome, true}
		w.add(w.within(minute), b, "POST /login", fmt.Sprintf("username=p%d&password=x&login=Log+in", person), redirect, form...)
	}
}

// secondFactors has 30 people at one address sign in. The right password gets a page
// that asks for a code, and so does a wrong one.
func secondFactors(path, field string) func(*workload) {
	return func(w *workload) {
		for person := range 30 {
			b, at := browser(), w.within(2*minute)
			login := fmt.Sprintf("%s=p%d&password=x&login=Log+in", field, person)
			if person%4 == 0 {
				w.add(at, b, "POST "+path, login, page, form...)
			}
			w.add(at+10*second, b, "POST "+path, login, page, form...)
			w.add(at+25*second, b, "POST "+path, "code=123456", redirect, form...)
		}
	}
}

func prefetching(w *workload) {
	b := browser()
	for view := range 40 {
		at := n(view, 15*second)
		w.add(at, b, fmt.Sprint("GET /products/", view), "", page, navigation...)
		for link := range 30 {
			target := fmt.Sprint("GET /products/", w.IntN(5000))
			w.add(at+w.within(2*second), b, target+"?_rsc=1x9ab", "", answer{200, "text/x-component", "0:[]"}, append([]string{"Rsc", "1", "Next-Router-Prefetch", "1"}, fetch...)...)
			if link < 10 {
				w.add(at+w.within(2*second), b, target, "", page, append([]string{"Sec-Purpose", []string{"prefetch", "prefetch;prerender"}[link%2]}, navigation...)...)
			}
		}
	}
}

func singlePageApp(w *workload) {
	b := browser()
	w.add(0, b, "GET /app", "", page, navigation...)
	for screen := range 120 {
		for call := range 12 {
			w.add(n(screen, 30*second)+w.within(second), b, fmt.Sprintf("GET /api/widgets/%d?screen=%d", call, screen), "", data, fetch...)
		}
		w.add(n(screen, 30*second)+15*second, b, "GET /api/notifications", "", data, fetch...)
	}
}

func feedReader(w *workload) {
	reader := &client{addr: "203.0.113.20", agent: "Feedly/1.0 (+http://www.feedly.com/fetcher.html; 16 subscribers)"}
	for round := range 96 {
		for feed := range 60 {
			w.add(n(round, 15*minute)+w.within(5*second), reader, fmt.Sprintf("GET /tag/t%d/feed/", feed), "", answer{status: http.StatusNotModified}, "If-None-Match", `"1"`)
		}
	}
}

func video(w *workload) {
	for range 5 {
		b := browser()
		for segment := range 900 {
			at := n(segment, 4*second) + w.within(second)
			w.add(at, b, "GET /live/index.m3u8", "", answer{200, "application/vnd.apple.mpegurl", "#EXTM3U"}, fetch...)
			w.add(at, b, fmt.Sprintf("GET /live/%d.ts", segment), "", answer{200, "video/mp2t", "G"}, fetch...)
		}
	}
	seeker := browser()
	for range 200 {
		w.add(w.within(2*minute), seeker, "GET /talk.mp4", "", answer{206, "video/mp4", ""}, "Range", fmt.Sprintf("bytes=%d-", w.IntN(1<<30)), "Sec-Fetch-Dest", "video")
	}
}

func uptimeChecks(w *workload) {
	monitor := &client{addr: "203.0.113.30", agent: "Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)"}
	for check := range 2880 {
		a := page
		if check/60 == 10 { // half an hour's outage
			a = down
		}
		w.add(n(check, 30*second), monitor, "HEAD /", "", a)
		w.add(n(check, 30*second), monitor, "GET /healthz", "", a)
	}
}

func wordPressAdmin(w *workload) {
	session := []string{"Cookie", "wp-settings-1=x; wordpress_logged_in_5c01=editor%7C1"}
	for editor := range 3 {
		b, login := browser(), fmt.Sprintf("log=editor%d&pwd=x", editor)
		w.add(0, b, "POST /wp-login.php", login, page, form...)
		w.add(10*second, b, "POST /wp-login.php", login, redirect, form...)
		for post := range 12 {
			at := 20*second + n(post, 10*minute)
			w.add(at, b, fmt.Sprint("GET /wp-admin/post.php?action=edit&post=", post), "", page, append(session, navigation...)...)
			for call := range 80 {
				w.add(at+w.within(3*second), b, fmt.Sprintf("GET /wp-json/wp/v2/blocks/%d?context=edit", call), "", data, append(session, fetch...)...)
			}
		}
		for beat := range 480 {
			w.add(20*second+n(beat, 15*second), b, "POST /wp-admin/admin-ajax.php", "action=heartbeat", data, append(session, fetch...)...)
		}
	}
	site, app := &client{addr: "203.0.113.40", agent: "WordPress/6.7.1; https://www.example.com"}, &client{addr: "203.0.113.41", agent: "wp-android/25.0"}
	for run := range 120 {
		w.add(n(run, minute), site, fmt.Sprint("POST /wp-cron.php?doing_wp_cron=", run), "", page)
	}
	for range 20 {
		w.add(w.within(minute), app, "POST /xmlrpc.php", "<methodCall/>", answer{200, "text/xml", "<methodResponse/>"})
	}
}

func sdk(w *workload) {
	c, key := &client{addr: office, agent: "OpenAI/Python 1.58.1"}, []string{"Authorization", "Bearer " + apiKey}
	for p := range 300 {
		w.add(n(p, 100*time.Millisecond), c, fmt.Sprint("GET /v1/items?after=", p), "", data, append(key, "X-Stainless-Retry-Count", "0")...)
	}
	for call := range 200 {
		for try, after := range []time.Duration{0, second / 2, 3 * second / 2} {
			a := data
			if call >= 50 && call < 100 {
				a = down
			}
			w.add(2*minute+n(call, 3*second)+after, c, "POST /v1/jobs", "{}", a, append(key, "X-Stainless-Retry-Count", fmt.Sprint(try))...)
			if a == data {
				break
			}
		}
	}
}

// parallelSDK makes 30 calls at once each minute. Every fifth batch meets a blip.
func parallelSDK(w *workload) {
	c := &client{addr: office, agent: "OpenAI/JS 5.0.0"}
	for call := range 30 * 30 {
		batch, at := call/30, w.within(100*time.Millisecond)
		for try, backoff := range []time.Duration{second / 2, second, 0} {
			a := data
			if batch%5 == 0 && at < 1100*time.Millisecond {
				a = down
			}
			header := []string{"Authorization", "Bearer " + apiKey, "X-Stainless-Retry-Count", fmt.Sprint(try)}
			w.add(n(batch, minute)+at, c, "POST /v1/chat/completions", fmt.Sprintf(`{"n":%d}`, call), a, header...)
			if a == data {
				break
			}
			at += backoff - w.within(backoff/4+1)
		}
	}
}

// parallelAgents has twelve agents work for 20 minutes. They share a tool that is down for two.
func parallelAgents(w *workload) {
	c := &client{addr: office, agent: "node"}
	for step := range 200 {
		at, session := n(step, 6*second), []string{"Mcp-Session-Id", fmt.Sprint("session-", step%12)}
		isDown := at >= 5*minute && at < 7*minute
		w.add(at, c, "POST /mcp", rpc("tools/call", `{"name":"status","arguments":{}}`), toolResult(isDown), append(session, mcpHeader...)...)
		for call := range 5 {
			search := rpc("tools/call", fmt.Sprintf(`{"name":"search","arguments":{"q":"%d-%d"}}`, step, call))
			w.add(at+w.within(minute), c, "POST /mcp", search, toolResult(false), append(session, mcpHeader...)...)
		}
	}
}

func rpc(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func toolResult(failed bool) answer {
	return answer{200, "text/event-stream", fmt.Sprintf("event: message\ndata: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"content\":[],\"isError\":%t}}\n\n", failed)}
}

// mcpSessions has 20 long sessions and 200 of one call, from one hosted agent's address.
func mcpSessions(w *workload) {
	c, result := &client{addr: office, agent: "node"}, answer{200, "application/json", `{"jsonrpc":"2.0","id":1,"result":{}}`}
	for session := range 220 {
		at, calls := w.within(minute), 1
		if session < 20 {
			calls = 40
		}
		w.add(at, c, "POST /mcp", rpc("initialize", `{"protocolVersion":"2025-06-18"}`), result, mcpHeader...)
		w.add(at, c, "POST /mcp", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, answer{status: 202}, mcpHeader...)
		w.add(at, c, "GET /mcp", "", answer{200, "text/event-stream", ""}, "Accept", "text/event-stream")
		w.add(at, c, "POST /mcp", rpc("tools/list", "{}"), result, mcpHeader...)
		for call := range calls {
			at += w.within(15 * second)
			w.add(at, c, "POST /mcp", rpc("tools/call", fmt.Sprintf(`{"name":"search","arguments":{"q":"%d-%d"}}`, session, call)), toolResult(w.IntN(10) == 0), mcpHeader...)
		}
		w.add(at, c, "DELETE /mcp", "", answer{status: 204})
	}
}

// privateClone is what git sends, as TestRealGit checks. The first is answered 401.
var privateClone = []string{
	"GET /team/app.git/info/refs?service=git-upload-pack", "GET /team/app.git/info/refs?service=git-upload-pack",
	"POST /team/app.git/git-upload-pack", "POST /team/app.git/git-upload-pack",
}

func (w *workload) clone(at time.Duration, objects int) {
	git, lfs := &client{addr: office, agent: gitAgent}, &client{addr: office, agent: "git-lfs/3.3.0 (GitHub; linux amd64; go 1.19.8)"}
	w.add(at, git, privateClone[0], "", denied, "Git-Protocol", "version=2")
	for _, line := range privateClone[1:] {
		w.add(at, git, line, "", binary, "Git-Protocol", "version=2", "Authorization", "Basic Y2k6eA==")
	}
	w.add(at, lfs, "POST /team/app.git/info/lfs/objects/batch", `{"operation":"download"}`, data, "Content-Type", "application/vnd.git-lfs+json")
	for object := range objects {
		w.add(at+w.within(5*second), lfs, fmt.Sprintf("GET /team/app.git/info/lfs/objects/%064x", object), "", binary)
	}
}

func oneClone(w *workload) { w.clone(0, 200) }

func clonesAndCI(w *workload) {
	for range 20 {
		w.clone(w.within(5*second), 50)
		w.add(w.within(5*second), &client{addr: office, agent: "curl/8.5.0"}, "GET /team/lib/archive/v1.2.0.tar.gz", "", binary)
	}
	for range 300 {
		w.clone(w.within(time.Hour), 2)
	}
}

// runners has a runner ask for work all day. For an hour, at the same address, one of
// GitLab's does too and a person watches a job.
func runners(w *workload) {
	gitea, gitlab, b := &client{addr: office, agent: "connect-go/1.16.2"}, &client{addr: office, agent: "gitlab-runner 17.5.0"}, browser()
	for poll := range 43_200 {
		w.add(n(poll, 2*second), gitea, "POST /api/actions/runner.v1.RunnerService/FetchTask", "", answer{200, "application/proto", ""})
	}
	for poll := range 1200 {
		w.add(n(poll, 3*second), gitlab, "POST /api/v4/jobs/request", "{}", answer{status: http.StatusNoContent})
	}
	for poll := range 3600 {
		w.add(n(poll, second), b, "POST /team/app/actions/runs/7/jobs/0", "{}", data, fetch...)
	}
}

func codeReview(w *workload) {
	for range 10 {
		b := browser()
		for view := range 100 {
			kind := []string{"commit", "src/branch", "pulls", "issues", "src/branch", "blame/branch"}[view%6]
			w.add(w.within(time.Hour), b, fmt.Sprintf("GET /team/app/%s/%d", kind, w.IntN(900)), "", page, navigation...)
		}
	}
}
