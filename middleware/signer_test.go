package middleware_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

func TestSigningRaisesTheBudget(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{}), nil)
	assert.Equal(t, 240, g.served(250, from(client)))
	r := g.signed(a, "/", client)
	assert.Equal(t, 600, g.served(610, func(int) *http.Request { return r }))

	g.clock.Step(time.Second)
	id := g.do(r).Identity
	assert.Equal(t, identity.TierSigned, id.Tier)
	assert.Equal(t, "signer:"+a.server.URL+signature.WellKnownPath, id.Caller)
	assert.Equal(t, a.key.Public().Thumbprint(), id.Signature.Thumbprint)
}

func TestEveryFormOfAnAgentIsOneCaller(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{}), nil)
	unquoted := request("GET", "/", client, "Signature-Agent", a.server.URL)
	require.NoError(t, signature.Sign(signature.Message{Request: unquoted, Scheme: "https"}, a.key, signature.Params{
		Label: "sig", Components: []string{"@authority", "signature-agent"}, Tag: "web-bot-auth",
		Created: g.clock.Now(), Expires: g.clock.Now().Add(time.Minute), KeyID: a.key.Public().Thumbprint(),
	}))
	dictionary := sign(t, request("GET", "/", client), origin,
		signature.SignerConfig{Key: a.key, Agent: a.server.URL + signature.WellKnownPath, Dictionary: true}, g.clock.Now())
	for _, r := range []*http.Request{g.signed(a, "/", client), dictionary, unquoted} {
		assert.Equal(t, "signer:"+a.server.URL+signature.WellKnownPath, g.do(r).Identity.Caller)
	}
	assert.EqualValues(t, 1, a.fetches.Load())
}

func TestBadSignaturesOnlyLowerTheTier(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{}), nil)
	tampered := g.signed(a, "/", client)
	tampered.Header.Set("Signature-Input", strings.Replace(tampered.Header.Get("Signature-Input"), `nonce="`, `nonce="x`, 1))
	cfg := signature.SignerConfig{Key: a.key, Agent: a.server.URL}
	otherSite := sign(t, request("GET", "/", client), "https://other.example", cfg, g.clock.Now())
	otherSite.Host = "other.example"

	for name, r := range map[string]*http.Request{
		"tampered":      tampered,
		"another site":  otherSite,
		"an hour early": sign(t, request("GET", "/", client), origin, cfg, g.clock.Now().Add(time.Hour)),
		"another key":   sign(t, request("GET", "/", client), origin, signature.SignerConfig{Key: newKey(t), Agent: a.server.URL}, g.clock.Now()),
		"garbage":       request("GET", "/", client, "Signature", "\xff(", "Signature-Input", strings.Repeat("a=(", 50_000)),
	} {
		got := g.do(r)
		assert.Equal(t, 200, got.Code, name)
		assert.Equal(t, "ip:"+client, got.Identity.Caller, name)
		require.NotNil(t, got.Identity.Signature, name)
		assert.NotEmpty(t, got.Identity.Signature.Reason, name)
	}
}

func TestHostSpellingsVerify(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{}), nil)
	for _, host := range []string{"API.example.com:443", "origin.internal"} {
		r := g.signed(a, "/", client)
		r.Host = host
		assert.Equal(t, identity.TierSigned, g.do(r).Identity.Tier, host)
	}
}

func TestWithoutOriginsNothingVerifies(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{Origins: []string{}}), nil)
	assert.Equal(t, signature.OutcomeUnverified, g.do(g.signed(a, "/", client)).Identity.Signature.Outcome)
	assert.Equal(t, 1, g.log.Count("Origins"))
	assert.Zero(t, a.fetches.Load())
}

func TestPrivateDirectoriesAreNotFetchedByDefault(t *testing.T) {
	a := newAgent(t)
	cfg := a.reachable(middleware.Config{})
	cfg.Signatures.InsecureAllowPrivate = false
	g := newRig(t, cfg, nil)
	assert.Equal(t, identity.TierAnonymous, g.do(g.signed(a, "/", client)).Identity.Tier)
	assert.Zero(t, a.fetches.Load())
}

func TestRotationKeepsTheBudgetAndOutageKeepsTheTier(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{Tiers: tiers{"T0": {Limits: []middleware.Limit{{Name: "day", Quota: 3, Window: 240 * time.Hour}}}}}), nil)
	require.Equal(t, 200, g.do(g.signed(a, "/", client)).Code)

	a.key = newKey(t)
	a.publish(a.key)
	g.clock.Step(2 * time.Minute)
	var rotated reply
	require.Eventually(t, func() bool {
		rotated = g.do(g.signed(a, "/", client))
		return rotated.Identity.Tier == identity.TierSigned
	}, 5*time.Second, 5*time.Millisecond)
	assert.Contains(t, rotated.Header().Get("RateLimit"), `"day";r=1;`)

	a.keys.Store(nil)
	g.clock.Step(20 * time.Hour)
	assert.Equal(t, identity.TierSigned, g.do(g.signed(a, "/", client)).Identity.Tier)
}

func TestFirstRequestsShareOneFetch(t *testing.T) {
	a := newAgent(t)
	g := newRig(t, a.reachable(middleware.Config{}), nil)
	r := g.signed(a, "/", client)
	var wg sync.WaitGroup
	for range 1000 {
		wg.Go(func() { g.handler.ServeHTTP(httptest.NewRecorder(), r.Clone(t.Context())) })
	}
	wg.Wait()
	assert.EqualValues(t, 1, a.fetches.Load())
	assert.Equal(t, signature.OutcomeVerified, g.do(r).Identity.Signature.Outcome)
}

func TestPinnedOperatorIsNeverFetched(t *testing.T) {
	a := newAgent(t)
	cfg := a.reachable(middleware.Config{Tiers: tiers{"partner": {Unmetered: true}}})
	cfg.Signatures.Operators = []identity.Operator{{URL: a.server.URL, Tier: "partner", Keys: []*signature.Key{a.key.Public()}}}
	g := newRig(t, cfg, nil)
	got := g.do(g.signed(a, "/", client))
	assert.EqualValues(t, "partner", got.Identity.Tier)
	assert.Equal(t, middleware.OutcomeUnmetered, got.Outcome)

	a.key = newKey(t)
	a.publish(a.key)
	assert.Equal(t, identity.TierAnonymous, g.do(g.signed(a, "/", client)).Identity.Tier)
	assert.Zero(t, a.fetches.Load())
}

func TestARuleOnTrialDoesNotFreeAReplay(t *testing.T) {
	a := newAgent(t)
	cfg := a.reachable(perMinute(1))
	cfg.Signatures.CheckReplays = true
	cfg.Guards = []middleware.Guard{{Name: "trial", Deny: true, Mode: middleware.Shadow}}
	g := newRig(t, cfg, nil)
	signed := g.signed(a, "/", client)
	assert.Equal(t, 2, g.served(10, func(int) *http.Request { return signed }), "once as the signer, and once as its address")
}

func TestReplayLowersTheTier(t *testing.T) {
	a := newAgent(t)
	cfg := a.reachable(middleware.Config{Tiers: tiers{"T0": {Limits: []middleware.Limit{{Name: "fast", Quota: 1, Window: time.Second}}}}})
	cfg.Signatures.CheckReplays = true
	g := newRig(t, cfg, nil)
	first, second := g.signed(a, "/", client), g.signed(a, "/", client)
	require.Equal(t, identity.TierSigned, g.do(first).Identity.Tier)
	require.Equal(t, 429, g.do(second).Code)
	g.clock.Step(time.Second)
	assert.Equal(t, identity.TierSigned, g.do(second).Identity.Tier, "a refusal does not spend the nonce")

	g.clock.Step(88 * time.Second) // the last second in which the signature is good
	got := g.do(first)
	assert.Equal(t, 200, got.Code)
	assert.Equal(t, identity.TierAnonymous, got.Identity.Tier)
	assert.Equal(t, signature.ReasonReplayed, got.Identity.Signature.Reason)
}

func TestEndOperatorIsOnlyALabel(t *testing.T) {
	g := newRig(t, middleware.Config{Account: apiKeys}, nil)
	for forwarded, want := range map[string]string{
		`for="acme";use=search, for=192.0.2.1`: "acme",
		`for=192.0.2.1, for=unknown, for=_x`:   "",
		`for="<script>"`:                       "",
	} {
		id := g.get("/", client, "X-Api-Key", "key-a", "Forwarded", forwarded).Identity
		assert.Equal(t, want, id.EndOperator)
		assert.Equal(t, "account:a", id.Caller)
	}
}

func TestForgeriesSpareTheSignersOfAnAddress(t *testing.T) {
	const shared = "198.18.0.1"
	partner, stranger := newAgent(t), newAgent(t)
	var cfg middleware.Config
	for _, a := range []*agent{partner, stranger} {
		cfg.Signatures.Operators = append(cfg.Signatures.Operators, identity.Operator{URL: a.server.URL, Keys: []*signature.Key{a.key.Public()}})
	}
	g := newRig(t, cfg, nil)
	reason := func(a *agent) signature.Reason { return g.do(g.signed(a, "/", shared)).Identity.Signature.Reason }
	forge := func(a *agent, n int) (checked int) {
		r := g.forged(a)
		r.Header.Set("X-Forwarded-For", shared)
		for range n {
			if g.do(r).Identity.Signature.Reason == signature.ReasonBadSignature {
				checked++
			}
		}
		return checked
	}
	require.Empty(t, reason(partner))
	require.Equal(t, identity.TierSigned, g.do(g.signed(stranger, "/", client)).Identity.Tier)

	assert.Equal(t, 200, forge(stranger, 3000))
	assert.Equal(t, signature.ReasonThrottled, reason(stranger), "it verified only elsewhere")
	assert.Equal(t, 1000, forge(partner, 1000))
	assert.Equal(t, identity.TierSigned, g.do(g.signed(partner, "/", shared)).Identity.Tier)

	assert.Equal(t, 1000, forge(partner, 1500), "the reserve is bounded")
	assert.Equal(t, signature.ReasonThrottled, reason(partner))
	g.clock.Step(10 * time.Millisecond)
	assert.Empty(t, reason(partner))

	g.clock.Step(24 * time.Hour)
	assert.Equal(t, 200, forge(partner, 300), "a signer that has left is forgotten")
}
