package advice

import (
	"slices"
	"strings"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/policyfile"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// No log shows who would keep a cookie, or which requests overlapped, so these are not tried.

func (a *Adviser) addSwarm(advice *Advice) {
	advice.Edit.Passes = len(a.Policy.VisitorSecrets) == 0
	advice.Edit.Capacity = a.Policy.Capacity.InFlight == 0
	change := Change{
		Kind: "swarm", YAML: advice.Edit.YAML(),
		Why: "No limit on an address sees a swarm. Passes tell readers from it, and capacity keeps their share when the site is full.",
	}
	if advice.Edit.Capacity {
		change.BehindAuth = "Behind botbudget auth capacity does nothing: it needs botbudget proxy or the Go middleware."
	}
	if change.YAML != "" {
		advice.Changes = append(advice.Changes, change)
	}
}

// addGate offers one for the swarm's paths, unless the policy has its own. Where programs were
// served, as git and feed readers are, it is only for callers that name a browser.
func (a *Adviser) addGate(advice *Advice, found *evidence) {
	isGate := func(g middleware.Guard) bool { return g.Require == middleware.RequirePass }
	if len(a.Swarmed) == 0 || slices.ContainsFunc(a.Policy.Guards, isGate) {
		return
	}
	gate := middleware.Guard{
		Name: a.freeName("gate", advice.Edit.Guards), When: middleware.Condition{Path: a.Swarmed}, Require: middleware.RequirePass,
	}
	why := "The swarm goes to " + strings.Join(a.Swarmed, ", ") + ". There a browser gets a pass and comes back by itself, and "
	if found.servedPrograms(a.Swarmed) {
		gate.When.Kind = []identity.Kind{identity.KindBrowser}
		why += "one that keeps no cookie stays out. Programs use these paths too, so they are left alone."
	} else {
		why += "callers with no pass or other proof stay out."
	}
	advice.Edit.Guards = append(advice.Edit.Guards, gate)
	advice.Changes = append(advice.Changes, Change{
		Kind: "gate", Why: why, Guard: gate.Name, YAML: policyfile.Edit{Guards: []middleware.Guard{gate}}.YAML(),
	})
}
