// Package policytext describes a policy for people, with its defaults filled in.
// The text holds no secret, and its length does not grow with the policy's.
package policytext

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware"
)

// Describe returns what cfg puts in force. Tiers, routes and guards are read from a
// middleware that serves no request, and so uses no network.
func Describe(cfg middleware.Config) (string, error) {
	cfg.Logger = slog.New(slog.DiscardHandler)
	cfg.Store = limiter.NewMemory(limiter.MemoryConfig{})
	m, err := middleware.New(cfg)
	if err != nil {
		return "", err
	}
	defer m.Close()

	effect := "requests over budget are refused"
	if cfg.Mode == middleware.Shadow {
		effect = "nothing is refused, unless its own mode below is enforce"
	}
	classes := classesOf(m.Rules())
	return fmt.Sprintf("Mode: %s (%s)\n", cfg.Mode, effect) +
		section("Identity", sources(cfg)) +
		section("Tiers", tiers(cfg, classes)) +
		section("Routes, in the order tried (among patterns, the most specific wins)", routes(cfg, classes)) +
		section("Guards, in order", guards(cfg.Mode, m.Guards())) +
		"\nCapacity: " + capacity(cfg.Capacity) +
		"\nMCP: " + printable(cmp.Or(few(cfg.MCPPaths), "off")) + "\n", nil
}

func sources(cfg middleware.Config) []entry {
	address := "the peer's; behind a proxy or CDN, set trusted_proxies"
	if len(cfg.TrustedProxies) > 0 {
		address = cmp.Or(cfg.ClientIPHeader, "X-Forwarded-For") + " from " + few(cfg.TrustedProxies)
	}
	return []entry{
		{"address: " + address},
		{"internal tokens: " + secrets(len(cfg.InternalTokens))},
		{"accounts: " + accounts(&cfg)},
		signatures(cfg),
		{"crawlers: " + crawlers(cfg.Crawlers)},
		{"passes: " + passes(cfg.VisitorSecrets)},
		{"hosting networks: " + networks(cfg.Networks)},
	}
}

func accounts(cfg *middleware.Config) string {
	var ways []string
	if cfg.Account != nil {
		ways = append(ways, "by API key")
	}
	for _, issuer := range cfg.Accounts.JWT {
		ways = append(ways, "by tokens of "+issuer.Issuer)
	}
	for _, lookup := range cfg.Accounts.Lookup {
		ways = append(ways, "by a look-up of "+strings.Join(slices.Concat(lookup.Headers, lookup.Cookies), ", "))
	}
	return cmp.Or(strings.Join(ways, "; "), "off")
}

func secrets(n int) string {
	if n == 0 {
		return "off"
	}
	return fmt.Sprintf("on (secrets: %d)", n)
}

func passes(given []string) string {
	if slices.Equal(given, []string{middleware.AutoSecret}) {
		return "on (the secret is kept in the store)"
	}
	return secrets(len(given))
}

func signatures(cfg middleware.Config) entry {
	if len(cfg.Origins) == 0 {
		return entry{"signatures: off, until origins is set"}
	}
	s := cfg.Signatures
	var operators []string
	for _, o := range s.Operators {
		operators = append(operators, fmt.Sprintf("%s as %s", o.URL, cmp.Or(o.Tier, "T0")))
	}
	e := entry{"signatures: for " + few(cfg.Origins)}
	e.addIf(len(operators) > 0, "also listed: "+few(operators))
	e.addIf(s.PinnedOnly, "only pinned keys verify")
	e.addIf(s.CheckReplays, "a nonce counts once")
	e.addIf(s.InsecureAllowPrivate, "INSECURE: directories are fetched from private addresses")
	e.addIf(s.InsecureTestKeys, "INSECURE: published test keys are accepted")
	return e
}

func crawlers(c middleware.Crawlers) string {
	text := "verified by reverse DNS and published ranges"
	if c.Disabled {
		text = "verified by fixed ranges only"
	}
	var names []string
	for _, extra := range c.Extra {
		names = append(names, extra.Name)
	}
	if len(names) > 0 {
		text += "; also " + few(names)
	}
	return text
}

// networks leaves out the lists' URLs, which may hold a token.
func networks(n middleware.Networks) string {
	var from []string
	if n.Lookup != nil {
		from = append(from, "a database")
	}
	for _, r := range n.Ranges {
		from = append(from, "the ranges of "+r.Owner)
	}
	return cmp.Or(few(from), "no source, so limits per network apply to nobody")
}

func capacity(c middleware.Capacity) string {
	if c.InFlight == 0 {
		return "no bound"
	}
	slots, wait := number(int64(c.InFlight))+" requests at once", duration(*cmp.Or(c.Wait, new(time.Second)))
	if c.InFlight == middleware.AutoInFlight {
		slots = "as many requests at once as raise throughput"
		if c.Wait == nil {
			wait = "5s, or 1s behind a swarm"
		}
	}
	text := slots + "; others wait up to " + wait
	return strings.TrimSuffix(text+"; mode "+string(c.Mode), "; mode ")
}
