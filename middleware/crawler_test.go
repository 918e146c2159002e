package middleware_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

const (
	gptBot     = "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko); compatible; GPTBot/1.2; +https://openai.com/gptbot"
	exampleBot = "ExampleBot/2.0"
)

// withCrawlers knows ExampleBot by DNS at 192.0.2.1, and GPTBot by its list.
func withCrawlers(t *testing.T) (middleware.Config, *testenv.DNS) {
	dns := testenv.NewDNS(t)
	for addr, name := range map[string]string{"192.0.2.1": "c1.search.example", "192.0.2.2": "c1.notsearch.example"} {
		dns.AddPTR(netip.MustParseAddr(addr), name)
		dns.AddHost(name, netip.MustParseAddr(addr))
	}
	dns.AddPTR(netip.MustParseAddr("192.0.2.3"), "c3.search.example")
	return middleware.Config{
		DNS:         dns.Resolver(),
		RangeClient: rangeSource(map[string]string{"https://openai.com/gptbot.json": `{"prefixes":[{"ipv4Prefix":"198.51.100.0/28"}]}`}),
		Crawlers: middleware.Crawlers{Extra: []identity.Crawler{{
			Name: "example", Tokens: []string{"examplebot"}, Kind: identity.KindSearchBot,
			Domains: []string{"search.example"}, Ranges: []netip.Prefix{netip.MustParsePrefix("172.16.0.0/24")},
		}}},
	}, dns
}

// settled asks until the check of a claim has answered, as a busy machine may
// outlast the wait for a first sight.
func (g *rig) settled(addr, userAgent string) identity.Identity {
	assert.Eventually(g.t, func() bool {
		return g.get("/robots.txt", addr, "User-Agent", userAgent).Identity.Claim.Verdict != identity.VerdictUnknown
	}, 5*time.Second, time.Millisecond)
	return g.last().Identity
}

func TestCrawlersAreVerifiedByAddress(t *testing.T) {
	cfg, _ := withCrawlers(t)
	g := newRig(t, cfg, nil)
	for _, tc := range []struct {
		addr, userAgent, caller string
		kind                    identity.Kind
		verdict                 identity.Verdict
	}{
		{"192.0.2.1", exampleBot, "crawler:example", "search-bot", "verified"},
		{"172.16.0.9", exampleBot, "crawler:example", "search-bot", "verified"},
		{"192.0.2.2", exampleBot, "ip:192.0.2.2", "search-bot", "impostor"},
		{"192.0.2.3", exampleBot, "ip:192.0.2.3", "search-bot", "impostor"},
		{"198.51.100.5", gptBot, "crawler:gptbot", "ai-crawler", "verified"},
		{"198.51.100.99", gptBot, "ip:198.51.100.99", "ai-crawler", "impostor"},
	} {
		id := g.settled(tc.addr, tc.userAgent)
		assert.Equal(t, tc.caller, id.Caller)
		assert.Equal(t, tc.kind, id.Kind, tc.addr)
		assert.Equal(t, tc.verdict, id.Claim.Verdict, tc.addr)
		assert.Equal(t, tc.verdict == "verified", id.Tier == identity.TierCrawler, tc.addr)
	}
	assert.Nil(t, g.get("/", "192.0.2.1", "User-Agent", browser).Identity.Claim)
}

func TestDisabledCrawlersCauseNoLookup(t *testing.T) {
	cfg, dns := withCrawlers(t)
	cfg.Crawlers.Disabled = true
	g := newRig(t, cfg, nil)
	assert.Equal(t, identity.VerdictUnknown, g.get("/", "192.0.2.1", "User-Agent", exampleBot).Identity.Claim.Verdict)
	assert.Equal(t, identity.VerdictUnknown, g.get("/", "198.51.100.5", "User-Agent", gptBot).Identity.Claim.Verdict)
	assert.Equal(t, identity.TierCrawler, g.get("/", "172.16.0.9", "User-Agent", exampleBot).Identity.Tier)
	assert.Zero(t, dns.Queries())
}

func TestIdentityFaults(t *testing.T) {
	requireFaults(t, middleware.Config{
		Mode: middleware.Shadow, InternalTokens: []string{"short", "0123456789abcdef\n"},
		Crawlers: middleware.Crawlers{Extra: []identity.Crawler{
			{Name: "a"},
			{Name: "b", Tokens: []string{"b"}, Domains: []string{"*.b.example"}, RangeURLs: []string{"http://b.example"}},
		}},
		Networks: middleware.Networks{Ranges: []middleware.NetworkRanges{{Owner: "azure"}, {Owner: "x", File: "crawler_test.go"}}},
	},
		`InternalTokens[0] is 5 bytes long`, `InternalTokens[1] is not fit for a header`,
		`Crawlers.Extra[0].Tokens is empty`, `Crawlers.Extra[0] is impossible to verify`,
		`Crawlers.Extra[1].Tokens[0] is "b"`, `Crawlers.Extra[1].Domains[0]`, `Crawlers.Extra[1].RangeURLs[0]`,
		`Networks.Ranges[0].URL is empty`, `Networks.Ranges[1].File is "crawler_test.go"`,
	)
}

func TestSilentDNSMakesNoImpostor(t *testing.T) {
	cfg, dns := withCrawlers(t)
	dns.SetMode(testenv.DNSSilent)
	g := newRig(t, cfg, nil)
	for range 100 {
		id := g.get("/robots.txt", "192.0.2.1", "User-Agent", exampleBot).Identity
		assert.Equal(t, identity.TierAnonymous, id.Tier)
		assert.Equal(t, identity.VerdictUnknown, id.Claim.Verdict)
	}
}
