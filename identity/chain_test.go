package identity

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func always(subject string) Resolver {
	return ResolverFunc(func(context.Context, Request) (Identity, error) {
		return Identity{Tier: TierAccount, Subject: subject}, nil
	})
}

func TestChainAlwaysEndsInATier(t *testing.T) {
	for addr, want := range map[netip.Addr]string{
		netip.MustParseAddr("192.0.2.1"):         "ip:192.0.2.1",
		netip.MustParseAddr("::ffff:192.0.2.1"):  "ip:192.0.2.1",
		netip.MustParseAddr("2001:db8:1:1:a::3"): "ip:2001:db8:1:1::/64",
		{}:                                       "ip:unknown",
	} {
		id := Chain{{Name: "broken", Resolver: always("")}}.Resolve(t.Context(), Request{Addr: addr})
		assert.Equal(t, TierAnonymous, id.Tier)
		assert.Equal(t, want, id.Caller)
		assert.ErrorIs(t, id.Err, errNoSubject)
	}
}

func TestDemoteAsksOnlyLaterResolvers(t *testing.T) {
	chain := Chain{{Name: "a", Resolver: always("1")}, {Name: "b", Resolver: always("2")}}
	id := chain.Resolve(t.Context(), Request{})
	for _, want := range []string{"b:2", "ip:unknown", "ip:unknown"} {
		id = chain.Demote(t.Context(), Request{}, id)
		assert.Equal(t, want, id.Caller)
	}
}

func TestCallersArePrintableBoundedAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 5000)
	seen := map[string]bool{}
	for _, subject := range []string{"a b", `"a b"`, "a\r\nb", "josé", "\xff", long + "1", long + "2", printable(long + "1")} {
		caller := Chain{{Name: "own", Resolver: always(subject)}}.Resolve(t.Context(), Request{}).Caller
		assert.Regexp(t, `^own:[ -~]{1,256}$`, caller)
		assert.False(t, seen[caller], caller)
		seen[caller] = true
	}
}

func TestRegistrableDomain(t *testing.T) {
	for host, want := range map[string]string{
		"example.com":            "example.com",
		"a.b.example.co.uk:8443": "example.co.uk",
		"a.example.com.":         "example.com",
		"me.workers.dev":         "workers.dev",
		"x.s3.amazonaws.com":     "amazonaws.com",
		"a.swarm.example":        "swarm.example",
		"localhost":              "localhost",
		"192.0.2.1":              "192.0.2.1",
		"[2001:db8:1:1::9]:443":  "2001:db8:1:1::/64",
	} {
		assert.Equal(t, want, registrableDomain("https://"+host+"/keys"), host)
	}
}
