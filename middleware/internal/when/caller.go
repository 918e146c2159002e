package when

import (
	"slices"

	"github.com/botbudget/botbudget/identity"
)

// MayHoldFor reports whether the condition can hold for some request of a caller,
// going by its tier and, if it has one, its name.
func (c *Condition) MayHoldFor(id *identity.Identity) bool { return c.judgeCaller(id) != No }

// judgeCaller says for which of the caller's requests the condition holds.
func (c *Condition) judgeCaller(id *identity.Identity) Verdict {
	otherTier := c.tiers != nil && !slices.Contains(c.tiers, id.Tier)
	otherCaller := c.callers != nil && id.Caller != "" && !c.namesCaller(id)
	if otherTier || otherCaller {
		return No
	}
	rest := *c
	rest.tiers, rest.callers, rest.not = nil, nil, nil
	dependsOnRequest := len(rest.describe()) > 0
	nameUnknown := c.callers != nil && id.Caller == ""
	v := Yes
	if dependsOnRequest || nameUnknown {
		v = Maybe
	}
	if c.not != nil {
		v = min(v, Yes-c.not.judgeCaller(id))
	}
	return v
}

// namesCaller knows a visitor by its address too, so that a pass neither escapes a rule
// for that address nor loses an exemption.
func (c *Condition) namesCaller(id *identity.Identity) bool {
	if c.callers.judge(id.Caller) == Yes {
		return true
	}
	return id.Issuer != "" && c.callers.judge(identity.AddressCaller(id.Addr)) == Yes
}
