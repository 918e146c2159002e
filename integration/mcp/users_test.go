package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/internal/testenv/issuer"
	"github.com/botbudget/botbudget/internal/testenv/peers"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

// A members-only server gives each user three calls a day, and an address one.
type membersOnly struct {
	url    string
	issuer *issuer.Server
	clock  *testenv.Clock
}

const membersPolicy = `mode: enforce
tiers:
  T2: {limits: [{name: day, quota: 1, resets: day}]}
  account: {limits: [{name: day, quota: 3, resets: day}]}
accounts: {jwt: [{issuer: "%[1]s", audience: "%[2]s", jwks_url: "%[1]s/jwks"}]}
`

func okServer() *mcp.Server {
	s := mcp.NewServer(peer, nil)
	addTool(s, "ok", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return say("done", false), nil
	})
	return s
}

// serveMembers leaves it to the server to answer 401, unless more of the policy does.
func serveMembers(t *testing.T, more string) membersOnly {
	front := httptest.NewUnstartedServer(nil)
	s := membersOnly{url: "http://" + front.Listener.Addr().String() + "/mcp", clock: new(testenv.Clock)}
	s.issuer = issuer.New(s.url, s.clock.Now)
	t.Cleanup(s.issuer.Close)
	cfg, err := configfile.Load(policyFile(t, fmt.Sprintf(membersPolicy, s.issuer.URL, s.url)+more))
	require.NoError(t, err)
	cfg.Logger, cfg.Now = slog.New(slog.DiscardHandler), s.clock.Now
	m, err := middleware.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })

	server := okServer()
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	mux := http.NewServeMux()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if id, _ := identity.FromContext(r.Context()); id.Source != identity.SourceAccount {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		tools.ServeHTTP(w, r)
	})
	metadata := &oauthex.ProtectedResourceMetadata{Resource: s.url, AuthorizationServers: []string{s.issuer.URL}}
	mux.Handle("/.well-known/oauth-protected-resource/mcp", auth.ProtectedResourceMetadataHandler(metadata))
	front.Config.Handler = m.Handler(mux)
	front.Start()
	t.Cleanup(front.Close)

	for _, want := range []int{http.StatusNotFound, http.StatusTooManyRequests} {
		res, err := http.Get(front.URL + "/spend")
		require.NoError(t, err)
		require.NoError(t, res.Body.Close())
		require.Equal(t, want, res.StatusCode, "the address's own budget is spent first")
	}
	return s
}

// A crowd is users behind one address. call returns how many calls of each were served.
type crowd struct {
	join func(url string, count int)
	call func(count int) []int
}

func order(t *testing.T, members issuer.Claims) []byte {
	text, err := json.Marshal(members)
	require.NoError(t, err)
	return text
}

func tsCrowd(t *testing.T) crowd {
	node := peers.Serve(t, "mcp-users.mjs")
	return crowd{
		join: func(url string, count int) {
			ask[int](t, node+"/users/join", order(t, issuer.Claims{"url": url, "count": count}))
		},
		call: func(count int) []int {
			return ask[[]int](t, node+"/users/call", order(t, issuer.Claims{"count": count}))
		},
	}
}

func followRedirect(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
	if err != nil {
		return nil, err
	}
	res, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	back, err := res.Location()
	if err != nil {
		return nil, err
	}
	return &auth.AuthorizationResult{Code: "user-" + req.FormValue("client_id"), State: back.Query().Get("state")}, nil
}

func goCrowd(t *testing.T) crowd {
	var sessions []*mcp.ClientSession
	const callback = "http://127.0.0.1/callback"
	join := func(url string, count int) {
		for range count {
			handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
				RedirectURL: callback, AuthorizationCodeFetcher: followRedirect,
				DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
					Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{callback}},
				},
			})
			require.NoError(t, err)
			session, err := mcp.NewClient(peer, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url, OAuthHandler: handler}, nil)
			require.NoError(t, err)
			t.Cleanup(func() { _ = session.Close() })
			sessions = append(sessions, session)
		}
	}
	call := func(count int) []int {
		served := make([]int, len(sessions))
		for i, session := range sessions {
			for range count {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "ok"})
				require.NoError(t, err)
				if !result.IsError {
					served[i]++
				}
			}
		}
		return served
	}
	return crowd{join, call}
}

func TestUsersBehindOneAddress(t *testing.T) {
	for sdk, newCrowd := range map[string]func(*testing.T) crowd{"go": goCrowd, "typescript": tsCrowd} {
		for who, policy := range map[string]string{"the server": "", "a guard": "guards: [{name: members, when: {path: [/mcp]}, require: account}]"} {
			t.Run(sdk+", with 401 from "+who, func(t *testing.T) {
				s := serveMembers(t, policy)
				users := newCrowd(t)
				users.join(s.url, 25)
				assert.Equal(t, slices.Repeat([]int{2}, 25), users.call(2))

				s.clock.Step(time.Hour)
				s.issuer.Rotate()
				assert.Equal(t, slices.Repeat([]int{1}, 25), users.call(2), "each gets a new token, and has what was left of its own budget")
			})
		}
	}
}

const reportAt10 = `mode: enforce
tiers: {T2: {limits: [{name: day, quota: %d, resets: day}]}}
routes: [{name: report, when: {operation: ["tools/call:report"]}, cost: 10}]
`

func TestTasks(t *testing.T) {
	node := peers.Serve(t, "mcp-users.mjs")
	upstream, err := url.Parse(node + "/tasks")
	require.NoError(t, err)
	run := func(url string, polls int, fail bool) string {
		return ask[string](t, node+"/tasks/run", order(t, issuer.Claims{"url": url, "n": polls, "fail": fail}))
	}
	url := wrapped(t, fmt.Sprintf(reportAt10, 10), httputil.NewSingleHostReverseProxy(upstream), nil)
	assert.Equal(t, "done", run(url, 60, false), "a minute's polls, on a budget of one call")
	assert.Contains(t, run(url, 1, false), "Stop, and tell your user")

	url = wrapped(t, fmt.Sprintf(reportAt10, 1000), httputil.NewSingleHostReverseProxy(upstream), nil)
	ran := 0
	for range 30 {
		if strings.HasSuffix(run(url, 2, true), " failed") {
			ran++
		}
	}
	assert.InDelta(t, 11, ran, 2, "the last poll may be settled after the next call has begun")
}

func TestRounds(t *testing.T) {
	var calls atomic.Int64
	var failing atomic.Bool
	server := mcp.NewServer(peer, nil)
	addTool(server, "report", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if state := req.Params.RequestState; len(state) < 2 {
			return &mcp.CallToolResult{RequestState: state + "."}, nil
		}
		calls.Add(1)
		return say("done", failing.Load()), nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	var rounds atomic.Int64
	count := func(_ *http.Request, d middleware.Decision) {
		if d.Operation == "tools/call:report" && d.Outcome == middleware.OutcomeAllowed {
			rounds.Add(1)
		}
	}
	c := goClient(t, wrapped(t, fmt.Sprintf(reportAt10, 10), handler, count))
	defer c.close()
	outcomes := c.call(call{Name: "report"}, call{Name: "report"})
	assert.Equal(t, done, outcomes[0])
	assert.True(t, outcomes[1].IsError)
	assert.Eventually(t, func() bool { return rounds.Load() == 3 }, 10*time.Second, time.Millisecond)

	failing.Store(true)
	calls.Store(0)
	looping := goClient(t, wrapped(t, fmt.Sprintf(reportAt10, 1000), handler, nil))
	defer looping.close()
	looping.call(slices.Repeat([]call{{Name: "report"}}, 50)...)
	assert.InDelta(t, 11, calls.Load(), 2)
}

func TestAClientOfTheOlderTransportHearsOfARefusal(t *testing.T) {
	server := okServer()
	url := wrapped(t, "mode: enforce\ntiers: {T2: {limits: [{name: day, quota: 1, resets: day}]}}\n",
		mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil), nil)
	texts := ask[[]string](t, peers.Serve(t, "mcp-users.mjs")+"/sse/call", order(t, issuer.Claims{"url": url, "count": 2}))
	assert.Equal(t, "done", texts[0])
	assert.Contains(t, texts[1], "HTTP 429")
}
