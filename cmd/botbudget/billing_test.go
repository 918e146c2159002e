package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/model"
	"github.com/botbudget/botbudget/internal/testenv/peers"
)

const paidPolicy = `
mode: enforce
tiers:
  pro:
    limits:
      - {name: calls, quota: 50000, resets: month}
      - {name: tokens, quota: 200000, resets: month, unit: tokens, notify_at: [80%, 100%]}
routes:
  - {name: chat, match: ["POST /v1/chat/completions", "POST /v1/messages"], llm: true}
accounts:
  keys:
    - {id: ann, tier: pro, billing_day: 17, secret: {env: ANN_KEY}}
    - {id: "=1+1", tier: pro, secret: {env: ODD_KEY}}
`

// A shop is the proxy command, with its admin address.
type shop struct {
	t          *testing.T
	url, admin string
	stop       func()
}

func paidPolicyFile(t *testing.T, more string) string {
	t.Setenv("ANN_KEY", "anns-key")
	t.Setenv("ODD_KEY", "odd-key")
	return writeFile(t, "policy.yaml", paidPolicy+more)
}

func openShop(t *testing.T, policy string, upstream http.Handler, flags ...string) *shop {
	t.Helper()
	back := httptest.NewServer(upstream)
	t.Cleanup(back.Close)
	args := []string{"proxy", "--config", policy, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--upstream", back.URL}
	ctx, cancel := context.WithCancel(t.Context())
	listening, log, exited := make(listenLog, 1), new(testenv.Log), make(chan struct{})
	go func() {
		defer close(exited)
		assert.Equal(t, exitOK, run(ctx, append(args, flags...), nil, io.Discard, io.MultiWriter(log, listening)), log.String())
	}()
	s := &shop{t: t, stop: func() { cancel(); <-exited }}
	t.Cleanup(s.stop)
	select {
	case addr := <-listening:
		s.url, s.admin = "http://"+addr, regexp.MustCompile(`admin=(\S+)`).FindStringSubmatch(log.String())[1]
	case <-exited:
		t.FailNow()
	}
	return s
}

func (s *shop) fetch(method, url, key string) (*http.Response, string) {
	req, err := http.NewRequestWithContext(s.t.Context(), method, url, strings.NewReader("{}"))
	require.NoError(s.t, err)
	req.Header.Set("Authorization", "Bearer "+key)
	res, err := http.DefaultClient.Do(req)
	require.NoError(s.t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	require.NoError(s.t, err)
	return res, string(body)
}

func (s *shop) chat(key string) *http.Response {
	res, _ := s.fetch(http.MethodPost, s.url+"/v1/chat/completions", key)
	return res
}

func (s *shop) usage(flags ...string) string {
	status, stdout, stderr := call(s.t, "", append([]string{"usage", "--admin", s.admin}, flags...)...)
	require.Equal(s.t, exitOK, status, stderr)
	return stdout
}

// billed waits, since a call is settled after its last byte.
func (s *shop) billed(tokens int) {
	s.t.Helper()
	row := regexp.MustCompile(fmt.Sprintf(`account,ann,tokens,tokens,[\d-]+-17,[\d-]+-17,%d,200000`, tokens))
	assert.EventuallyWithT(s.t, func(t *assert.CollectT) { assert.Regexp(t, row, s.usage("--csv")) }, 20*time.Second, 10*time.Millisecond)
}

func TestTheMakersClientsAreBilledThroughTheProxy(t *testing.T) {
	s := openShop(t, paidPolicyFile(t, ""), model.Server{Words: 50, Pause: 200 * time.Millisecond})
	tokens := 0
	for _, sdk := range []string{"openai", "anthropic"} {
		for mode, calls := range map[string]int{"plain": 1, "stream": 30} {
			out := peers.Node(t, "llm.mjs", s.url, "anns-key", sdk, mode, fmt.Sprint(calls))
			assert.Equal(t, strings.Repeat("110\n", calls), string(out), "%s, %s", sdk, mode)
			tokens += 110 * calls
			s.billed(tokens)
		}
	}
}

func stating(tokens string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Botbudget-Tokens", tokens) }
}

func TestAnUpstreamThatIsDownBillsNobody(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	s := openShop(t, paidPolicyFile(t, ""), nil, "--upstream", gone.URL)
	for range 3 {
		res := s.chat("anns-key")
		assert.Equal(t, http.StatusBadGateway, res.StatusCode)
	}
	assert.JSONEq(t, `{"usage": []}`, s.usage("--json"))
}

func TestAStreamThatAStopCutsIsBilled(t *testing.T) {
	grace := shutdownGrace
	t.Cleanup(func() { shutdownGrace = grace }) // after the shops have stopped
	shutdownGrace = 0
	policy := paidPolicyFile(t, "")
	s := openShop(t, policy, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Botbudget-Tokens", "77")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/v1/messages", strings.NewReader("{}"))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer anns-key")
	res, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer res.Body.Close()
	s.stop()
	openShop(t, policy, nil).billed(77)
}

func TestARestartRefillsNoMonth(t *testing.T) {
	policy := paidPolicyFile(t, "")
	for _, flags := range [][]string{nil, {"--state", filepath.Join(t.TempDir(), "state.db")}} {
		s := openShop(t, policy, stating("250000"), flags...)
		assert.Empty(t, s.chat("anns-key").Header.Get("Botbudget-Tokens"))
		s.stop()
		s = openShop(t, policy, stating("1"), flags...)
		assert.Equal(t, http.StatusTooManyRequests, s.chat("anns-key").StatusCode)
		s.billed(250_000)
		s.stop()
	}
	s := openShop(t, policy, stating("1"), "--state", "off")
	assert.Equal(t, http.StatusOK, s.chat("anns-key").StatusCode)
}

func TestWithNoPlaceForStateOnlyAQuotaStopsTheStart(t *testing.T) {
	folder := writeFile(t, "not-a-folder", "")
	t.Setenv("STATE_DIRECTORY", folder)
	status, _, stderr := call(t, "", "proxy", "--config", paidPolicyFile(t, ""), "--listen", "127.0.0.1:0", "--upstream", "http://127.0.0.1:1")
	assert.Equal(t, exitFailed, status)
	assert.Regexp(t, `calendar quota.*not-a-folder.*--state FILE`, stderr)

	plain := writeFile(t, "plain.yaml", "mode: enforce\n")
	s := openShop(t, plain, stating("1"))
	_, health := s.fetch(http.MethodGet, "http://"+s.admin+"/healthz", "")
	assert.Regexp(t, `"store":"memory","state_fault":"there is no folder`, health)

	status, _, stderr = call(t, "", "proxy", "--config", plain, "--listen", "127.0.0.1:0", "--upstream", "http://127.0.0.1:1", "--state", plain)
	assert.Equal(t, exitFailed, status)
	assert.Contains(t, stderr, "is no state file")
	kept, err := os.ReadFile(plain)
	require.NoError(t, err)
	assert.Equal(t, "mode: enforce\n", string(kept))
}

func TestUsageInEachForm(t *testing.T) {
	t.Setenv("BOTBUDGET_ADMIN_TOKEN", "0123456789abcdef")
	s := openShop(t, paidPolicyFile(t, ""), stating("40"))
	s.chat("odd-key")
	s.chat("anns-key")
	s.billed(40)
	assert.Regexp(t, `\Akind,id,limit,unit,from,until,spent,quota\naccount,'=1\+1,calls,cost,`, s.usage("--csv"))
	assert.Regexp(t, `(?m)^account +ann +calls +cost +\S+ +\S+ +1 +50000$`, s.usage())
	assert.Contains(t, s.usage("--json"), `{"kind":"account","id":"=1+1","limit":"tokens","unit":"tokens","from":`)
	assert.JSONEq(t, `{"usage":[]}`, s.usage("--previous", "--json"))

	t.Setenv("BOTBUDGET_ADMIN_TOKEN", "")
	status, _, stderr := call(t, "", "usage", "--admin", s.admin)
	assert.Equal(t, exitFailed, status)
	assert.Contains(t, stderr, "BOTBUDGET_ADMIN_TOKEN")
}

func TestWithNoTokenUsageAnswersNoPublicName(t *testing.T) {
	s := openShop(t, paidPolicyFile(t, ""), stating("40"))
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.admin+"/caller/usage", nil)
	require.NoError(t, err)
	req.Host = "rebound.example"
	res, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	require.NoError(t, res.Body.Close())
	assert.Equal(t, http.StatusNotFound, res.StatusCode)
}

func TestAnEventIsSignedAndSentAgain(t *testing.T) {
	const secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"
	type post struct {
		header map[string]string
		body   string
	}
	posts := make(chan post, 2)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p := post{map[string]string{}, string(body)}
		for name := range r.Header {
			p.header[name] = r.Header.Get(name)
		}
		if len(posts) == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		posts <- p
	}))
	defer receiver.Close()
	t.Setenv("HOOK_KEY", secret)
	s := openShop(t, paidPolicyFile(t, "notify: {url: '"+receiver.URL+"', secret: {env: HOOK_KEY}}\n"), stating("160000"))
	s.chat("anns-key")
	require.Eventually(t, func() bool { return len(posts) == 2 }, 20*time.Second, 10*time.Millisecond)

	first, second := <-posts, <-posts
	assert.Equal(t, first.header["Webhook-Id"], second.header["Webhook-Id"])
	assert.Contains(t, second.body, `"kind":"account","id":"ann","caller":"account:ann","limit":"tokens","unit":"tokens","mark":0.8,"quota":200000,"spent":160000`)
	header, err := json.Marshal(second.header)
	require.NoError(t, err)
	assert.Equal(t, "quota.crossed\n", string(peers.Node(t, "webhook-verify.mjs", secret, string(header), second.body)))
}
