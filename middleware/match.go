package middleware

import (
	"slices"

	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/request"
	"github.com/botbudget/botbudget/middleware/internal/route"
	"github.com/botbudget/botbudget/middleware/internal/when"
)

// A match is the part of the policy that a request is under.
type match struct {
	// rule is that of the request's route, for its caller's tier.
	rule *rule
	// also holds those of the other routes that the request can be read as being on.
	also []*rule
	// sure says that every server would read the request alike.
	sure bool
	// guards holds those that apply, in order, up to one that lifts the rest.
	guards []*guardRule

	// provisional says that only the answer can tell an asset from a page, and
	// suspect that the request is taken for a page meanwhile.
	provisional, suspect bool
}

// match finds the request's route and guards. It changes nothing.
func (p *policy) match(req *request.Request, caller *identify.Caller) match {
	subject := subjectOf(req, caller)
	found := p.table.Find(req.HTTP, &req.Target, caller.Kind, p.selector(&subject))
	if req.Call != nil && req.Call.Housekeeping && p.leavesRouteForHousekeeping(found, req, caller) {
		found = route.Match{Route: &p.housekeeping.Route, Sure: true}
	}
	return p.matchOn(found, &subject, caller)
}

// matchPage is match for a request that is known to be for a page, whatever it looks like.
func (p *policy) matchPage(req *request.Request, caller *identify.Caller) match {
	subject := subjectOf(req, caller)
	found := p.table.FindPage(req.HTTP, &req.Target, caller.Kind, p.selector(&subject))
	return p.matchOn(found, &subject, caller)
}

// subjectOf returns the request as conditions see it.
func subjectOf(req *request.Request, caller *identify.Caller) when.Request {
	return when.Request{
		HTTP: req.HTTP, Target: &req.Target, Identity: &caller.Identity,
		Network: caller.Network, Operation: req.Operation(),
	}
}

// selector judges the conditions of routes.
func (p *policy) selector(subject *when.Request) route.Selector {
	return func(r *route.Route, withStem bool) (maybe, surely bool) {
		subject.IgnoreStem = !withStem
		verdict := p.classes[r.Index].when.Judge(subject)
		subject.IgnoreStem = false
		return verdict != when.No, verdict == when.Yes
	}
}

// matchOn looks up the rules of the routes that were found, and adds the guards.
func (p *policy) matchOn(found route.Match, subject *when.Request, caller *identify.Caller) match {
	on := match{rule: p.ruleOf(found.Route, caller), sure: found.Sure, provisional: found.Provisional}
	var alsoNamed []string
	for _, other := range found.Also {
		rule := p.ruleOf(other, caller)
		on.also = append(on.also, rule)
		alsoNamed = append(alsoNamed, rule.class.name)
	}
	subject.Route, subject.AlsoRoutes = on.rule.class.name, alsoNamed
	for _, g := range on.rule.guards {
		if !g.applies(subject) {
			continue
		}
		on.guards = append(on.guards, g)
		if g.liftsLaterGuards() {
			break
		}
	}
	return on
}

func (p *policy) ruleOf(r *route.Route, caller *identify.Caller) *rule {
	return p.classes[r.Index].rules[caller.TierIndex]
}

// leavesRouteForHousekeeping reports whether a housekeeping call goes to the built-in
// class. It stays on a route that asks for it by name, denies it, or costs it nothing.
func (p *policy) leavesRouteForHousekeeping(found route.Match, req *request.Request, caller *identify.Caller) bool {
	rule := p.ruleOf(found.Route, caller)
	namedByRoute := rule.class.when != nil && rule.class.when.NamesOperation(req.Operation())
	denied := slices.Contains(rule.class.Deny, caller.Kind)
	free := len(found.Also) == 0 && rule.inForce().Empty()
	return p.housekeeping != nil && !namedByRoute && !denied && !free
}

// metered reports whether the request's routes have limits for it. Being unmetered is a
// privilege, so every reading of the request must agree.
func (on *match) metered() bool {
	waived := on.rule.waived && on.sure
	return len(on.also) > 0 || !waived && !on.rule.limits.Empty()
}
