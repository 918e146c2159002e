package middleware

import (
	"errors"
	"fmt"

	"github.com/botbudget/botbudget/identity"
)

// decide fills in the Decision. Enforcement, shadow mode and log replay differ
// only in what they do with it.
func (x *exchange) decide() {
	d, r := &x.decision, &x.request
	class := x.policy.unmatched
	d.Time, d.Route = x.policy.now(), class.name

	req := identity.Request{HTTP: r, Now: d.Time}
	req.Addr, req.Proxied = x.policy.addrs.Client(r)
	if !req.Proxied && r.Header[x.policy.addrs.Header()] != nil {
		x.warnOfUntrustedHeader()
	}
	d.Identity = x.policy.chain.Resolve(x.Context, req)
	x.judge(class)

	if err := d.Identity.Err; err != nil {
		x.m.resolverErrors.Do(func() { x.m.log.Warn("botbudget: a resolver failed, so a caller may be in a lower tier", "error", err) })
	}
}

// judge decides the request for the identity that is on the Decision.
func (x *exchange) judge(class *class) {
	d, id := &x.decision, &x.decision.Identity
	plan, known := class.plans[id.Tier]
	if !known {
		id.Err = errors.Join(id.Err, fmt.Errorf("resolver %s: the policy has no tier %.40q", id.Source, id.Tier))
		id.Tier = identity.TierAnonymous
		plan = class.plans[id.Tier]
	}
	x.admission = admission{plan: plan}
	if plan.unmetered {
		d.Outcome = OutcomeUnmetered
		return
	}
	d.Estimate = class.cost
	x.admit()
}

// reject records a refusal, which shadow mode does not carry out.
func (x *exchange) reject(reason Reason) {
	x.decision.Reason, x.decision.Outcome = reason, OutcomeRefused
	if x.plan.mode == Shadow {
		x.decision.Outcome = OutcomeWouldRefuse
	}
}

func (x *exchange) warnOfUntrustedHeader() {
	x.m.untrustedHeader.Do(func() {
		x.m.log.Warn("botbudget: ignoring a client address header from a peer that is not in TrustedProxies (trusted_proxies); if the peer is your proxy, add it, or all its clients share one budget",
			"header", x.policy.addrs.Header(), "peer", x.request.RemoteAddr)
	})
}
