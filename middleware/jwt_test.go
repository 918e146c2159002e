package middleware_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv/issuer"
	"github.com/botbudget/botbudget/middleware"
)

const audience = "https://api.example.com/mcp"

// trusting returns a rig that takes the tokens of n issuers, which are on its clock.
func trusting(t *testing.T, cfg middleware.Config, n int) (g *rig, issuers []*issuer.Server) {
	for range n {
		s := issuer.New(audience, func() time.Time { return g.clock.Now() })
		t.Cleanup(s.Close)
		issuers = append(issuers, s)
		cfg.Accounts.JWT = append(cfg.Accounts.JWT, middleware.JWTIssuer{
			Issuer: s.URL, Audience: audience, JWKSURL: s.URL + "/jwks", TierClaim: "https://example.com/plan", OrgClaim: "org.id",
		})
	}
	g = newRig(t, cfg, nil)
	return g, issuers
}

func (g *rig) bearing(token string) reply {
	return g.get("/", client, "Authorization", "Bearer "+token)
}

func TestATokenMakesAnAccount(t *testing.T) {
	g, issuers := trusting(t, middleware.Config{Tiers: tiers{"pro": {Limits: daily(2)}}}, 2)
	pro := issuer.Claims{"https://example.com/plan": "pro", "org": issuer.Claims{"id": 7}, "aud": []string{"other", audience}}
	for _, s := range issuers {
		assert.Equal(t, 2, g.served(3, func(int) *http.Request {
			return request("GET", "/", client, "Authorization", "bearer "+s.Token("ann", nil, pro))
		}), "each issuer's ann has a budget, under whichever token")
		id := g.last().Identity
		assert.Equal(t, [2]string{"account:ann@" + s.URL, "7"}, [2]string{id.Caller, id.Org})

		found, err := g.m.Caller(id.Caller)
		require.NoError(t, err)
		assert.EqualValues(t, "pro", found.Tier)
	}
	for _, plan := range []string{"gold", "internal"} {
		token := issuers[0].Token("bob", issuer.Claims{"kid": nil}, issuer.Claims{"https://example.com/plan": plan})
		assert.Equal(t, identity.TierAccount, g.bearing(token).Identity.Tier, plan)
	}
}

func TestABadTokenMakesNobodyAnAccount(t *testing.T) {
	g, issuers := trusting(t, middleware.Config{}, 2)
	s, now := issuers[0], g.clock.Now()
	good := s.Token("ann", nil, nil)
	unsigned := s.Token("ann", issuer.Claims{"alg": "none"}, nil)
	for name, token := range map[string]string{
		"forged":              good[:strings.LastIndex(good, ".")+1] + strings.Repeat("A", 86),
		"unsigned":            unsigned[:strings.LastIndex(unsigned, ".")+1],
		"with a shared key":   s.Token("ann", issuer.Claims{"alg": "HS256"}, nil),
		"expired":             s.Token("ann", nil, issuer.Claims{"exp": now.Unix()}),
		"endless":             s.Token("ann", nil, issuer.Claims{"exp": nil}),
		"early":               s.Token("ann", nil, issuer.Claims{"nbf": now.Add(time.Hour).Unix()}),
		"for another service": s.Token("ann", nil, issuer.Claims{"aud": "other"}),
		"for any service":     s.Token("ann", nil, issuer.Claims{"aud": nil}),
		"of nobody":           s.Token("", nil, nil),
		"of a stranger":       s.Token("ann", nil, issuer.Claims{"iss": "https://other.example"}),
		"of the other issuer": issuers[1].Token("ann", issuer.Claims{"jku": issuers[1].URL + "/jwks"}, issuer.Claims{"iss": s.URL}),
		"too long":            s.Token("ann", nil, issuer.Claims{"more": strings.Repeat("x", 20_000)}),
		"no token":            "a.b.c",
	} {
		got := g.bearing(token)
		assert.Equal(t, identity.TierAnonymous, got.Identity.Tier, name)
		assert.NoError(t, got.Identity.Err, name)
	}
	require.Equal(t, identity.TierAccount, g.bearing(good).Identity.Tier)
	g.clock.Step(time.Hour)
	assert.Equal(t, identity.TierAnonymous, g.bearing(good).Identity.Tier, "it is remembered only until it expires")
}

func TestKeysAreFollowedThroughARotationAndAnOutage(t *testing.T) {
	g, issuers := trusting(t, middleware.Config{}, 1)
	s := issuers[0]
	old := s.Token("ann", nil, nil)
	require.Equal(t, identity.TierAccount, g.bearing(old).Identity.Tier)
	s.Rotate()
	assert.Equal(t, identity.TierAccount, g.bearing(s.Token("bob", nil, nil)).Identity.Tier)
	assert.Equal(t, identity.TierAccount, g.bearing(old).Identity.Tier)

	for i := range 150 {
		g.bearing(s.Token("eve", issuer.Claims{"kid": fmt.Sprint(i)}, nil))
		g.clock.Step(100 * time.Millisecond)
	}
	assert.EqualValues(t, 2+2, s.Fetches.Load(), "invented keys cause a fetch in 5 s")
	g.bearing(s.Token("eve", issuer.Claims{"kid": "one more"}, nil))
	s.Rotate()
	next := s.Token("dan", nil, nil)
	require.Error(t, g.bearing(next).Identity.Err, "a token that cannot be checked yet is not taken for a bad one")
	g.clock.Step(5 * time.Second)
	assert.Equal(t, identity.TierAccount, g.bearing(next).Identity.Tier)

	s.Down.Store(true)
	require.NoError(t, g.m.Reload(g.cfg))
	for range 20 {
		g.clock.Step(time.Hour)
		assert.Equal(t, identity.TierAccount, g.bearing(s.Token("cat", nil, nil)).Identity.Tier)
	}
}

func TestAnExpiredTokenIsToldSoInPlaceOfARefusal(t *testing.T) {
	g, issuers := trusting(t, mcpPolicy(1), 1)
	expired := issuers[0].Token("ann", nil, issuer.Claims{"exp": 1})
	call := func(token string) reply {
		return g.do(mcpPost("/mcp", callOf("search", `"arguments":{}`), "Authorization", "Bearer "+token))
	}
	require.Equal(t, middleware.OutcomeAllowed, call(expired).Outcome, "the server is left to refuse it")
	got := call(expired)
	assert.Equal(t, http.StatusUnauthorized, got.Code)
	assert.Equal(t, `Bearer error="invalid_token"`, got.Header().Get("WWW-Authenticate"))
	assert.Equal(t, middleware.ReasonQuota, call("a-key-of-the-servers-own").Reason)

	issuers[0].Down.Store(true)
	assert.Equal(t, middleware.ReasonLookupFailed, call(issuers[0].Token("ann", nil, nil)).Reason, "a good token is not called bad")
}

func TestAGuardRequiresAnAccount(t *testing.T) {
	cfg := withCustomer(mcpPolicy(1))
	cfg.Guards = []middleware.Guard{{Name: "members", Require: middleware.RequireAccount}}
	g := newRig(t, cfg, nil)
	for _, r := range []*http.Request{
		request("GET", "/", client), request("GET", "/a.png", client), navigation("/", client, ""),
		mcpPost("/mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize"}`), mcpPost("/mcp", callOf("search", `"arguments":{}`)),
		request("GET", "/.well-known/oauth-protected-resource/../../secret", client),
	} {
		got := g.do(r)
		assert.Equal(t, http.StatusUnauthorized, got.Code, r.URL)
		assert.Equal(t, `Bearer realm="members"`, got.Header().Get("WWW-Authenticate"))
	}
	assert.Contains(t, g.do(request("GET", "/", client)).problem(t).NextStep, "with your user's API key or token", "it has none to refresh")
	assert.Equal(t, "16", g.do(request("POST", "/a.B/C", client, "Content-Type", "application/grpc")).Header().Get("Grpc-Status"))
	assert.Equal(t, 5, g.served(5, getting("/", "X-Key", "ann")))
	assert.Equal(t, 5, g.served(5, getting("/.well-known/oauth-protected-resource/mcp")))
	preflight := request("OPTIONS", "/mcp", client, "Origin", "https://app.example", "Access-Control-Request-Method", "POST")
	assert.Equal(t, middleware.OutcomeAllowed, g.do(preflight).Outcome)
}
