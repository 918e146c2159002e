package middleware

import (
	"cmp"
	"slices"

	"github.com/botbudget/botbudget/middleware/internal/budget"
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
	if req.Call != nil && req.Call.Paid && p.housekeeping != nil {
		return p.matchAsHousekeeping(req, caller)
	}
	subject := subjectOf(req, caller)
	countsAssets := func(r *route.Route) bool { return p.ruleOf(r, caller).countsAssets }
	found := p.table.Find(req.HTTP, &req.Target, caller.Kind, p.selector(&subject), countsAssets)
	if p.labelLiftsTooMuch(found, caller) {
		found = withLabelled(p.table.Find(req.HTTP, &req.Target, caller.Kind, withoutLabels(p.selector(&subject)), countsAssets), found)
	}
	if req.Call != nil && req.Call.Housekeeping && p.leavesRouteForHousekeeping(found, req, caller) {
		found = route.Match{Route: &p.housekeeping.Route, Sure: true}
	}
	return p.matchOn(found, &subject, caller)
}

// matchPage is match for a request that is known to be for a page, whatever it looks like.
func (p *policy) matchPage(req *request.Request, caller *identify.Caller) match {
	subject := subjectOf(req, caller)
	found := p.table.FindPage(req.HTTP, &req.Target, caller.Kind, p.selector(&subject))
	if p.labelLiftsTooMuch(found, caller) {
		found = withLabelled(p.table.FindPage(req.HTTP, &req.Target, caller.Kind, withoutLabels(p.selector(&subject))), found)
	}
	return p.matchOn(found, &subject, caller)
}

// labelLiftsTooMuch reports whether the request is only on routes that a header or a query
// led to, and none of them may take the place of the tier's own limits.
func (p *policy) labelLiftsTooMuch(found route.Match, caller *identify.Caller) bool {
	onlyAdds := func(r *route.Route) bool { return p.ruleOf(r, caller).onlyAdds }
	return onlyAdds(found.Route) && !slices.ContainsFunc(found.Also, func(r *route.Route) bool { return !onlyAdds(r) })
}

func withoutLabels(selects route.Selector) route.Selector {
	return func(r *route.Route, withStem bool) (maybe, surely bool) {
		if r.ByLabel {
			return false, false
		}
		return selects(r, withStem)
	}
}

// withLabelled holds a request to the routes that it is on without its labels, and to those
// that they led to.
func withLabelled(plain, labelled route.Match) route.Match {
	if plain.Route.Exempt {
		return plain
	}
	labelled.Also = slices.Concat(labelled.Also, []*route.Route{plain.Route}, plain.Also)
	labelled.Provisional = plain.Provisional
	return labelled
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
	subject.AlsoRoutes = alsoNamed
	for _, g := range on.rule.guards {
		subject.Route = on.rule.class.name
		// Neither a suffix nor a label leads out from under a guard that names the route.
		if found.Displaced != nil && g.restricts(p.classes[found.Displaced.Index]) {
			subject.Route = p.classes[found.Displaced.Index].name
		}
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

// metered reports whether any of the request's routes has limits for it.
func (on *match) metered() bool { return on.pays(on.rule) || slices.ContainsFunc(on.also, on.pays) }

// pays reports whether one of them has. Being unmetered is a privilege, so every reading of
// the request must agree.
func (on *match) pays(r *rule) bool {
	waived := r.waived && on.sure
	return !waived && !r.limits.Empty()
}

// retries returns the retry budget of the first of the routes that has one, or nil.
func (on *match) retries() *budget.RetryRule {
	retries := on.rule.retries
	for _, other := range on.also {
		retries = cmp.Or(retries, other.retries)
	}
	return retries
}

// enforcing returns the rule of a route that is enforced, or else the first. Being on a route
// in shadow mode as well must lift nothing.
func (on *match) enforcing() *rule {
	i := slices.IndexFunc(on.also, func(other *rule) bool { return !other.trial })
	if on.rule.trial && i >= 0 {
		return on.also[i]
	}
	return on.rule
}
