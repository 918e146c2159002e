package middleware

import (
	"fmt"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/limits"
)

// This file has what a Usage says of the rules that a caller is under.

func (r *rule) mode() Mode {
	if r.trial {
		return Shadow
	}
	return Enforce
}

func (g *guard) mayApplyTo(caller *identify.Caller) bool {
	return caller.Tier != identity.TierInternal && (isOrg(&caller.Identity) || g.when.MayHoldFor(&caller.Identity))
}

// blockMode is Enforce if an operator's block refuses the caller on any route.
func (p *policy) blockMode(caller *identify.Caller) Mode {
	for _, cl := range p.classes {
		if !cl.Exempt && !cl.rules[caller.TierIndex].policyOnTrial {
			return Enforce
		}
	}
	return Shadow
}

// denials describes the guards and routes that may deny the caller.
func (p *policy) denials(caller *identify.Caller) (words []string) {
	for _, g := range p.guards {
		if g.action == actionDeny && g.mayApplyTo(caller) {
			words = append(words, "guard "+g.name+", which denies")
		}
		if g.action != actionRequire || !g.mayApplyTo(caller) {
			continue
		}
		switch g.requires.lackOf(caller) {
		case ReasonSignIn:
			words = append(words, "guard "+g.name+", which requires an account")
		case ReasonPassRequired:
			words = append(words, "guard "+g.name+", which requires a pass")
		}
	}
	for _, cl := range p.classes {
		if len(cl.Deny) > 0 && caller.Tier != identity.TierInternal {
			words = append(words, "route "+cl.name+", which denies some kinds of caller")
		}
	}
	return words
}

func describeKeyed(l *limits.Compiled) string {
	owner := "the tier"
	if l.Guard != "" {
		owner = "guard " + l.Guard
	} else if l.Route != "" {
		owner = "route " + l.Route
	}
	by := slices.Clone(l.By)
	if l.ByFunc != nil {
		by = append(by, "func")
	}
	return fmt.Sprintf("limit %s of %s, by %s", l.Name, owner, strings.Join(by, " and "))
}
