package middleware_test

import (
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv/model"
	"github.com/botbudget/botbudget/middleware"
)

const soakCallers = 40

// ownQuota matches the quota that one account alone has: 1,000 more than its key.
var ownQuota = regexp.MustCompile(`"minute";q=10(\d\d);`)

// A probe rides in a request's context, and knows what is true of that request alone.
type probe struct {
	manner
	tag, addr, body string
	// account is the ID of the one that its credential is for, if any.
	account string
	// hangUp is the caller leaving.
	hangUp func()
	// decision is what the observer got.
	decision middleware.Decision
}

type probeKey struct{}

func probeOf(ctx context.Context) *probe { return ctx.Value(probeKey{}).(*probe) }

// posted is a POST from addr by way of the trusted proxy.
func posted(target, addr, contentType, body string) *http.Request {
	r := request("POST", target, addr, "Content-Type", contentType, "Accept-Encoding", "gzip")
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	return r
}

func (s *soak) traffic(rng *rand.Rand) *http.Request {
	caller := rng.IntN(soakCallers)
	targets := []string{"/", "/scan/1", "/broken", "/app.js", "/?filter=a", "/admin/x", "/members", "/gate"}
	addr, target := nth("198.18", caller), targets[rng.IntN(len(targets))]
	post := func(target, contentType, body string) *http.Request { return posted(target, addr, contentType, body) }
	switch rng.IntN(38) {
	case 0:
		return s.signed(s.agent, target, addr)
	case 1:
		return s.forged(s.agent)
	case 2, 3:
		return request("GET", target, "192.0.2."+fmt.Sprint(1+rng.IntN(3)), "User-Agent", exampleBot)
	case 4:
		return request("GET", target, "198.51.100.5", "User-Agent", gptBot)
	case 5, 6:
		return request("GET", target, addr, "X-Api-Key", strconv.Itoa(caller), accountField, strconv.Itoa(caller))
	case 7:
		return s.users.withToken(request("GET", target, addr), caller)
	case 8:
		return withSession(request("GET", target, addr), caller)
	case 9:
		return request("GET", target, addr, "User-Agent", seoBot)
	case 10, 11:
		return request("GET", target, flooder(rng.IntN(1<<20)))
	case 12:
		return post("/login", "application/x-www-form-urlencoded", fmt.Sprintf("email=u%d&from=%s", caller%2, addr))
	case 13:
		return post("/lookup", "application/json", fmt.Sprintf(`{"email":"u%d","from":%q}`, caller%2, addr))
	case 14, 15, 16:
		call := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"t%d"}}`, caller, caller%3)
		return post("/mcp", "application/json", []string{call, call, call, "[" + call + "]", `{"jsonrpc":"2.0","id":1,"method":"ping"}`}[rng.IntN(5)])
	case 17:
		return post("/shop.Cart/Add", "application/grpc", "\x00\x00\x00\x00\x00")
	case 18, 19, 20:
		return navigation(target, addr, *cmp.Or(s.passes[caller].Load(), new("")))
	case 21, 34, 35:
		return request("GET", "/", "198.51.100.9", "X-Stainless-Retry-Count", "1")
	case 22:
		return post("/chat", "application/json", `{"prompt":"hello","max_tokens":40}`)
	case 23, 24, 25:
		ask := fmt.Sprintf(`{"prompt":"hello","max_tokens":100,"stream":%t,"stream_options":{"include_usage":true}}`, caller%3 > 0)
		return withSession(post("/chat", "application/json", ask), caller%soakRegulars)
	case 26, 27, 28, 29:
		calls := []string{soakTask, soakPoll, soakTaskResult, soakFirstRound, soakLaterRound}
		return s.users.withToken(post("/mcp", "application/json", calls[rng.IntN(len(calls))]), caller%soakRegulars)
	case 30:
		return withSession(request("GET", "/members", addr), unlucky+rng.IntN(2))
	case 31:
		return s.users.withToken(post("/again", "application/json", fmt.Sprint(rng.IntN(2))), 0)
	case 32:
		r := navigation("/gate", addr, "")
		r.Header.Set("Sec-Fetch-Site", "cross-site")
		return r
	case 33:
		return s.users.withToken(request("GET", "/scan/2", addr), caller)
	}
	return request("GET", target, nth("198.18", 1+caller%2), "User-Agent", browser)
}

// The requests of MCP's tasks and rounds, which come in any order.
const (
	soakTask       = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slow","task":{}}}`
	soakPoll       = `{"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{"taskId":"t"}}`
	soakTaskResult = `{"jsonrpc":"2.0","id":1,"method":"tasks/result","params":{"taskId":"t"}}`
	soakFirstRound = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"asks"}}`
	soakLaterRound = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"asks","requestState":"s"}}`
)

// send serves r through Handler or through Admit, and checks that the answer is its own.
func (s *soak) send(r *http.Request, tag string, m manner) (refused bool) {
	s.sent.Add(1)
	body, _ := io.ReadAll(r.Body)
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	p := &probe{manner: m, tag: tag, addr: r.Header.Get("X-Forwarded-For"), account: r.Header.Get(accountField), body: string(body), hangUp: hangUp}
	if len(body) > 0 {
		r.Body = io.NopCloser(p.upload())
	}
	r = r.WithContext(context.WithValue(ctx, probeKey{}, p))
	r.Header.Set("X-Tag", tag)
	if m.leaves {
		go hangUp()
	}
	w := soakWriter{httptest.NewRecorder(), m.slowDownload}
	defer func() {
		if v := recover(); v != nil {
			assert.Equal(s.t, http.ErrAbortHandler, v)
			s.note("panic", true)
		}
		s.checkAnswer(p, w.ResponseRecorder)
	}()
	if !m.byAdmit {
		s.handler.ServeHTTP(w, r)
		return p.decision.Outcome == middleware.OutcomeRefused
	}
	a := s.m.Admit(r)
	header, details := a.Header(), a.Problem()
	defer s.later(func() {
		a.Done(middleware.Answer{Status: 200})
		assert.Equal(s.t, header, a.Header())
		assert.Equal(s.t, details, a.Problem())
		assert.Equal(s.t, p.decision.Identity, a.Decision().Identity)
		assert.Equal(s.t, tag, a.Request().Header.Get("X-Tag"))
	})
	if a.Respond(w); !a.Refused() {
		s.serve(w, a.Request())
	}
	return a.Refused()
}

func (s *soak) checkAnswer(p *probe, w *httptest.ResponseRecorder) {
	d, h := &p.decision, w.Header()
	refused := d.Outcome == middleware.OutcomeRefused
	assert.True(s.t, w.Code < 500 || refused, "%d for %+v", w.Code, d)
	assert.Equal(s.t, refused, h.Get("X-Tag") != p.tag, "only what is not refused is served")
	sent := fmt.Sprint(h)
	s.later(func() { assert.Equal(s.t, sent, fmt.Sprint(h), "an answer's header changed") })

	if quota := ownQuota.FindStringSubmatch(h.Get("Ratelimit-Policy")); quota != nil {
		n, _ := strconv.Atoi(quota[1])
		assert.Equal(s.t, p.account, strconv.Itoa(n), "another account's quota")
		s.note("own-quota", true)
	}
	if name, _, ok := strings.Cut(h.Get("Ratelimit"), ";"); ok {
		assert.Contains(s.t, h.Get("Ratelimit-Policy"), name)
	}
	if cookie := passIn(h); strings.HasPrefix(cookie, "botbudget_pass=") {
		assert.Equal(s.t, identity.KindBrowser, d.Identity.Kind)
		s.passes[d.Identity.Addr.As16()[15]-1].Store(&cookie)
	}
	s.note("page", refused && strings.HasPrefix(h.Get("Content-Type"), "text/html"))
	s.note("grpc-refusal", h.Get("Grpc-Status") == "8")
}

func (s *soak) checkIdentity(p *probe, id identity.Identity) {
	assert.Equal(s.t, netip.MustParseAddr(p.addr), id.Addr)
	if id.Source == identity.SourceAccount {
		assert.Equal(s.t, "account:"+p.account, id.Caller)
	} else {
		assert.Empty(s.t, id.Org)
	}
}

func (s *soak) observe(r *http.Request, d middleware.Decision) {
	p := probeOf(r.Context())
	assert.Zero(s.t, p.decision.Outcome, "observed twice")
	p.decision = d
	s.later(func() {
		assert.Equal(s.t, p.tag, r.Header.Get("X-Tag"))
		s.checkIdentity(p, d.Identity)
	})
	for _, label := range []string{string(d.Identity.Tier), string(d.Outcome), string(d.Reason), "limit=" + d.Limit, "route=" + d.Route, "operation=" + d.Operation, fmt.Sprint("status=", d.Status)} {
		s.note(label, true)
	}
	s.note("degraded", d.Degraded)
	isAccount := d.Identity.Source == identity.SourceAccount
	s.note("jwt", isAccount && strings.Contains(p.account, "@"))
	s.note("lookup", isAccount && r.Header.Get("X-Api-Key") == "" && !strings.Contains(p.account, "@"))
	s.note("paid-round", d.Operation == "tools/call:asks" && d.Route == "mcp-housekeeping")
	s.note("tokens", d.Tokens > 0)
	if isAccount {
		s.countTokens(p.account, d.Tokens)
	}
	s.note("queued", d.Queued > 0)
	s.note("mcp-failed", d.Operation != "" && d.ErrorBody)
}

// serve is the application. It keeps every request, and uses it after it has returned.
func (s *soak) serve(w http.ResponseWriter, r *http.Request) {
	p := probeOf(r.Context())
	w.Header().Set("X-Tag", p.tag)
	body, err := io.ReadAll(r.Body)
	if err == nil {
		assert.Equal(s.t, p.body, string(body))
	} else {
		assert.True(s.t, strings.HasPrefix(p.body, string(body)), "part of another request's body")
		assert.Error(s.t, r.Context().Err(), "only the caller's leaving cuts a body")
	}
	s.note("cut-upload", err != nil)
	s.note("slow-upload", p.slowUpload)
	s.note("slow-download", p.slowDownload)
	ctx := r.Context()
	if tool := middleware.ToolContext(context.Background(), r.Header); tool != context.Background() {
		s.note("tool-context", true)
		ctx = tool
	}
	s.later(func() {
		assert.Equal(s.t, p.tag, r.Header.Get("X-Tag"))
		assert.Same(s.t, p, probeOf(r.Context()))
		id, _ := identity.FromContext(ctx)
		s.checkIdentity(p, id)
		middleware.ReportCost(ctx, int64(len(r.URL.Path)%4))
	})
	runtime.Gosched() // so that requests overlap

	switch hijacker, canHijack := w.(http.Hijacker); {
	case p.act == 0:
		panic(http.ErrAbortHandler)
	case p.act == 1 && canHijack:
		conn, _, err := hijacker.Hijack()
		s.note("hijack", assert.NoError(s.t, err) && conn.Close() == nil)
	case p.act == 2:
		p.hangUp()
	case r.URL.Path == "/mcp":
		answerCall(w, mcpResultOf(p), p.act)
	case r.URL.Path == "/chat":
		s.answerAsModel(w, r, p)
	case r.URL.Path == "/login" && p.act%2 == 0:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/broken":
		_, _ = io.WriteString(w, `{"error":"broken"}`)
	default:
		serveHTML(w, r)
	}
	if p.act == 2 {
		middleware.MarkFailed(ctx)
	}
}

// answerAsModel may stop in the middle of a stream.
func (s *soak) answerAsModel(w http.ResponseWriter, r *http.Request, p *probe) {
	if id, _ := identity.FromContext(r.Context()); id.Source == identity.SourceAccount && p.act > 8 {
		held, _ := s.heldBy(id) // the store may be failing
		s.note("holding", held > 0)
	}
	asked := httptest.NewRequest(http.MethodPost, "/chat", strings.NewReader(p.body))
	model.Server{Words: 5, BeforeWord: func(_ *http.Request, n int) bool { return n != p.act }}.ServeHTTP(w, asked)
}

// mcpResultOf returns the result of the probe's MCP call.
func mcpResultOf(p *probe) string {
	final := fmt.Sprintf(`{"isError":%t,"_meta":{"botbudget/cost":2}}`, p.act%3 == 0)
	switch p.body {
	case soakTask:
		return `{"task":{"taskId":"t"}}`
	case soakPoll:
		return `{"status":"completed","result":` + final + `}`
	case soakFirstRound:
		return `{"resultType":"input_required","requestState":"s"}`
	}
	return final
}

// answerCall answers in JSON or in a stream, plain or in gzip, and may break off.
func answerCall(w http.ResponseWriter, result string, act int) {
	text := `{"jsonrpc":"2.0","id":1,"result":` + result + `}`
	w.Header().Set("Content-Type", "application/json")
	if act%2 == 0 {
		w.Header().Set("Content-Type", "text/event-stream")
		text = "event: message\ndata: " + text + "\n\n"
	}
	if act < 7 {
		_, _ = io.WriteString(w, text)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	zip := gzip.NewWriter(w)
	_, _ = io.WriteString(zip, text)
	_ = zip.Flush()
	_ = http.NewResponseController(w).Flush()
	switch act {
	case 10:
		panic(http.ErrAbortHandler)
	case 11:
	default:
		_ = zip.Close()
	}
}
