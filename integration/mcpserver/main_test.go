package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

func TestToolsArePricedAndASpentBudgetKeepsTheSession(t *testing.T) {
	cfg, err := configfile.Load("policy.yaml")
	require.NoError(t, err)
	twentyAMinute := middleware.Limit{Name: "minute", Quota: 20, Window: time.Minute}
	cfg.Tiers = map[identity.Tier]middleware.Tier{identity.TierAnonymous: {Limits: []middleware.Limit{twentyAMinute}}}
	now, calls := time.Now(), make(chan middleware.Decision, 1)
	cfg.Now = func() time.Time { return now }
	cfg.Observe = func(_ *http.Request, d middleware.Decision) {
		if strings.HasPrefix(d.Operation, "tools/call:") {
			calls <- d
		}
	}
	budget, err := middleware.New(cfg)
	require.NoError(t, err)
	defer budget.Close()
	server := httptest.NewServer(newHandler(budget))
	defer server.Close()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: server.URL + "/mcp"}, nil)
	require.NoError(t, err)
	defer session.Close()

	for _, c := range []struct {
		tool, topic, words string
		cost               int64
		failed             bool
	}{
		{"search", "sea", "Sea charts", 3, false},
		{"define", "a b c d e f g", "7 words", 7, false},
		{"report", "moon", "no title", 10, true},
		{"search", "sea", "Wait 3 s", 0, false},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: c.tool, Arguments: query{c.topic}})
		require.NoError(t, err)
		d := <-calls
		assert.Contains(t, result.Content[0].(*mcp.TextContent).Text, c.words)
		assert.Equal(t, c.cost, d.Cost, c.tool)
		assert.Equal(t, c.failed, d.Failed, c.tool)
		assert.Equal(t, c.failed || c.cost == 0, result.IsError, c.tool)
	}
	list, err := session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, list.Tools, 3)
}

func TestTheGuideShowsTheTestedCode(t *testing.T) {
	flat := func(paths ...string) (text string) {
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			text += strings.Join(strings.Fields(string(content)), " ")
		}
		return text
	}
	guide, tested := flat("../../docs/mcp.md"), flat("main.go", "tools.go")
	snippets := regexp.MustCompile("```go (.*?) ```").FindAllStringSubmatch(guide, -1)
	require.NotEmpty(t, snippets)
	for _, snippet := range snippets {
		assert.Contains(t, tested, snippet[1])
	}
	assert.Contains(t, guide, flat("policy.yaml"))
}

func TestTheGuidesPoliciesLoad(t *testing.T) {
	guide, err := os.ReadFile("../../docs/mcp.md")
	require.NoError(t, err)
	policies := regexp.MustCompile("(?s)```yaml(.*?)```").FindAllSubmatch(guide, -1)
	require.NotEmpty(t, policies)
	for _, policy := range policies {
		path := t.TempDir() + "/policy.yaml"
		require.NoError(t, os.WriteFile(path, policy[1], 0o600))
		_, err := configfile.Load(path)
		assert.NoError(t, err)
	}
}
