package configfile

import (
	"bytes"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

func TestSecretsComeFromOutside(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(file, []byte("\ufefffrom-a-file-0123456789\r\n"), 0o600))
	t.Setenv("TOKEN", "from-the-environment")
	t.Setenv("ACME_KEY", "acme-secret")
	cfg, faults := load(t, `
mode: shadow
internal_tokens: [{env: TOKEN}, {file: '`+file+`'}]
accounts:
  keys: [{id: acme, tier: partner, secret: {env: ACME_KEY}}]
tiers: {partner: {unmetered: true}}`)
	require.Empty(t, faults)
	assert.Equal(t, []string{"from-the-environment", "from-a-file-0123456789"}, cfg.InternalTokens)
	acme := middleware.Account{ID: "acme", Tier: "partner"}
	for sent, want := range map[string]middleware.Account{"bearer acme-secret": acme, "acme-secret": acme, "Bearer guess": {}, "": {}} {
		got, err := cfg.Account(&http.Request{Header: http.Header{"Authorization": {sent}}})
		require.NoError(t, err)
		assert.Equal(t, want, got, sent)
	}
}

func TestFaultsNeverShowASecret(t *testing.T) {
	t.Setenv("SHORT", "hunter2")
	src := `mode: shadow
internal_tokens:
  - hunter2-hunter2-hunter2
  - {env: SHORT}
  - {env: NOT_SET_ANYWHERE}
accounts:
  keys:
    - {id: a, tier: gold, secret: {env: SHORT}}
    - {id: b, secret: {env: SHORT}}
    - {id: c}
`
	assertFaults(t, src,
		"3: internal_tokens[0] is not a reference to a secret",
		"4: internal_tokens[1] is 7 bytes long",
		`5: internal_tokens[2].env is `,
		`8: accounts.keys[0].tier is "gold"`,
		"9: accounts.keys[1].secret is the same as an earlier key's",
		"10: accounts.keys[2].secret is missing",
	)
	_, faults := load(t, src)
	assert.NotContains(t, strings.Join(faults, ""), "hunter2")
}

func TestRoutesCrawlersAndNetworks(t *testing.T) {
	cfg, faults := load(t, `
mode: shadow
signatures: {check_replays: true}
crawlers:
  disabled: true
  extra:
    - {name: ours, tokens: [OurBot], kind: tool, domains: [bot.example], range_urls: ["https://bot.example/ips"], ranges: [192.0.2.7]}
networks: {ranges: [{owner: aws}, {owner: other, url: "https://other.example/ips"}]}
tiers: {T2: {mode: enforce}}
disable_built_in_routes: [assets]
routes:
  - {name: health, match: [/healthz], exempt: true}
  - name: scan
    match: ["POST /v1/scan"]
    cost: 10
    mode: shadow
    deny: [seo-bot]
    unmetered: [T1]
    limits: [{name: hour, quota: 100, window: 1h}]
    tiers: {T0: {limits: [{name: hour, quota: 500, window: 1h}]}}`)
	require.Empty(t, faults)
	assert.Equal(t, middleware.Config{
		Mode: middleware.Shadow, Signatures: middleware.Signatures{CheckReplays: true},
		Crawlers: middleware.Crawlers{Disabled: true, Extra: []identity.Crawler{{
			Name: "ours", Tokens: []string{"OurBot"}, Kind: "tool", Domains: []string{"bot.example"},
			RangeURLs: []string{"https://bot.example/ips"}, Ranges: []netip.Prefix{netip.MustParsePrefix("192.0.2.7/32")},
		}}},
		Networks:             middleware.Networks{Ranges: []middleware.NetworkRanges{{Owner: "aws"}, {Owner: "other", URL: "https://other.example/ips"}}},
		Tiers:                map[identity.Tier]middleware.Tier{"T2": {Mode: middleware.Enforce}},
		DisableBuiltInRoutes: []string{"assets"},
		Routes: []middleware.Route{
			{Name: "health", Match: []string{"/healthz"}, Exempt: true},
			{
				Name: "scan", Match: []string{"POST /v1/scan"}, Cost: 10, Mode: middleware.Shadow,
				Deny: []identity.Kind{"seo-bot"}, Unmetered: []identity.Tier{"T1"},
				Limits: []middleware.Limit{{Name: "hour", Quota: 100, Window: time.Hour}},
				Tiers:  map[identity.Tier]middleware.RouteTier{"T0": {Limits: []middleware.Limit{{Name: "hour", Quota: 500, Window: time.Hour}}}},
			},
		},
	}, cfg)

	assertFaults(t, "mode: shadow\nnetworks: {mmdb_file: p.yaml}\nroutes:\n  - {name: a, match: [/a, /a], cost: 0}\n",
		"2: networks.mmdb_file is ", `4: routes[0].`, `4: routes[0].`)
}

func TestASNDatabase(t *testing.T) {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "GeoLite2-ASN", IncludeReservedNetworks: true})
	require.NoError(t, err)
	_, network, err := net.ParseCIDR("198.18.0.0/16")
	require.NoError(t, err)
	require.NoError(t, tree.Insert(network, mmdbtype.Map{"autonomous_system_number": mmdbtype.Uint32(64500)}))
	var db bytes.Buffer
	_, err = tree.WriteTo(&db)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "asn.mmdb")
	require.NoError(t, os.WriteFile(file, db.Bytes(), 0o600))

	cfg, faults := load(t, "mode: shadow\nnetworks: {mmdb_file: '"+file+"', hosting_asns: {AS64500: cloud}}\n")
	require.Empty(t, faults)
	assert.Equal(t, "cloud", cfg.Networks.Lookup(netip.MustParseAddr("198.18.0.1")))
}

func TestRetryAndCacheKeys(t *testing.T) {
	cfg, faults := load(t, `
mode: shadow
tiers:
  T0: {retry_ratio: 8%}
  T1: {retry_ratio: 0}
  T2: {retry_ratio: 0.02, cache: {ignore_no_cache: true, drop_query_params: [utm_*], max_stale: 5m, hit_cost: 0}}
routes:
  - name: pages
    match: ["GET /"]
    hit_cost: 1
    ignore_retries: true
    cache: {s_maxage: 1m}
    tiers: {T2: {cache: {stale_while_revalidate: 1h}}}`)
	require.Empty(t, faults)
	assert.Equal(t, map[identity.Tier]middleware.Tier{
		"T0": {RetryRatio: new(0.08)}, "T1": {RetryRatio: new(0.0)},
		"T2": {RetryRatio: new(0.02), Cache: middleware.CachePolicy{
			IgnoreNoCache: true, DropQueryParams: []string{"utm_*"}, MaxStale: 5 * time.Minute, HitCost: new(int64(0)),
		}},
	}, cfg.Tiers)
	assert.Equal(t, []middleware.Route{{
		Name: "pages", Match: []string{"GET /"}, HitCost: new(int64(1)), IgnoreRetries: true,
		Cache: middleware.CacheDefaults{SMaxAge: time.Minute},
		Tiers: map[identity.Tier]middleware.RouteTier{"T2": {Cache: middleware.CacheDefaults{StaleWhileRevalidate: time.Hour}}},
	}}, cfg.Routes)

	assertFaults(t, "mode: shadow\ntiers:\n  T2: {retry_ratio: 8}\n", "3: tiers.T2.retry_ratio is 8: use a fraction")
}
