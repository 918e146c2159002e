package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/peers"
)

// A listenLog passes on the address that a command says it listens on.
type listenLog chan string

var listening = regexp.MustCompile(`listening" addr=(\S+)`)

func (l listenLog) Write(line []byte) (int, error) {
	if m := listening.FindSubmatch(line); m != nil {
		l <- string(m[1])
	}
	return len(line), nil
}

// startProxy runs the proxy command until the test ends, before an upstream that
// answers with the tier and caller it was told. It returns the proxy's URL.
func startProxy(t *testing.T, config string, flags ...string) string {
	t.Helper()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Botbudget-Tier"), " ", r.Header.Get("Botbudget-Caller"))
	}))
	t.Cleanup(upstream.Close)
	args := []string{"proxy", "--config", writeFile(t, "botbudget.yaml", config), "--listen", "127.0.0.1:0", "--upstream", upstream.URL}
	args = append(args, flags...)
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	log, exited := make(listenLog, 1), make(chan int, 1)
	go func() { exited <- run(ctx, args, nil, io.Discard, io.MultiWriter(log, t.Output())) }()
	select {
	case addr := <-log:
		t.Cleanup(func() { assert.Equal(t, exitOK, <-exited) })
		return "http://" + addr
	case status := <-exited:
		t.Fatalf("the proxy exited with status %d", status)
		return ""
	}
}

func TestProxyEnforcesItsConfig(t *testing.T) {
	url := startProxy(t, "mode: enforce\ntiers:\n  T2:\n    limits: [{name: hour, quota: 1, window: 1h}]\n")
	for _, want := range []string{"T2 ip:127.0.0.1", "quota-exceeded"} {
		res, err := http.Get(url)
		require.NoError(t, err)
		body, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		assert.Contains(t, string(body), want)
	}
}

func TestProxyFailsOnATakenAddress(t *testing.T) {
	taken := httptest.NewServer(http.NotFoundHandler())
	defer taken.Close()
	addr := taken.Listener.Addr().String()
	status, _, stderr := call(t, "", "proxy", "--config", writeFile(t, "c.yaml", "mode: shadow\n"), "--listen", addr, "--upstream", taken.URL)
	assert.Equal(t, exitFailed, status)
	assert.Contains(t, stderr, addr)
}

func TestCloudflareSignerReachesT0ThroughProxy(t *testing.T) {
	var pair struct{ Private, Public json.RawMessage }
	require.NoError(t, json.Unmarshal(peers.Node(t, "keygen.mjs"), &pair))
	url := startProxy(t, fmt.Sprintf(`
mode: enforce
origins: [https://api.example.com]
signatures:
  operators:
    - {url: "https://agent.example", keys_file: %q}
`, writeFile(t, "agent.jwks", `{"keys":[`+string(pair.Public)+`]}`)))
	key := writeFile(t, "agent.jwk", string(pair.Private))

	const signer = "T0 signer:https://agent.example/.well-known/http-message-signatures-directory"
	for name, tc := range map[string]struct{ agent, signedFor, want, policy string }{
		"string":       {`"https://agent.example"`, "https://api.example.com", signer, `"minute";q=600;`},
		"unquoted":     {`https://agent.example`, "https://api.example.com", signer, `"minute";q=600;`},
		"another site": {`"https://agent.example"`, "https://other.example", "T2 ip:127.0.0.1", `"minute";q=240;`},
	} {
		t.Run(name, func(t *testing.T) {
			var fields map[string]string
			require.NoError(t, json.Unmarshal(peers.Node(t, "web-bot-auth.mjs", key, tc.agent, tc.signedFor), &fields))
			r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
			require.NoError(t, err)
			r.Host = "api.example.com"
			for name, value := range fields {
				r.Header.Set(name, value)
			}
			res, err := http.DefaultClient.Do(r)
			require.NoError(t, err)
			defer res.Body.Close()
			body, err := io.ReadAll(res.Body)
			require.NoError(t, err)
			assert.Equal(t, tc.want, string(body))
			assert.Contains(t, res.Header.Get("RateLimit-Policy"), tc.policy)
		})
	}
}

func TestProxyForwardsOptionsForTheWholeServer(t *testing.T) {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodOptions, startProxy(t, "mode: enforce\n"), nil)
	require.NoError(t, err)
	r.URL.Opaque = "*"
	res, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer res.Body.Close()
	assert.Equal(t, http.StatusOK, res.StatusCode)
	assert.Contains(t, res.Header, "Ratelimit-Policy")
}
