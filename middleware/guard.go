package middleware

import (
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/mcp"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/when"
)

// This file holds all that depends on what a guard does: how that is written, and its effect.

// An action is what a guard does to the requests that it applies to.
type action uint8

const (
	actionLimit action = iota
	actionExempt
	actionDeny
	actionRequire
)

// actionsOf returns those that g asks for. A valid guard has one.
func actionsOf(g *Guard) []action {
	var actions []action
	if len(g.Limits) > 0 {
		actions = append(actions, actionLimit)
	}
	if g.Exempt {
		actions = append(actions, actionExempt)
	}
	if g.Deny {
		actions = append(actions, actionDeny)
	}
	if g.Require != "" {
		actions = append(actions, actionRequire)
	}
	return actions
}

// actionNames lists the actions for faults.
const actionNames = "exempt, deny, require and limits"

// A guard is a Guard, compiled.
type guard struct {
	name     string
	when     *when.Condition
	action   action
	requires Requirement
	mode     Mode // empty if it has none of its own
	limits   *limits.Plan
}

// A guardRule is a guard as it holds for one tier on one class.
type guardRule struct {
	*guard
	// trial says that it is in shadow mode.
	trial bool
	// onlyNamedOperations says that it applies only to those that its condition spells out.
	onlyNamedOperations bool
}

// ruleFor returns nil if the guard never applies to the tier. The class must be guarded.
func (g *guard) ruleFor(t *tier, cl *class, policyMode Mode) *guardRule {
	// A browser sends no credential with a preflight.
	if t.Name == identity.TierInternal || g.action == actionRequire && cl.name == preflightRoute {
		return nil
	}
	// The route's mode is not asked, since it must not lift a guard.
	rule := &guardRule{guard: g, trial: modeOf(g.mode, t.mode, policyMode) == Shadow}
	switch g.action {
	case actionExempt:
		rule.trial = g.mode == Shadow // a policy in shadow mode exempts as it will when enforced
	case actionLimit:
		rule.onlyNamedOperations = g.isLiftedBy(cl, t)
	}
	return rule
}

// isLiftedBy reports whether a built-in class is spared the guard's limits. The class of assets
// is there so that a page's images do not spend an anonymous reader's budget, and lifts no more.
func (g *guard) isLiftedBy(cl *class, t *tier) bool {
	if !cl.builtIn || g.when.NamesRoute(cl.name) {
		return false
	}
	return cl.name != assetsRoute || t.isAnonymous() && !g.when.NamesPath()
}

// restricts reports whether the guard is a limit or a denial that names the class.
func (g *guard) restricts(cl *class) bool {
	return g.action != actionExempt && g.when.NamesRoute(cl.name)
}

// applies reports whether the guard's condition holds. An exemption is a privilege, so
// every reading of the request must agree.
func (g *guardRule) applies(subject *when.Request) bool {
	if g.onlyNamedOperations && !g.when.NamesOperation(subject.Operation) {
		return false
	}
	verdict := g.when.Judge(subject)
	return verdict == when.Yes || verdict == when.Maybe && g.action != actionExempt
}

func (g *guardRule) liftsLaterGuards() bool { return g.action == actionExempt && !g.trial }

// act returns the screening with the guard's effect on it, and the guard's refusal.
func (g *guardRule) act(s screening, caller *identify.Caller, call *mcp.Call) (screening, *refusal.Refusal) {
	// An exemption on trial lifts the later guards that are on trial too.
	if s.exemptOnTrial && g.trial && g.action != actionExempt {
		return s, nil
	}
	s.applied = append(s.applied, g)
	switch g.action {
	case actionLimit:
		s.limited = true
	case actionExempt:
		if g.trial {
			s.exemptOnTrial = true
		} else {
			s.exempt, s.exemptBy, s.limited = true, g.name, false
		}
	case actionDeny:
		return s, &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonGuardDenied, Guard: g.name}, Trial: g.trial}
	case actionRequire:
		if lack := g.requires.lackOf(caller); lack != "" && !call.IsDiscovery() {
			return s, &refusal.Refusal{Cause: refusal.Cause{Reason: lack, Guard: g.name}, Trial: g.trial}
		}
	}
	return s, nil
}

// lackOf returns why a caller does not meet the requirement, or "".
func (r Requirement) lackOf(caller *identify.Caller) Reason {
	switch {
	case r == RequireAccount && !caller.HasAccount:
		return ReasonSignIn
	case r == RequirePass && caller.Anonymous && !caller.HasPass:
		return ReasonPassRequired
	}
	return ""
}
