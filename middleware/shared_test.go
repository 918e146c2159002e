package middleware_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/signature"
)

// apiKeys knows the key "key-X" as the account X.
func apiKeys(r *http.Request) (middleware.Account, error) {
	id, _ := strings.CutPrefix(r.Header.Get("X-Api-Key"), "key-")
	return middleware.Account{ID: id}, nil
}

func nth(network string, i int) string { return fmt.Sprintf("%s.%d.%d", network, i/250, i%250+1) }

func TestIPv6PrefixIsACeiling(t *testing.T) {
	g := newRig(t, perMinute(2), nil)
	assert.Equal(t, 2, g.served(3, func(i int) *http.Request { return request("GET", "/", fmt.Sprintf("2001:db8:1:1::%d", i+1)) }))
	assert.Equal(t, 48, g.served(1000, func(i int) *http.Request { return request("GET", "/", fmt.Sprintf("2001:db8:1:%x::1", i+2)) }))
	got := g.get("/", "2001:db8:1:ffff::1")
	assert.Equal(t, "prefix", got.problem(t).Axis)
	assert.Equal(t, `"minute";q=2;w=60, "prefix-minute";q=50;w=60`, got.Header().Get("RateLimit-Policy"))
	assert.Equal(t, 200, g.get("/", "2001:db8:2::1").Code)
}

func TestCloudSwarmMeetsOneCeiling(t *testing.T) {
	file := filepath.Join(t.TempDir(), "ip-ranges.json")
	require.NoError(t, os.WriteFile(file, []byte(`{"prefixes":[{"ip_prefix":"198.18.0.0/16"}]}`), 0o600))
	for name, networks := range map[string]middleware.Networks{
		"file": {Ranges: []middleware.NetworkRanges{{Owner: "cloud", File: file}}},
		"func": {Lookup: func(addr netip.Addr) string {
			if netip.MustParsePrefix("198.18.0.0/16").Contains(addr) {
				return "cloud"
			}
			return ""
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := anonymous(middleware.Limit{Name: "day", Quota: 1500, Window: 24 * time.Hour, Per: middleware.PerNetwork})
			cfg.Networks, cfg.Account = networks, apiKeys
			g := newRig(t, cfg, nil)
			cloud := 0
			for i := range 1000 {
				cloud += g.served(3, from(nth("198.18", i)))
				require.Equal(t, 3, g.served(3, from(nth("198.19", i))), "home")
				require.Equal(t, 200, g.get("/", nth("198.18", i), "X-Api-Key", fmt.Sprint("key-", i)).Code, "account")
			}
			assert.Equal(t, 1500, cloud)
			got := g.get("/", "198.18.200.1")
			assert.Equal(t, "cloud", got.Network)
			assert.Equal(t, "network", got.problem(t).Axis)
			assert.Equal(t, []string{"network-day"}, got.problem(t).ViolatedPolicies, "the caller's own limit is also named day")
		})
	}
}

func TestPublishedCloudRangesGiveTheDefaultCeiling(t *testing.T) {
	g := newRig(t, middleware.Config{
		Networks:    middleware.Networks{Ranges: []middleware.NetworkRanges{{Owner: "google-cloud"}}},
		RangeClient: rangeSource(map[string]string{"https://www.gstatic.com/ipranges/cloud.json": `{"prefixes":[{"ipv4Prefix":"198.18.0.0/16"}]}`}),
	}, nil)
	require.Eventually(t, func() bool { return g.get("/", "198.18.0.1").Network == "google-cloud" }, 5*time.Second, time.Millisecond)
	assert.Contains(t, g.get("/", "198.18.0.2").Header().Get("RateLimit-Policy"), `"network-day";q=50000;w=86400`)
}

func TestAccountsBehindOneAddressAreAllServed(t *testing.T) {
	g := newRig(t, middleware.Config{Tiers: tightTiers(), Account: apiKeys}, nil)
	require.Equal(t, 20, g.served(25, from(client)))
	assert.Equal(t, 2000, g.served(2000, func(i int) *http.Request { return request("GET", "/", client, "X-Api-Key", fmt.Sprint("key-", i%200)) }))
	assert.Equal(t, "account:199", g.last().Identity.Caller)
}

func TestWholeTierLimitAnswers503(t *testing.T) {
	g := newRig(t, anonymous(middleware.Limit{Name: "capacity", Quota: 5, Window: time.Minute, Per: middleware.PerAll}), nil)
	assert.Equal(t, 5, g.served(9, func(i int) *http.Request { return request("GET", "/", nth("198.18", i)) }))
	got := g.get("/", client)
	assert.Equal(t, 503, got.Code)
	assert.Equal(t, problem.TypeReducedCapacity, got.problem(t).Type)
	assert.Contains(t, got.Header().Get("RateLimit-Policy"), `"minute";q=240;`, "the caller's own limits stay")
}

func TestSelfMadeSignersShareADomainBudget(t *testing.T) {
	a := newAgent(t)
	cfg := a.reachable(middleware.Config{DNS: a.servesEveryName(t, 500)})
	listed := signature.SignerConfig{Key: newKey(t), Agent: "https://partner.example.com"}
	cfg.Signatures.Operators = []identity.Operator{{URL: listed.Agent, Keys: []*signature.Key{listed.Key.Public()}}}
	g := newRig(t, cfg, nil)

	asSigner := 0
	for i := range 500 {
		r := sign(t, request("GET", "/", nth("198.18", i)), origin, signature.SignerConfig{Key: a.key, Agent: a.subdomain(i)}, g.clock.Now())
		require.Eventually(t, func() bool { return g.do(r).Identity.Signature.Outcome == signature.OutcomeVerified }, 10*time.Second, time.Millisecond)
		first := g.last()
		for _, got := range []middleware.Decision{first, g.do(r).Decision} {
			require.Equal(t, middleware.OutcomeAllowed, got.Outcome, "signing is never worse than not signing")
			if got.Identity.Tier == identity.TierSigned {
				asSigner++
			}
		}
	}
	assert.Equal(t, 600, asSigner)

	r := sign(t, request("GET", "/", "198.18.0.1"), origin, listed, g.clock.Now())
	assert.Equal(t, 600, g.served(601, func(int) *http.Request { return r }))
	assert.Equal(t, identity.TierSigned, g.last().Identity.Tier)
}

func TestUnlistedSignersAtOneAddressShareABudget(t *testing.T) {
	a := newAgent(t)
	cfg := a.reachable(middleware.Config{DNS: a.servesEveryName(t, 1), Tiers: tiers{
		"T0": {Limits: []middleware.Limit{{Name: "swarm", Quota: 3, Window: time.Hour, Per: middleware.PerDomain}}},
		"T2": {Limits: minuteLimit(1)},
	}})
	g := newRig(t, cfg, nil)
	require.Equal(t, 3, g.served(3, func(int) *http.Request { return g.signed(a, "/", client) }))

	otherDomain := func(addr string) reply {
		return g.do(sign(t, request("GET", "/", addr), origin, signature.SignerConfig{Key: a.key, Agent: a.subdomain(0)}, g.clock.Now()))
	}
	assert.Equal(t, identity.TierSigned, otherDomain("203.0.113.8").Identity.Tier)
	assert.Equal(t, identity.TierAnonymous, otherDomain(client).Identity.Tier)
	got := otherDomain(client)
	assert.Equal(t, 429, got.Code)
	assert.Empty(t, got.Header().Get("Accept-Signature"), "it has signed already")
}

func TestTighteningOneLimitKeepsTheCeilings(t *testing.T) {
	g := newRig(t, middleware.Config{Tiers: tiers{"T0": {Limits: minuteLimit(100)}}}, nil)
	names := map[string][]string{}
	for _, rule := range g.m.Rules() {
		if rule.Tier == identity.TierSigned {
			names[rule.Route] = []string{}
			for _, l := range rule.Limits {
				names[rule.Route] = append(names[rule.Route], fmt.Sprint(l.Name, "=", l.Quota))
			}
		}
	}
	page := []string{"minute=600", "day=20000", "domain-minute=600", "domain-hour=2000", "domain-day=20000"}
	assert.Equal(t, map[string][]string{
		"default": {"minute=100", "domain-minute=600", "domain-hour=2000", "domain-day=20000"},
		"robots":  {}, "preflight": page, "assets": page, "acme-challenge": page,
	}, names)
}
