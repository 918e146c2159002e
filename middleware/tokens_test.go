package middleware_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/model"
	"github.com/botbudget/botbudget/middleware"
)

func tokenPlan(quota int64) middleware.Config {
	cfg := plan(monthly("calls", 1000, ""), monthly("tokens", quota, middleware.UnitTokens))
	cfg.Routes = []middleware.Route{{Name: "chat", Match: []string{"/v1/"}, LLM: true}}
	return cfg
}

// chat has an input of 1 token by its size, and a cap of 32,000.
func chat(path, more string) *http.Request {
	return mcpPost(path, `{"prompt":"hi","max_tokens":32000`+more+`}`, "X-Key", "ann")
}

func TestTokensAreChargedWhateverTheCallerDoes(t *testing.T) {
	whole := model.Server{Words: 50}
	stopped := model.Server{Words: 32_000, BeforeWord: func(_ *http.Request, n int) bool { return n < 50 }}
	zipping := func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "gzip", r.Header.Get("Accept-Encoding"))
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		defer z.Close()
		_, _ = fmt.Fprintf(z, `{"content":%q,"usage":{"total_tokens":110}}`, strings.Repeat("the ", 1<<19))
	}
	reporting := func(w http.ResponseWriter, r *http.Request) {
		middleware.ReportTokens(r.Context(), 7)
		whole.ServeHTTP(w, r)
	}
	copying := func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, struct{ io.Reader }{strings.NewReader(`[` + strings.Repeat(" ", 1<<20) + `{"usageMetadata":{"totalTokenCount":110}}]`)})
	}
	const stream = `,"stream":true`
	for name, c := range map[string]struct {
		handler       http.HandlerFunc
		r             *http.Request
		calls, tokens int64
	}{
		"plain":            {whole.ServeHTTP, chat("/v1/chat", ""), 1, 110},
		"streamed":         {whole.ServeHTTP, chat("/v1/messages", stream), 1, 110},
		"no include_usage": {whole.ServeHTTP, chat("/v1/chat", stream), 1, 51},
		"stopped":          {stopped.ServeHTTP, chat("/v1/chat", stream), 1, 51},
		"compressed":       {zipping, chat("/v1/chat", ""), 1, 110},
		"copied":           {copying, chat("/v1/chat", ""), 1, 110},
		"reported":         {reporting, chat("/v1/chat", ""), 1, 7},
		"reported apart":   {reporting, chat("/other", ""), 1, 7},
		"another route":    {whole.ServeHTTP, chat("/other", ""), 1, 0},
		"a stored answer":  {copying, asAnn("/v1/responses/1"), 1, 0},
		"the model down":   {answerAsAsked, chat("/v1/chat?status=503", ""), 0, 0},
		"a bad request":    {answerAsAsked, chat("/v1/chat?status=400", ""), 1, 0},
	} {
		g := newRig(t, tokenPlan(200_000), c.handler)
		c.r.Header.Set("Accept-Encoding", "br, gzip")
		assert.Equal(t, c.tokens, g.do(c.r).Tokens, name)
		usage := g.usageOf("ann")
		assert.Equal(t, [3]int64{c.calls, c.tokens, 0}, [3]int64{usage["calls"].Spent, usage["tokens"].Spent, usage["tokens"].Held}, name)
	}
}

func TestALargeCapNeverLocksACustomerOut(t *testing.T) {
	cfg := tokenPlan(300)
	cfg.Routes[0].Limits = minuteLimit(100)
	g := newRig(t, cfg, model.Server{Words: 50}.ServeHTTP)
	open := g.m.Admit(chat("/v1/chat", ""))
	require.False(t, open.Refused())
	assert.Equal(t, middleware.ReasonHeld, g.do(chat("/v1/chat", "")).Reason)
	open.Done(middleware.Answer{Tokens: new(int64(0))})

	assert.Equal(t, 3, g.served(5, func(int) *http.Request { return chat("/v1/chat", "") }))
	assert.Contains(t, g.do(chat("/v1/chat", "")).Body.String(), "used up the tokens limit of 300 tokens")
	assert.Equal(t, http.StatusOK, g.do(chat("/other", "")).Code, "only a model's route needs tokens")
}

func TestWithNoModelsRouteReportedTokensAreEnforced(t *testing.T) {
	g := newRig(t, plan(monthly("tokens", 100, middleware.UnitTokens)), func(_ http.ResponseWriter, r *http.Request) {
		middleware.ReportTokens(r.Context(), 40)
	})
	assert.Equal(t, 3, g.served(10, func(int) *http.Request { return asAnn("/") }))
}
