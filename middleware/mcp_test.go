package middleware_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

const (
	mcpSearch = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"search"}}`
	mcpList   = `{"jsonrpc":"2.0","id":7,"method":"tools/list"}`
)

func mcpPolicy(quota int64, routes ...middleware.Route) middleware.Config {
	cfg := perMinute(quota)
	cfg.MCPPaths, cfg.Routes = []string{"/mcp"}, routes
	return cfg
}

func forOperation(glob string, cost int64) middleware.Route {
	return middleware.Route{Name: "priced", When: &middleware.Condition{Operation: []string{glob}}, Cost: cost}
}

func mcpPost(target, body string, headers ...string) *http.Request {
	r := request(http.MethodPost, target, client, headers...)
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	return r
}

func TestMCPHousekeepingOutlivesTheBudget(t *testing.T) {
	g := newRig(t, mcpPolicy(1, middleware.Route{Name: "mcp", Match: []string{"/mcp"}}), nil)
	g.do(mcpPost("/mcp", mcpSearch))
	for _, r := range []*http.Request{
		mcpPost("/mcp", mcpList),
		mcpPost("/mcp", `{"id":1,"method":"initialize"}`),
		mcpPost("/mcp", `{"id":1,"method":"server/discover"}`),
		mcpPost("/mcp", `{"method":"notifications/cancelled"}`),
		mcpPost("/mcp", `{"id":1,"result":{}}`),
		request(http.MethodGet, "/mcp", client, "Accept", "text/event-stream"),
		request(http.MethodDelete, "/mcp", client),
	} {
		got := g.do(r)
		assert.Equal(t, middleware.OutcomeAllowed, got.Outcome, got.Operation)
		assert.Equal(t, "mcp-housekeeping", got.Route, got.Operation)
	}
	for _, work := range []string{mcpSearch, `{"id":1,"method":"resources/read"}`, `{"id":1,"method":"notifications/x"}`, `{"method":"tools/call","params":{"name":"x"}}`} {
		assert.Equal(t, middleware.OutcomeRefused, g.do(mcpPost("/mcp", work)).Outcome, work)
	}
	assert.Equal(t, 600-7, g.served(700, func(int) *http.Request { return mcpPost("/mcp", mcpList) }))
}

func TestMCPHousekeepingIsOverriddenOnlyByName(t *testing.T) {
	for want, route := range map[int]middleware.Route{
		20: forOperation("tools/*", 5),
		2:  forOperation("tools/list", 5),
		3:  {Name: "mcp-housekeeping", Limits: []middleware.Limit{{Name: "minute", Quota: 3, Window: time.Minute}}},
	} {
		g := newRig(t, mcpPolicy(10, route), nil)
		assert.Equal(t, want, g.served(20, func(int) *http.Request { return mcpPost("/mcp", mcpList) }))
	}
}

func TestMCPToolsCostTheSameAtEverySpellingOfThePath(t *testing.T) {
	g := newRig(t, mcpPolicy(1000, forOperation("tools/call:search", 5)), nil)
	for _, path := range []string{"/mcp", "/mcp/", "/mcp?x=1", "//mcp", "/MCP", "/%6dcp", "/a/../mcp", "/mcp;v=1", "/mcp.json"} {
		got := g.do(mcpPost(path, mcpSearch))
		assert.Equal(t, "tools/call:search", got.Operation, path)
		assert.EqualValues(t, 5, got.Cost, path)
	}
	assert.Equal(t, "default", g.do(mcpPost("/MCP", mcpList)).Route, "another page may be there")
	assert.Empty(t, g.do(mcpPost("/mcp/other", mcpSearch)).Operation)
}

func TestMCPFlawedBodiesAreRefusedUnlessInShadow(t *testing.T) {
	padding := `"params":{"name":"x","arguments":{"id":9,"text":"` + strings.Repeat("x", 4<<20) + `"}}`
	for name, c := range map[string]struct {
		body, id string
		status   int
	}{
		"empty":           {"", "null", 400},
		"cut short":       {mcpSearch[:30], "null", 400},
		"batch":           {"[" + mcpSearch + "]", "null", 400},
		"two methods":     {`{"id":7,"method":"ping","Method":"tools/call"}`, "null", 400},
		"two names":       {`{"id":"a","method":"tools/call","params":{"name":"a","name":"b"}}`, `"a"`, 200},
		"large":           {`{"jsonrpc":"2.0","id":7,"method":"tools/call",` + padding + `}`, "7", 200},
		"large, id later": {`{"method":"tools/call",` + padding + `,"id":7}`, "null", 413},
		"large response":  {`{"id":7,"result":{` + padding + `}}`, "null", 413},
	} {
		for _, length := range []int{len(c.body), -1} {
			t.Run(name, func(t *testing.T) {
				send := func(mode middleware.Mode) reply {
					cfg, r := mcpPolicy(10), mcpPost("/mcp", c.body)
					cfg.Mode, r.ContentLength = mode, int64(length)
					return newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }).do(r)
				}
				var answer struct {
					ID    json.RawMessage
					Error struct{ Code int }
				}
				got := send(middleware.Enforce)
				require.NoError(t, json.Unmarshal(got.Body.Bytes(), &answer))
				assert.Equal(t, c.status, got.Code)
				assert.Equal(t, c.id, string(answer.ID))
				assert.Equal(t, -32600, answer.Error.Code)

				got = send(middleware.Shadow)
				assert.Equal(t, middleware.OutcomeWouldRefuse, got.Outcome)
				assert.Zero(t, strings.Compare(c.body, got.Body.String()), "the handler gets the body whole")
			})
		}
	}
}

func TestMCPAnswersCarryRateLimitFields(t *testing.T) {
	g := newRig(t, mcpPolicy(10, forOperation("tools/call:*", 6)), nil)
	assert.Contains(t, g.do(mcpPost("/mcp", mcpSearch)).Header().Get("RateLimit"), "r=4")
	got := g.do(mcpPost("/mcp", mcpSearch))
	assert.Equal(t, http.StatusOK, got.Code)
	assert.Contains(t, got.Body.String(), `"isError":true`)
	assert.Contains(t, got.Header().Get("RateLimit-Policy"), "q=10")
	assert.Equal(t, "12", got.Header().Get("Retry-After"))
}

func TestMCPToolsReportToNestedMiddlewares(t *testing.T) {
	inner := newRig(t, mcpPolicy(10), func(_ http.ResponseWriter, r *http.Request) {
		middleware.ReportCost(middleware.ToolContext(context.Background(), r.Header), 10)
	})
	outer := newRig(t, mcpPolicy(1000), inner.handler.ServeHTTP)
	assert.EqualValues(t, 10, outer.do(mcpPost("/mcp", mcpSearch)).Cost)
	assert.EqualValues(t, 10, inner.last().Cost)

	got := outer.do(mcpPost("/mcp", mcpSearch))
	assert.Equal(t, middleware.OutcomeRefused, inner.last().Outcome)
	assert.False(t, got.Failed, "a refusal further in is not the tool's failure")
}

func TestMCPAcceptsOnlyCodingsThatCanBeRead(t *testing.T) {
	for offered, want := range map[string]string{"br, GZIP;q=0.5, zstd": "gzip;q=0.5", "gzip, deflate": "gzip, deflate", "br": "identity", "*": "gzip, deflate, identity"} {
		var seen string
		r := mcpPost("/mcp", mcpSearch, "Accept-Encoding", offered, "Botbudget-Call", "mine")
		before := r.Header.Clone()
		newRig(t, mcpPolicy(10), func(_ http.ResponseWriter, r *http.Request) { seen = r.Header.Get("Accept-Encoding") }).do(r)
		assert.Equal(t, want, seen)
		assert.Equal(t, before, r.Header)
	}
}

func TestMCPCallIsForgottenHoweverItEnds(t *testing.T) {
	var header http.Header
	isOpen := func() bool {
		_, ok := identity.FromContext(middleware.ToolContext(context.Background(), header))
		return ok
	}
	g := newRig(t, mcpPolicy(10), func(_ http.ResponseWriter, r *http.Request) {
		header = r.Header
		assert.True(t, isOpen())
		if r.URL.RawQuery == "panic" {
			panic(http.ErrAbortHandler)
		}
	})
	g.do(mcpPost("/mcp", mcpSearch))
	assert.False(t, isOpen())
	assert.Panics(t, func() { g.do(mcpPost("/mcp?panic", mcpSearch)) })
	assert.False(t, isOpen())
}

func TestAPassGetsNoMoreHousekeepingThanAnAddress(t *testing.T) {
	m, err := middleware.New(middleware.Config{
		Mode: middleware.Enforce, Origins: []string{"https://api.example"}, MCPPaths: []string{"/mcp"}, VisitorSecrets: []string{strings.Repeat("k", 32)},
	})
	require.NoError(t, err)
	defer m.Close()
	perMinute := map[identity.Tier]int64{}
	for _, rule := range m.Rules() {
		if rule.Route == "mcp-housekeeping" && !rule.Unmetered {
			perMinute[rule.Tier] = rule.Limits[0].Quota
		}
	}
	assert.Equal(t, map[identity.Tier]int64{"T2": 600, "visitor": 600, "T1": 6000, "T0": 6000, "account": 6000}, perMinute)
}
