package middleware_test

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

const soakCallers = 40

// ownQuota matches the quota that one account alone has: 1,000 more than its key.
var ownQuota = regexp.MustCompile(`"minute";q=10(\d\d);`)

// A probe rides in a request's context, and knows what is true of that request alone.
type probe struct {
	tag, addr, key, body string
	// act picks what the handler does, and hangUp is the caller leaving.
	act    int
	hangUp func()
	// decision is what the observer got.
	decision middleware.Decision
}

type probeKey struct{}

func probeOf(ctx context.Context) *probe { return ctx.Value(probeKey{}).(*probe) }

func (s *soak) traffic(rng *rand.Rand) *http.Request {
	caller := rng.IntN(soakCallers)
	addr, target := nth("198.18", caller), []string{"/", "/scan/1", "/broken", "/app.js", "/?filter=a", "/admin/x"}[rng.IntN(6)]
	post := func(target, contentType, body string) *http.Request {
		r := request("POST", target, addr, "Content-Type", contentType, "Accept-Encoding", "gzip")
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		return r
	}
	switch rng.IntN(26) {
	case 0:
		return s.signed(s.agent, target, addr)
	case 1:
		return s.forged(s.agent)
	case 2, 3:
		return request("GET", target, "192.0.2."+fmt.Sprint(1+rng.IntN(3)), "User-Agent", exampleBot)
	case 4:
		return request("GET", target, "198.51.100.5", "User-Agent", gptBot)
	case 5, 6, 7, 8:
		return request("GET", target, addr, "X-Api-Key", strconv.Itoa(caller))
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
	case 21:
		return request("GET", "/", "198.51.100.9", "X-Stainless-Retry-Count", "1")
	case 22:
		return post("/chat", "application/json", `{"prompt":"hello","max_tokens":40}`)
	}
	return request("GET", target, nth("198.18", 1+caller%2), "User-Agent", browser)
}

// send serves r through Handler or through Admit, and checks that the answer is its own.
func (s *soak) send(r *http.Request, tag string, rng *rand.Rand) {
	body, _ := io.ReadAll(r.Body)
	if len(body) > 0 {
		r.Body = io.NopCloser(strings.NewReader(string(body)))
	}
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	p := &probe{tag: tag, addr: r.Header.Get("X-Forwarded-For"), key: r.Header.Get("X-Api-Key"), body: string(body), act: rng.IntN(12), hangUp: hangUp}
	r = r.WithContext(context.WithValue(ctx, probeKey{}, p))
	r.Header.Set("X-Tag", tag)
	if rng.IntN(20) == 0 {
		go hangUp() // at any moment, as in the queue
	}
	w := hijackable{httptest.NewRecorder()}
	defer func() {
		if v := recover(); v != nil {
			assert.Equal(s.t, http.ErrAbortHandler, v)
			s.note("panic", true)
		}
		s.checkAnswer(p, w.ResponseRecorder)
	}()
	if rng.IntN(4) > 0 {
		s.handler.ServeHTTP(w, r)
		return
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
		assert.Equal(s.t, p.key, strconv.Itoa(n), "another account's quota")
		s.note("own-quota", true)
	}
	if name, _, ok := strings.Cut(h.Get("Ratelimit"), ";"); ok {
		assert.Contains(s.t, h.Get("Ratelimit-Policy"), name)
	}
	if cookie := passIn(h); cookie != "" {
		assert.Equal(s.t, identity.KindBrowser, d.Identity.Kind)
		s.passes[d.Identity.Addr.As16()[15]-1].Store(&cookie)
	}
	s.note("page", refused && strings.HasPrefix(h.Get("Content-Type"), "text/html"))
	s.note("grpc-refusal", h.Get("Grpc-Status") == "8")
}

func (s *soak) checkIdentity(p *probe, id identity.Identity) {
	assert.Equal(s.t, netip.MustParseAddr(p.addr), id.Addr)
	if id.Source == identity.SourceAccount {
		assert.Equal(s.t, "account:"+p.key, id.Caller)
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
	for _, label := range []string{string(d.Identity.Tier), string(d.Outcome), string(d.Reason), "limit=" + d.Limit, "route=" + d.Route, fmt.Sprint("status=", d.Status)} {
		s.note(label, true)
	}
	s.note("degraded", d.Degraded)
	s.note("tokens", d.Tokens > 0)
	s.note("queued", d.Queued > 0)
	s.note("mcp-failed", d.Operation != "" && d.ErrorBody)
}

// serve is the application. It keeps every request, and uses it after it has returned.
func (s *soak) serve(w http.ResponseWriter, r *http.Request) {
	p := probeOf(r.Context())
	w.Header().Set("X-Tag", p.tag)
	body, _ := io.ReadAll(r.Body)
	assert.Equal(s.t, p.body, string(body))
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
		answerCall(w, p.act)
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

// answerCall answers in JSON or in a stream, plain or in gzip, and may break off.
func answerCall(w http.ResponseWriter, act int) {
	text := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"result":{"isError":%t,"_meta":{"botbudget/cost":2}}}`, act%3 == 0)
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

type hijackable struct{ *httptest.ResponseRecorder }

func (hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, _ := net.Pipe()
	return conn, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn)), nil
}
