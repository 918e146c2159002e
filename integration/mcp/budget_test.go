// These tests put botbudget between the official MCP SDKs' clients and servers.
package mcp_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/peers"
)

const (
	older, newer = "2025-11-25", "2026-07-28"

	// roomy leaves only the retry budget to refuse.
	roomy = "tiers: {T2: {limits: [{name: day, quota: 100000, window: 24h}]}}\n"
	// hundred is a budget of 100, in which "dear" costs 20.
	hundred = "tiers: {T2: {limits: [{name: day, quota: 100, window: 24h}]}}\n" +
		"routes: [{name: dear, when: {operation: ['tools/call:dear']}, cost: 20}]\n"
	enforce = "mode: enforce\n"

	saysWait = `(in|for) \d+ s\b|UTC, in about \d+`
)

// A pair is a client and a server, with the middleware or the proxy between them.
type pair struct {
	client, server, revision, front string
	node, command                   string
}

var pairs = []pair{
	{client: "go", server: "go/stateful/sse", revision: older},
	{client: "ts1", server: "go/stateful/json", revision: older},
	{client: "ts2", server: "go/stateless/sse", revision: newer},
	{client: "go", server: "go/stateless/json", revision: newer},
	{client: "ts2", server: "ts1/stateful/sse", revision: older},
	{client: "go", server: "ts1/stateless/json", revision: older},
	{client: "go", server: "ts2/stateless/sse", revision: newer},
	{client: "ts1", server: "go/stateful/sse", revision: older, front: "proxy"},
	{client: "go", server: "ts2/stateless/json", revision: newer, front: "proxy"},
}

func (p pair) start(t *testing.T, policy string) (url string, s server) {
	if s = newServer(t, p.server, p.node); p.front == "proxy" {
		return proxied(t, p.command, policy, s), s
	}
	return wrapped(t, policy, s, nil), s
}

func (p pair) connect(t *testing.T, url string) (c client) {
	if p.client == "go" {
		c = goClient(t, url)
	} else {
		c = tsClient(t, url, p.client, p.node)
	}
	assert.Equal(t, p.revision, c.revision)
	return c
}

// session runs a test on a new budget, and checks that the session outlives it.
func (p pair) session(t *testing.T, name, policy string, test func(*testing.T, client, server)) {
	t.Run(name, func(t *testing.T) {
		url, s := p.start(t, policy)
		c := p.connect(t, url)
		defer c.close()
		test(t, c, s)
		assert.Positive(t, c.list())
	})
}

func (p pair) runsGoTools() bool { return strings.HasPrefix(p.server, "go/") && p.front == "" }

func TestPairs(t *testing.T) {
	node, command := peers.Serve(t, "mcp.mjs"), buildCommand(t)
	for _, p := range pairs {
		p.node, p.command = node, command
		t.Run(strings.TrimSpace(p.client+" to "+strings.ReplaceAll(p.server, "/", " ")+" "+p.front), func(t *testing.T) {
			t.Parallel()
			p.shedsLoops(t)
			p.servesWork(t)
			p.prices(t)
			p.keepsHouse(t)
			p.refusesInWords(t)
		})
	}
}

func (p pair) shedsLoops(t *testing.T) {
	loop := func(name, tool string, step, most int) {
		p.session(t, name, enforce+roomy, func(t *testing.T, c client, s server) {
			last := c.call(calls(tool, 300, 0, step)...)[299]
			served := s.stats().Runs[tool]
			t.Logf("%d of 300 served, then: %s", served, last.Text)
			assert.Positive(t, served)
			assert.LessOrEqual(t, served, most)
			assert.True(t, last.IsError)
			assert.Contains(t, last.Text, "tools/call:"+tool)
			assert.Regexp(t, saysWait, last.Text)
			assert.Equal(t, slices.Repeat([]outcome{done}, 20), c.call(calls("ok", 20, 0, 0)...))
		})
	}
	loop("identical failures", "fail", 0, 15)
	loop("failures with new arguments", "fail", 1, 70)
	if p.runsGoTools() {
		loop("marked failures", "marked", 0, 15)
	}
}

func (p pair) servesWork(t *testing.T) {
	p.session(t, "work", enforce+roomy, func(t *testing.T, c client, s server) {
		work := slices.Concat(calls("ok", 300, 0, 0), calls("ok", 300, 1, 1), calls("quote", 80, 0, 0))
		for n := 1; n <= 30; n++ { // one mistake in four calls, each put right
			work = slices.Concat(work, calls("picky", 1, -n, 0), calls("picky", 3, n, 100))
		}
		if p.server != "ts1/stateless/json" { // which has no way to ask
			work = append(work, calls("ask", 80, 0, 0)...)
		}
		for i, got := range c.call(work...) {
			switch {
			case work[i].Name == "quote":
				require.Contains(t, got.Text, `"isError":true`)
			case work[i].Arguments.N < 0:
				require.Equal(t, outcome{Text: "broken", IsError: true}, got)
			default:
				require.Equal(t, done, got, "call %d, of %s", i, work[i].Name)
			}
		}
		assert.Equal(t, 600, s.stats().Runs["ok"])
	})
}

func (p pair) prices(t *testing.T) {
	for tool, cost := range map[string]int{"dear": 20, "metered": 25, "reported": 50} {
		if tool == "reported" && !p.runsGoTools() {
			continue
		}
		p.session(t, "price of "+tool, enforce+hundred, func(t *testing.T, c client, s server) {
			// A client can call again before the stream that carried its result has ended
			// and been settled, so one more call may run.
			last := c.call(calls(tool, 12, cost, 0)...)[11]
			// Until then its price is held, and the refusal says that.
			for range 1000 {
				if !strings.Contains(last.Text, "have not finished") {
					break
				}
				last = c.call(calls(tool, 1, cost, 0)...)[0]
			}
			if served := s.stats().Runs[tool]; tool == "dear" {
				assert.Equal(t, 100/cost, served)
			} else {
				assert.Contains(t, []int{100 / cost, 100/cost + 1}, served)
			}
			assert.Regexp(t, saysWait, last.Text)
		})
	}
}

func (p pair) keepsHouse(t *testing.T) {
	for name, policy := range map[string]string{
		"own budget":     "tiers: {T2: {limits: [{name: day, quota: 3, window: 24h}]}}",
		"tier's budget":  "tiers: {T2: {limits: [{name: everyone, quota: 3, window: 24h, per: all}]}}",
		"guard's budget": "guards: [{name: all, when: {path: [/mcp]}, limits: [{name: team, quota: 3, window: 24h}]}]",
	} {
		t.Run(name+" spent", func(t *testing.T) {
			url, s := p.start(t, enforce+policy)
			for range 2 {
				c := p.connect(t, url)
				last := c.call(calls("ok", 4, 0, 0)...)[3]
				assert.True(t, last.IsError)
				assert.Regexp(t, saysWait, last.Text)
				assert.Positive(t, c.list())
				if strings.Contains(p.server, "stateful") {
					// The server forgets a closed session in its own time.
					assert.Eventually(t, func() bool { return s.stats().Sessions == 1 }, 5*time.Second, 5*time.Millisecond)
				}
				c.close()
			}
			assert.Eventually(t, func() bool { return s.stats().Sessions == 0 }, 5*time.Second, 5*time.Millisecond)
			assert.Equal(t, 3, s.stats().Runs["ok"])
		})
	}
}

func (p pair) refusesInWords(t *testing.T) {
	const closed = "guards: [{name: closed, when: {operation: ['tools/call:dear']}, deny: true}]\n"
	p.session(t, "denied", enforce+closed, func(t *testing.T, c client, s server) {
		got := c.call(call{Name: "dear"}, call{Name: "ok"})
		assert.True(t, got[0].IsError)
		assert.Contains(t, got[0].Text, "closed")
		assert.Equal(t, map[string]int{"ok": 1}, s.stats().Runs)
	})
	p.session(t, "too large", enforce, func(t *testing.T, c client, s server) {
		got := c.call(call{"dear", arguments{Padding: strings.Repeat("x", 5<<20)}}, call{Name: "ok"})
		assert.Contains(t, got[0].Thrown, "over 4 MiB")
		assert.Equal(t, done, got[1])
		assert.Equal(t, map[string]int{"ok": 1}, s.stats().Runs)
	})
	p.session(t, "shadow", "mode: shadow\n"+closed, func(t *testing.T, c client, s server) {
		c.call(append(calls("fail", 30, 0, 0), call{Name: "dear"})...)
		assert.Equal(t, map[string]int{"fail": 30, "dear": 1}, s.stats().Runs)
	})
}
