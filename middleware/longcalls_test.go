package middleware_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

func callOf(tool, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,%s}}`, tool, params)
}

func pollOf(method, task string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"taskId":%q}}`, method, task)
}

// A longCaller is ann, before a server that gives the result which the test dictates.
type longCaller struct{ *rig }

func reportsAt10(quota int64, store limiter.Store) middleware.Config {
	cfg := plan(monthly("month", quota, ""), middleware.Limit{Name: "window", Quota: quota, Window: 24 * time.Hour})
	cfg.Store, cfg.MCPPaths = store, []string{"/mcp"}
	cfg.Routes = []middleware.Route{forOperation("tools/call:report", 10)}
	return cfg
}

func newLongCaller(t *testing.T, cfg middleware.Config) longCaller {
	return longCaller{newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		switch result := r.Header.Get("X-Result"); {
		case strings.HasSuffix(r.URL.Path, "/"):
			http.Redirect(w, r, "/mcp", http.StatusTemporaryRedirect)
		case result == "401":
			w.WriteHeader(http.StatusUnauthorized)
		case result == "503":
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":`+result+`}`)
		}
	})}
}

func (c longCaller) send(body, result string) reply {
	return c.do(mcpPost("/mcp", body, "X-Key", "ann", "X-Result", result))
}

func (c longCaller) assertSpent(want int64, why string) {
	c.t.Helper()
	usage := c.usageOf("ann")
	assert.Equal(c.t, [2]int64{want, want}, [2]int64{usage["month"].Spent, usage["window"].Spent}, why)
}

const (
	asksForInput = `{"resultType":"input_required","requestState":"s"}`
	longTaskID   = "786512e2-9e0d-44bd-8f29-789f320fe840"
)

var firstRound, laterRound = callOf("report", `"arguments":{"n":1}`), callOf("report", `"arguments":{"n":1},"requestState":"s"`)

func TestRoundsHaveOnePriceOnAnyReplica(t *testing.T) {
	cfg := reportsAt10(10, limiter.NewMemory(limiter.MemoryConfig{}))
	cfg.Guards = []middleware.Guard{{Name: "reports", When: *cfg.Routes[0].When, Limits: daily(10)}}
	one, other := newLongCaller(t, cfg), newLongCaller(t, cfg)
	require.Equal(t, middleware.OutcomeAllowed, one.send(firstRound, asksForInput).Outcome)
	require.Equal(t, middleware.OutcomeAllowed, other.send(laterRound, asksForInput).Outcome)
	require.Equal(t, http.StatusUnauthorized, other.send(laterRound, "401").Code)
	require.Equal(t, http.StatusServiceUnavailable, other.send(laterRound, "503").Code)
	assert.Equal(t, middleware.ReasonQuota, one.send(callOf("report", `"arguments":{"n":2},"requestState":"s"`), "{}").Reason, "another call")
	require.Equal(t, middleware.OutcomeAllowed, one.send(laterRound, `{}`).Outcome)
	one.assertSpent(10, "three rounds")
	assert.Equal(t, middleware.ReasonQuota, other.send(laterRound, "{}").Reason, "the last round again")
}

func TestARoundThatWasNotAskedForPays(t *testing.T) {
	c := newLongCaller(t, reportsAt10(100, nil))
	c.send(laterRound, `{"content":[{"resultType":"input_required"}]}`)
	c.send(laterRound, `{}`)
	c.assertSpent(20, "two calls")
	c.send(firstRound, `{"resultType":"input_required","_meta":{"botbudget/cost":3}}`)
	c.send(laterRound, `{"_meta":{"botbudget/cost":3}}`)
	c.assertSpent(23, "the last round's cost replaces the price")
}

func TestATaskHasOnePrice(t *testing.T) {
	for name, s := range map[string]struct{ created, poll, ended string }{
		"in the core": {`{"task":{"taskId":"` + longTaskID + `"}}`, "tasks/result", `{"_meta":{"botbudget/cost":%d}}`},
		"extension":   {`{"resultType":"task","taskId":"` + longTaskID + `"}`, "tasks/get", `{"status":"completed","result":{"_meta":{"botbudget/cost":%d}}}`},
	} {
		for _, cost := range []int64{4, 25} {
			c := newLongCaller(t, reportsAt10(30, nil))
			c.send(firstRound, s.created)
			for range 100 {
				require.Equal(t, middleware.OutcomeAllowed, c.send(pollOf("tasks/get", longTaskID), `{"status":"working"}`).Outcome)
			}
			c.assertSpent(10, name)
			misspelt := strings.Replace(pollOf(s.poll, longTaskID), "taskId", "TaskId", 1)
			assert.Equal(t, middleware.ReasonAmbiguous, c.send(misspelt, "{}").Reason)
			for range 3 {
				c.send(pollOf(s.poll, longTaskID), fmt.Sprintf(s.ended, cost))
				c.send(pollOf(s.poll, "another"), fmt.Sprintf(s.ended, 0))
			}
			c.assertSpent(cost, name)
		}
	}
}

func TestLoopsOnLongCallsAreShedAsPlainOnesAre(t *testing.T) {
	for name, steps := range map[string][][2]string{
		"plain":  {{firstRound, `{"isError":true}`}},
		"rounds": {{firstRound, asksForInput}, {laterRound, asksForInput}, {laterRound, `{"isError":true}`}},
		"a task that fails": {
			{firstRound, `{"task":{"taskId":"t"}}`}, {pollOf("tasks/get", "t"), `{"status":"failed"}`}, {pollOf("tasks/result", "t"), `{"isError":true}`},
		},
		"a task whose result is an error": {
			{firstRound, `{"resultType":"task","taskId":"t"}`}, {pollOf("tasks/get", "t"), `{"status":"completed","result":{"isError":true}}`},
		},
	} {
		c, ran := newLongCaller(t, reportsAt10(10_000, nil)), 0
		for range 100 {
			if c.send(steps[0][0], steps[0][1]).Outcome != middleware.OutcomeAllowed {
				continue
			}
			ran++
			for _, step := range steps[1:] {
				require.Equal(t, middleware.OutcomeAllowed, c.send(step[0], step[1]).Outcome, name)
			}
		}
		assert.Equal(t, 11, ran, name)
	}
}

func TestACallThatMustBeSentAgainPaysOnce(t *testing.T) {
	cfg := reportsAt10(100, nil)
	cfg.Routes = append(cfg.Routes, middleware.Route{Name: "mcp-housekeeping", Limits: daily(2)})
	c := newLongCaller(t, cfg)
	require.Equal(t, http.StatusTemporaryRedirect, c.do(mcpPost("/mcp/", firstRound, "X-Key", "ann")).Code)
	c.send(firstRound, "401")
	c.send(firstRound, "{}")
	c.assertSpent(10, "a redirect, a 401 and the call")
	for range 5 {
		c.send(firstRound, "401")
	}
	usage := c.usageOf("ann")
	assert.Equal(t, [2]int64{10, 15}, [2]int64{usage["month"].Spent, usage["window"].Spent}, "a flood of them still counts, but is not billed")
}

func TestOnlyARedirectToTheSameCallIsLetOffItsPrice(t *testing.T) {
	for location, want := range map[string]int64{"/export/": 1, "https://files.example/1": 50, "/export?done": 50} {
		cfg := perMinute(100)
		cfg.Routes = []middleware.Route{{Name: "export", Match: []string{"/export"}, Cost: 50}}
		g := newRig(t, cfg, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, location, http.StatusTemporaryRedirect)
		})
		assert.Equal(t, want, g.get("/export", client).Cost, location)
	}
}

func TestARefusalHasTheShapeThatItsClientWaitsFor(t *testing.T) {
	c := newLongCaller(t, reportsAt10(10, nil))
	c.send(firstRound, "{}")
	task := c.send(callOf("report", `"task":{"ttl":60000}`), "{}")
	assert.Equal(t, http.StatusOK, task.Code)
	assert.Contains(t, task.Body.String(), `"error":{"code":429`)
	assert.NotContains(t, task.Body.String(), `"result"`)
	assert.Equal(t, http.StatusTooManyRequests, c.do(mcpPost("/mcp?sessionId=1", firstRound, "X-Key", "ann", "Accept", "*/*")).Code)
}

func TestTheSameCallIsSlowedThoughItSucceeds(t *testing.T) {
	cfg := reportsAt10(1_000_000, nil)
	cfg.Guards = []middleware.Guard{{Name: "again", Limits: []middleware.Limit{{Name: "same", Quota: 30, Window: 10 * time.Minute, By: []string{"request"}}}}}
	run := func(n int, pause time.Duration, next func(i int) *http.Request) (ran int, last reply) {
		c := newLongCaller(t, cfg)
		for i := range n {
			if last = c.do(next(i)); last.Outcome == middleware.OutcomeAllowed {
				ran++
			}
			c.clock.Step(pause)
		}
		return ran, last
	}
	cycleOf := func(length int) func(int) *http.Request {
		return func(i int) *http.Request {
			params := fmt.Sprintf(`"arguments":{"page":%d},"_meta":{"progressToken":%d}`, i%length, i)
			return mcpPost("/mcp", callOf("report", params), "X-Key", "ann", "X-Result", "{}")
		}
	}
	ran, last := run(1500, 400*time.Millisecond, cycleOf(1))
	assert.Equal(t, 59, ran)
	assert.Contains(t, last.Body.String(), "You keep making the same call")
	ran, _ = run(1500, 400*time.Millisecond, cycleOf(3))
	assert.Equal(t, 3*59, ran)
	ran, _ = run(300, 0, cycleOf(300))
	assert.Equal(t, 300, ran)
	ran, _ = run(1000, 20*time.Second, cycleOf(1))
	assert.Equal(t, 1000, ran, "a poll every 20 s")

	ran, _ = run(200, 0, func(i int) *http.Request {
		return mcpPost("/api", fmt.Sprint(i%2), "X-Key", fmt.Sprint(i%4/2), "X-Result", "{}")
	})
	assert.Equal(t, 4*30, ran, "outside MCP, for each of two bodies and two callers")
}
