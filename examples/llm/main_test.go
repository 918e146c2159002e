package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

const (
	tokenQuota  = 60_000
	tokenRefill = 10 * time.Minute / tokenQuota
)

// A service is the example on a stepped clock.
type service struct {
	http.Handler
	clock     testenv.Clock
	decisions chan middleware.Decision
}

func newService(t *testing.T) *service {
	t.Helper()
	s := &service{decisions: make(chan middleware.Decision, 16)}
	cfg := config("http://127.0.0.1")
	cfg.Now = s.clock.Now
	cfg.Crawlers.Disabled = true
	cfg.Observe = func(_ *http.Request, d middleware.Decision) { s.decisions <- d }
	budget, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { budget.Close() })
	s.Handler = routes(budget)
	return s
}

func newPost(path, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.RemoteAddr = "127.0.0.1:1234"
	return r
}

func (s *service) post(path, body string) (*httptest.ResponseRecorder, middleware.Decision) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, newPost(path, body))
	return w, <-s.decisions
}

// spent reads the token bucket, from the wait of a call that needs all of it.
func (s *service) spent(t *testing.T) int64 {
	t.Helper()
	overhead := int64(len(chat(1, tokenQuota, false)) / bytesPerToken)
	_, d := s.post(openAIPath, chat(1, tokenQuota-overhead, false))
	require.EqualValues(t, tokenQuota, d.Estimate)
	require.Equal(t, "tokens", d.Limit)
	return int64(d.Wait / tokenRefill)
}

func chat(words int, maxTokens int64, stream bool) string {
	return fmt.Sprintf(`{"messages":[{"role":"user","content":%q}],"max_tokens":%d,"stream":%t,"stream_options":{"include_usage":true}}`,
		strings.Repeat("abc ", words), maxTokens, stream)
}

// reportedTokens reads the last usage in an answer, as a client would.
func reportedTokens(t *testing.T, body string) int64 {
	t.Helper()
	var last struct{ Usage map[string]int64 }
	for line := range strings.Lines(body) {
		if line = strings.TrimPrefix(line, "data: "); strings.Contains(line, `"usage":{`) {
			require.NoError(t, json.Unmarshal([]byte(line), &last))
		}
	}
	u := last.Usage
	return u["total_tokens"] + u["input_tokens"] + u["cache_creation_input_tokens"] + u["cache_read_input_tokens"] + u["output_tokens"]
}

func eachAPI(t *testing.T, test func(t *testing.T, path string)) {
	t.Helper()
	t.Run("OpenAI", func(t *testing.T) { test(t, openAIPath) })
	t.Run("Anthropic", func(t *testing.T) { test(t, anthropicPath) })
}

func TestCallsAreChargedInProportion(t *testing.T) {
	eachAPI(t, func(t *testing.T, path string) {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint("stream=", stream), func(t *testing.T) {
				s := newService(t)
				for _, tokens := range []int64{50, 40_000} {
					w, d := s.post(path, chat(int(tokens/2), 30_000, stream))
					require.Equal(t, http.StatusOK, w.Code)
					assert.Equal(t, stream, w.Flushed)
					assert.Equal(t, tokens, reportedTokens(t, w.Body.String()))
					assert.Greater(t, d.Estimate, 30_000+tokens/2)
					assert.Equal(t, tokens, d.Cost)
					assert.Equal(t, tokens, s.spent(t))
					s.clock.Step(time.Duration(tokens) * tokenRefill)
				}
			})
		}
	})
}

func TestCachedPromptsAreCharged(t *testing.T) {
	w, d := newService(t).post(anthropicPath, `{"max_tokens":1,
		"system":[{"type":"text","text":"one two three","cache_control":{"type":"ephemeral"}}],
		"messages":[{"role":"user","content":[{"type":"text","text":"four five"}]}]}`)
	assert.Contains(t, w.Body.String(), `"cache_creation_input_tokens":3`)
	assert.EqualValues(t, 3+2+1, d.Cost)
}

func TestStreamWithoutUsageIsSettled(t *testing.T) {
	w, d := newService(t).post(openAIPath, `{"stream":true,"messages":[{"role":"user","content":"one two"}]}`)
	assert.Zero(t, reportedTokens(t, w.Body.String()))
	assert.EqualValues(t, 4, d.Cost)
}

// A leavingCaller hangs up once it has a word of the answer.
type leavingCaller struct {
	*httptest.ResponseRecorder
	leave context.CancelFunc
}

func (c leavingCaller) Flush() {
	if strings.Contains(c.Body.String(), "abc") {
		c.leave()
	}
}

func TestCutStreamKeepsItsEstimate(t *testing.T) {
	eachAPI(t, func(t *testing.T, path string) {
		s := newService(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		w, body := leavingCaller{httptest.NewRecorder(), cancel}, chat(25, 5000, true)
		s.ServeHTTP(w, newPost(path, body).WithContext(ctx))
		want := int64(len(body)/bytesPerToken + 5000)
		assert.Equal(t, 1, strings.Count(w.Body.String(), "abc"))
		assert.Equal(t, want, (<-s.decisions).Cost)
		assert.Equal(t, want, s.spent(t))
	})
}

func TestCheapCallsMeetTheRequestLimit(t *testing.T) {
	s := newService(t)
	for range 60 {
		w, _ := s.post(openAIPath, chat(1, 1, false))
		require.Equal(t, http.StatusOK, w.Code)
	}
	w, d := s.post(anthropicPath, chat(1, 1, false))
	assert.Equal(t, http.StatusTooManyRequests, w.Code)
	assert.Equal(t, "requests", d.Limit)
}

func TestBadRequestsCostOne(t *testing.T) {
	eachAPI(t, func(t *testing.T, path string) {
		for _, c := range []struct {
			body, message string
			status        int
		}{
			{"", "not a chat request", http.StatusBadRequest},
			{`{"messages":[{"content":7}]}`, "not a chat request", http.StatusBadRequest},
			{`{}`, "at least one message", http.StatusBadRequest},
			{chat(1, -5000, false), "max_tokens must be", http.StatusBadRequest},
			{chat(1, math.MaxInt64, false), "max_tokens must be", http.StatusBadRequest},
			{chat(maxBodyBytes, 1, false), "larger than", http.StatusRequestEntityTooLarge},
		} {
			s := newService(t)
			w, _ := s.post(path, c.body)
			assert.Equal(t, c.status, w.Code)
			assert.Contains(t, w.Body.String(), c.message)
			assert.EqualValues(t, 1, s.spent(t))
		}
	})
}
