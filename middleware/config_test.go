package middleware_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// requireFaults checks that New reports these faults and no others.
func requireFaults(t *testing.T, cfg middleware.Config, want ...string) {
	t.Helper()
	_, err := middleware.New(cfg)
	require.Error(t, err)
	for _, fault := range want {
		assert.Contains(t, err.Error(), "botbudget: "+fault)
	}
	assert.Len(t, strings.Split(err.Error(), "\n"), len(want), err.Error())
}

func TestNewReportsEveryFault(t *testing.T) {
	minute := middleware.Limit{Name: "minute", Quota: 1, Window: time.Minute}
	requireFaults(t, middleware.Config{
		Origins:        []string{"api.example.com"},
		TrustedProxies: []string{"10.0.0.0/33"},
		ClientIPHeader: "X-Real-IP, X-Forwarded-For",
		SignupURL:      "/signup",
		StoreFallback:  "open",
		Signatures:     middleware.Signatures{Operators: []identity.Operator{{URL: "http://a.example", Tier: "gold"}, {URL: "https://a.example/?t=1"}}},
		Resolvers:      []middleware.Resolver{{Name: "ip", Before: "last"}},
		Tiers: tiers{
			"T0":       {Limits: []middleware.Limit{}},
			"T1":       {Limits: []middleware.Limit{minute, minute}},
			"T2":       {Limits: []middleware.Limit{{Name: "a b", Window: 60, Per: "all", Unit: "bytes", Block: time.Hour}}},
			"t2":       {Limits: []middleware.Limit{minute}},
			"partner":  {},
			"internal": {},
		},
	},
		`Mode is empty: use "shadow"`,
		`Origins[0] is "api.example.com": use a scheme`,
		`TrustedProxies[0] is "10.0.0.0/33": use an address`,
		`ClientIPHeader is "X-Real-IP, X-Forwarded-For": name one header`,
		`SignupURL is "/signup"`,
		`StoreFallback is "open"`,
		`Signatures.Operators[0].URL is "http://a.example"`,
		`Signatures.Operators[0].Tier is "gold"`,
		`Signatures.Operators[1].URL is "https://a.example/?t=1": remove the query`,
		`Resolvers[0].Name is "ip"`,
		`Resolvers[0].Before is "last"`,
		`Resolvers[0].Resolver is nil`,
		`Tiers[T0].Limits is an empty list`,
		`Tiers[T1].Limits[1].Name is "minute"`,
		`Tiers[T2].Limits[0].Name is "a b"`,
		`Tiers[T2].Limits[0].Quota is 0`,
		`Tiers[T2].Limits[0].Window is 60ns`,
		`Tiers[T2].Limits[0].Unit is "bytes"`,
		`Tiers[T2].Limits[0].Block is 1h0m0s`,
		`Tiers[t2] is "t2": write "T2"`,
		`Tiers[partner] is a new tier without limits`,
		`Tiers[internal] is set`,
	)
}

func TestNewKeepsItsOwnCopy(t *testing.T) {
	cfg := perMinute(1)
	g := newRig(t, cfg, nil)
	cfg.Tiers["T2"].Limits[0].Quota = 100
	assert.Equal(t, 1, g.served(3, from(client)))
}
