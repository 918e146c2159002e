package middleware

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/identity"
)

// speaksOfSigners reports whether the policy says anything of signatures, signers or
// their tier.
func (c *Config) speaksOfSigners() bool {
	tiers := slices.Collect(maps.Keys(c.Tiers))
	var conditions []*Condition
	for _, r := range c.Routes {
		tiers = slices.AppendSeq(append(tiers, r.Unmetered...), maps.Keys(r.Tiers))
		conditions = append(conditions, r.When)
	}
	for _, g := range c.Guards {
		conditions = append(conditions, &g.When)
	}
	return !reflect.ValueOf(c.Signatures).IsZero() ||
		slices.Contains(tiers, identity.TierSigned) ||
		slices.ContainsFunc(conditions, namesSigners)
}

func namesSigners(c *Condition) bool {
	if c == nil {
		return false
	}
	isSigner := func(caller string) bool { return strings.HasPrefix(caller, identity.SourceSigner+":") }
	return slices.Contains(c.Tier, identity.TierSigned) || slices.ContainsFunc(c.Caller, isSigner) || namesSigners(c.Not)
}
