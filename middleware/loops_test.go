package middleware_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/internal/testenv/peers"
	"github.com/botbudget/botbudget/middleware"
)

// A service is one account's view of a server, which is down until it is told otherwise.
type service struct {
	*rig
	up bool
}

// newService fails with status. A 200 has an error in its body.
func newService(t *testing.T, status int) *service {
	s := new(service)
	cfg := middleware.Config{Account: apiKeys, MCPPaths: []string{"/mcp"}, Tiers: tiers{"account": {Limits: minuteLimit(100_000)}}}
	s.rig = newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case s.up:
		case status != http.StatusOK:
			w.WriteHeader(status)
		case r.URL.Path == "/mcp":
			_, _ = io.WriteString(w, `{"id":1,"result":{"isError":true}}`)
		default:
			_, _ = io.WriteString(w, `{"error":"down"}`)
		}
	})
	return s
}

func (s *service) send(r *http.Request) reply {
	r.Header.Set("X-Api-Key", "key-a")
	return s.do(r)
}

func getItem(item int) *http.Request { return request("GET", fmt.Sprint("/items/", item), client) }

func callTool(argument int) *http.Request {
	const call = `{"id":1,"method":"tools/call","params":{"name":"deploy","arguments":{"n":%d}}}`
	return mcpPost("/mcp", fmt.Sprintf(call, argument))
}

func callRPC(message int) *http.Request {
	return mcpPost("/shop.Shop/Find", strconv.Itoa(message), "Content-Type", "application/json", "Connect-Protocol-Version", "1")
}

func postChat(prompt int) *http.Request { return mcpPost("/v1/chat", strconv.Itoa(prompt)) }

func inSession(session int, r *http.Request) *http.Request {
	r.Header.Set("Mcp-Session-Id", strconv.Itoa(session))
	return r
}

func asRetry(count int, r *http.Request) *http.Request {
	r.Header.Set("X-Stainless-Retry-Count", strconv.Itoa(count))
	return r
}

func TestLoopsAreStopped(t *testing.T) {
	const tight, brisk, paced = 20 * time.Millisecond, time.Second, 6 * time.Second
	sameItem := func(int) *http.Request { return getItem(0) }
	sameTool := func(int) *http.Request { return callTool(0) }
	newSession := func(i int) *http.Request { return inSession(i, callTool(0)) }
	for name, loop := range map[string]struct {
		status int
		pause  time.Duration
		next   func(i int) *http.Request
		// served is how many of 600 calls reach the service.
		served int
	}{
		"tight, 400":              {400, tight, sameItem, 11},
		"tight, 503":              {503, tight, sameItem, 13},
		"tight, error in a 200":   {200, tight, sameItem, 11},
		"tight, isError":          {200, tight, sameTool, 11},
		"brisk, 503":              {503, brisk, sameItem, 138},
		"brisk, isError":          {200, brisk, sameTool, 20},
		"paced, 400":              {400, paced, sameItem, 70},
		"paced, isError":          {200, paced, sameTool, 119},
		"paced, new arguments":    {200, paced, callTool, 119},
		"marked, 400":             {400, tight, func(i int) *http.Request { return asRetry(i, postChat(0)) }, 11},
		"marked, 503":             {503, tight, func(i int) *http.Request { return asRetry(i, postChat(0)) }, 18},
		"an SDK in a loop, 503":   {503, tight, func(i int) *http.Request { return asRetry(i%3, getItem(0)) }, 18},
		"new arguments, isError":  {200, tight, callTool, 64},
		"new arguments, 429":      {429, tight, getItem, 66},
		"a cycle of 20, isError":  {200, brisk, func(i int) *http.Request { return callTool(i % 20) }, 73},
		"a cycle of 20, 503":      {503, tight, func(i int) *http.Request { return getItem(i % 20) }, 148},
		"RPC, 400":                {400, tight, callRPC, 64},
		"RPC, 500":                {500, tight, func(int) *http.Request { return callRPC(0) }, 71},
		"new sessions, isError":   {200, tight, newSession, 32},
		"new sessions, 400":       {400, tight, newSession, 32},
		"new sessions, paced":     {200, paced, newSession, 119},
		"new sessions, arguments": {200, tight, func(i int) *http.Request { return inSession(i, callTool(i)) }, 64},
	} {
		s, served := newService(t, loop.status), 0
		for i := range 600 {
			if s.send(loop.next(i)).Reason == "" {
				served++
			}
			s.clock.Step(loop.pause)
		}
		assert.Equal(t, loop.served, served, name)
	}
}

func TestALoopThatWaitsAsToldGetsOneTryAMinute(t *testing.T) {
	s, served := newService(t, 200), 0
	for end := s.clock.Now().Add(time.Hour); s.clock.Now().Before(end); {
		got := s.send(callTool(0))
		if got.Reason == "" {
			served++
		}
		s.clock.Step(max(got.Wait, time.Second))
	}
	assert.Equal(t, 70, served)
}

// survivors makes calls at once, each with two retries, while the service is down for 1.1 s.
func (s *service) survivors(calls int, next func(call, retry int) *http.Request) (survived int) {
	type try struct {
		at          time.Duration
		call, retry int
	}
	var due []try
	for call := range calls {
		due = append(due, try{call: call})
	}
	for now := time.Duration(0); len(due) > 0; {
		slices.SortStableFunc(due, func(a, b try) int { return cmp.Compare(a.at, b.at) })
		first := due[0]
		due = due[1:]
		s.clock.Step(first.at - now)
		now = first.at
		s.up = now >= 1100*time.Millisecond
		got := s.send(next(first.call, first.retry))
		switch backoff := 400 * time.Millisecond << first.retry; {
		case got.Reason == "" && !got.Failed:
			survived++
		case first.retry < 2:
			due = append(due, try{now + max(backoff, got.Wait), first.call, first.retry + 1})
		}
	}
	return survived
}

func TestParallelCallsSurviveABlip(t *testing.T) {
	for name, next := range map[string]func(call, retry int) *http.Request{
		"marked POST":  func(call, retry int) *http.Request { return asRetry(retry, postChat(call)) },
		"marked GET":   func(call, retry int) *http.Request { return asRetry(retry, getItem(call)) },
		"marked RPC":   func(call, retry int) *http.Request { return asRetry(retry, callRPC(call)) },
		"unmarked GET": func(call, _ int) *http.Request { return getItem(call) },
		"unmarked MCP": func(call, _ int) *http.Request { return callTool(call) },
		"unmarked RPC": func(call, _ int) *http.Request { return callRPC(call) },
	} {
		for _, status := range []int{429, 500, 503} {
			for _, calls := range []int{30, 300} {
				assert.Equal(t, calls, newService(t, status).survivors(calls, next), "%s, %d", name, status)
			}
		}
	}
}

func TestParallelCallsOfOpenAIsSDKSurviveABlip(t *testing.T) {
	for _, calls := range []int{30, 300} {
		cfg := middleware.Config{Account: apiKeys, Tiers: tiers{"account": {Limits: minuteLimit(100_000)}}}
		g := newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Stainless-Retry-Count") != "2" { // the blip ends just before the last try
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		server := httptest.NewServer(g.handler)
		t.Cleanup(server.Close)
		succeeded := peers.Node(t, "openai-parallel.mjs", server.URL+"/v1", strconv.Itoa(calls))
		assert.Equal(t, fmt.Sprintln(calls), string(succeeded))
	}
}

func TestParallelCallsWithLongerBackoffSurviveAnOutage(t *testing.T) {
	s := newService(t, http.StatusServiceUnavailable)
	for retry, backoff := range []time.Duration{0, 250, 500, 1000, 2000, 4000} {
		s.clock.Step(backoff * time.Millisecond)
		for call := range 30 {
			assert.Empty(t, s.send(asRetry(retry, postChat(call))).Reason, "retry %d", retry)
		}
	}
}

func TestCallsThatTimedOutMayBeRetried(t *testing.T) {
	s := newService(t, http.StatusBadGateway)
	timedOut, cancel := context.WithCancel(t.Context())
	cancel()
	for call := range 30 {
		assert.Equal(t, 499, s.send(postChat(call).WithContext(timedOut)).Status)
	}
	s.up = true
	for call := range 30 {
		assert.Empty(t, s.send(asRetry(1, postChat(call))).Reason)
	}
}

func TestALoopCannotLiveOnTheBackoffOfOthers(t *testing.T) {
	for name, loop := range map[string]struct {
		after  time.Duration
		next   func(i int) *http.Request
		served int
	}{
		"one request":       {0, func(int) *http.Request { return getItem(0) }, 1 + 10 + 24 + 10},
		"marked":            {0, func(i int) *http.Request { return asRetry(i, getItem(0)) }, 1 + 10 + 24 + 10},
		"a minute too late": {time.Minute, func(i int) *http.Request { return asRetry(i, postChat(0)) }, 1 + 5 + 24 + 10},
	} {
		s, served := newService(t, http.StatusServiceUnavailable), 0
		for call := range 300 { // which earn 24 retries of credit too
			s.send(postChat(call))
		}
		s.clock.Step(loop.after)
		for i := range 600 {
			if s.send(loop.next(i)).Reason == "" {
				served++
			}
		}
		assert.Equal(t, loop.served, served, name)
	}
}

func TestAgentsAreServedOnceAToolIsBack(t *testing.T) {
	const agents, pause = 12, 6 * time.Second
	for name, call := range map[string]func(agent int) *http.Request{
		"one call":      func(int) *http.Request { return callTool(0) },
		"one session":   func(int) *http.Request { return inSession(1, callTool(0)) },
		"own sessions":  func(agent int) *http.Request { return inSession(agent, callTool(0)) },
		"own arguments": callTool,
		"one URL":       func(int) *http.Request { return getItem(0) },
		"own URLs":      getItem,
	} {
		for _, status := range []int{200, 503} {
			for _, together := range []bool{false, true} {
				s := newService(t, status)
				for round := range 6 {
					s.up = round == 5
					for agent := range agents {
						if agent == 0 || !together {
							s.clock.Step(pause)
						}
						got := s.send(call(agent))
						assert.False(t, s.up && got.Reason != "", "%s, %d, together: %t", name, status, together)
					}
				}
			}
		}
	}
}

func TestANewSessionIsNoRepeatOfADeadOne(t *testing.T) {
	for _, status := range []int{200, 400, 500} {
		for _, failures := range []int{12, 100} {
			for _, distinct := range []int{1, failures} {
				s := newService(t, status)
				for i := range failures {
					s.send(inSession(1, callTool(i%distinct)))
				}
				s.up = true
				for i := range failures {
					got := s.send(inSession(2, callTool(i%distinct)))
					assert.Empty(t, string(got.Reason)+string(got.Retry), "%d, call %d of %d", status, i, distinct)
				}
			}
		}
	}
}
