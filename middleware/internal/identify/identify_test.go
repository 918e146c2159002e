package identify_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/directory"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/capacity"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/pass"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

const tokenField, token = "Botbudget-Internal-Token", "0123456789abcdef"

var now = time.Unix(1_800_000_000, 0)

func build(t *testing.T, spec identify.Spec) (*identify.Identifier, error) {
	t.Helper()
	lookups := identify.NewLookups(directory.CacheConfig{Logger: slog.New(slog.DiscardHandler)}, nil)
	t.Cleanup(func() { require.NoError(t, lookups.Close()) })
	spec.PinnedOnly, spec.NoCrawlerLookups = true, true
	spec.Tiers = []identity.Tier{"T0", "T1", "T2", "account", "internal", "visitor"}
	var faults fault.List
	callers := identify.New(&faults, spec, lookups)
	return callers, faults.Err()
}

func TestEveryRequestEndsInAnIdentity(t *testing.T) {
	callers, err := build(t, identify.Spec{TrustedProxies: []string{"10.0.0.0/8"}, InternalTokens: []string{token}})
	require.NoError(t, err)
	for name, c := range map[string]struct {
		peer, token, addr, endOperator string
		tier                           identity.Tier
		failed                         bool
	}{
		"trusted proxy":  {peer: "10.0.0.1:1", addr: "203.0.113.7", tier: identity.TierAnonymous},
		"untrusted peer": {peer: "192.0.2.1:1", addr: "192.0.2.1", tier: identity.TierAnonymous},
		"token":          {peer: "10.0.0.1:1", token: token, addr: "203.0.113.7", tier: identity.TierInternal, endOperator: "acme"},
		"wrong token":    {peer: "10.0.0.1:1", token: "wrong", addr: "203.0.113.7", tier: identity.TierAnonymous, failed: true},
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = c.peer
		r.Header = http.Header{"X-Forwarded-For": {"203.0.113.7"}, "Forwarded": {"for=192.0.2.9, for=acme"}, "User-Agent": {"curl/8.5.0"}}
		if c.token != "" {
			r.Header.Set(tokenField, c.token)
		}
		id := callers.Identify(&request.Request{HTTP: r, Now: now, Sender: callers.Sender(r, now)}, nil)
		require.Equal(t, c.tier, id.Tier, name)
		require.Equal(t, c.addr, id.Addr.String(), name)
		require.Equal(t, identity.KindTool, id.Kind, name)
		require.Equal(t, c.endOperator, id.EndOperator, name)
		require.Equal(t, c.failed, id.Err != nil, name)
	}
}

func TestFaultsNameTheFieldAndHideTheToken(t *testing.T) {
	for field, spec := range map[string]identify.Spec{
		"InternalTokens[0]": {InternalTokens: []string{"secret"}},
		"InternalTokens[1]": {InternalTokens: []string{token, "secret" + token + "\n"}},
		"TrustedProxies[0]": {TrustedProxies: []string{"10.0.0.0/99"}},
		"ClientIPHeader":    {ClientIPHeader: "A, B"},
		"Origins[0]":        {Origins: []string{"https://example.com/path"}},
		"Resolvers[0].Name": {Resolvers: []identify.Placed{{Link: identity.Link{Name: identity.SourceSigner}}}},
	} {
		_, err := build(t, spec)
		require.ErrorContains(t, err, field)
		require.NotContains(t, err.Error(), "secret")
	}
}

// Replicas of two releases share a store, so the names of groups must not change.
func TestWhatFollowsFromAProof(t *testing.T) {
	callers, err := build(t, identify.Spec{NetworkLookup: func(netip.Addr) string { return "cloud" }})
	require.NoError(t, err)
	v4, v6 := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8:1:2::1")
	for name, c := range map[string]struct {
		id     identity.Identity
		groups *limits.Groups
		want   identify.Caller
	}{
		"an IPv6 address": {
			identity.Identity{Tier: "T2", Source: "ip", Addr: v6},
			&limits.Groups{Prefix: "*prefix:2001:db8:1::/48", Network: "*network:cloud"},
			identify.Caller{TierIndex: 2, Network: "cloud", Class: capacity.Program, Party: "me", Holder: "me", Anonymous: true},
		},
		"a pass": {
			identity.Identity{Tier: "visitor", Source: "visitor", Addr: v4, Issuer: "site.home"},
			&limits.Groups{Prefix: "*prefix:site.", Network: "*network:cloud", Issuer: "*issuer:site.home"},
			identify.Caller{
				TierIndex: 5, Network: "cloud", Class: capacity.Visitor, Party: "site.", Holder: "site.home",
				Anonymous: true, HasPass: true, Minted: true, FallsBack: true,
			},
		},
		"a listed signer": {
			identity.Identity{Tier: "T0", Source: "signer", Addr: v6}, nil,
			identify.Caller{Class: capacity.Listed, Party: "me", Holder: "me"},
		},
		"an unlisted signer": {
			identity.Identity{Tier: "T0", Source: "signer", Addr: v4, Domain: "example.com"},
			&limits.Groups{Domain: "*domain:example.com", SignersAt: "*signers-at:ip:192.0.2.1"},
			identify.Caller{Class: capacity.Signer, Party: "example.com", Holder: "me", Minted: true},
		},
		"an account": {
			identity.Identity{Tier: "account", Source: "account", Addr: v6}, nil,
			identify.Caller{
				Payer:     limits.Payer{Vouched: true},
				TierIndex: 3, Class: capacity.Account, Party: "me", Holder: "me", HasAccount: true, Credentialed: true,
			},
		},
	} {
		c.id.Caller = "me"
		c.want.Payer = limits.Payer{Identity: c.id, Groups: c.groups, Vouched: c.want.Vouched}
		require.Equal(t, c.want, callers.CallerOf(t.Context(), c.id, now), name)
	}
}

func TestACallerInNoKnownTierIsAnonymous(t *testing.T) {
	callers, err := build(t, identify.Spec{})
	require.NoError(t, err)
	caller := callers.CallerOf(t.Context(), identity.Identity{Tier: "gold", Source: "account"}, now)
	require.Equal(t, identity.TierAnonymous, caller.Tier)
	require.ErrorContains(t, caller.Err, `no tier "gold"`)
}

func TestAPassIsTheLastProofAndCanBeDropped(t *testing.T) {
	callers, err := build(t, identify.Spec{})
	require.NoError(t, err)
	office := pass.NewOffice(new(fault.List), nil, []string{token + token}, nil)
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Cookie", "botbudget_pass="+office.Issue(netip.MustParseAddr("198.51.100.1"), now.Add(-time.Minute)))
	req := &request.Request{HTTP: r, Now: now, Sender: callers.Sender(r, now), Visit: office.Visit(r, now)}

	visitor := callers.Identify(req, nil)
	require.Equal(t, identity.TierVisitor, visitor.Tier)
	without := callers.WithoutProof(req, &visitor)
	require.Equal(t, "ip:192.0.2.1", without.Caller)
	require.Nil(t, without.Groups)
}
