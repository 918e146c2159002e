package middleware

import (
	"errors"
	"fmt"
	"slices"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/retrybudget"
)

// decide fills in the Decision. Enforcement, shadow mode and log replay differ
// only in what they do with it.
func (x *exchange) decide() {
	d, p, r := &x.decision, x.policy, x.request
	d.Time = p.now()
	var req identity.Request
	x.describeRequest(&req)
	class, canonical := p.router.classify(r, req.Kind)
	d.Route = class.name

	hasToken := r.Header[internalTokenField] != nil
	switch {
	case p.onlyBuiltIn && !hasToken && req.Kind == identity.KindBrowser && r.Header["Signature-Input"] == nil:
		// The commonest request offers nothing that a resolver could check.
		makeAnonymous(&d.Identity, identity.AddressCaller(req.Addr), req.Addr, req.Kind)
	case !x.recall():
		d.Identity = p.chain.Resolve(r.Context(), req)
	}
	if hasToken {
		delete(r.Header, internalTokenField)
	}
	if d.Identity.Source != identity.SourceAddress {
		d.Identity.EndOperator = endOperator(r)
	}

	if x.judge(class, canonical) == asUnsigned {
		x.judgeAsUnsigned(req, class, canonical)
	}
	switch {
	case d.Reason == "":
	case d.Wait > 0 && x.plan.countsRetries && d.Reason != ReasonRetry:
		x.m.retries.Refused(&x.attempt, d.Wait, d.Time)
	default:
		// A retry that was shed needs no excuse: the floor refills as it waits.
		x.m.retries.Abandon(&x.attempt, d.Time)
	}
	if err := d.Identity.Err; err != nil {
		x.m.resolverErrors.Do(func() { x.m.log.Warn("botbudget: a resolver failed, so a caller may be in a lower tier", "error", err) })
	}
}

// judgeAsUnsigned decides a signed request again, and keeps whichever decision
// is better for the caller.
func (x *exchange) judgeAsUnsigned(req identity.Request, class *class, canonical bool) {
	d, signed, other := &x.decision, x.decision, x.admission
	*d = Decision{
		Time: d.Time, Route: d.Route, Estimate: d.Estimate, StoreLatency: d.StoreLatency,
		Identity: x.policy.chain.Demote(x.request.Context(), req, d.Identity),
	}
	x.admission = admission{}
	x.judge(class, canonical)

	keepSigned := signed.Wait > 0 && (d.Wait == 0 || signed.Wait < d.Wait)
	if signed.Outcome != d.Outcome {
		keepSigned = d.Outcome == OutcomeRefused // and shadow mode would serve the signer
	}
	if keepSigned && signed.Reason != "" && d.Reason != "" {
		signed.StoreLatency = d.StoreLatency
		*d, x.admission, other = signed, other, x.admission
	}
	x.m.retries.Abandon(&other.attempt, d.Time)
}

// recall takes the identity from the log that is being replayed, if there is one.
func (x *exchange) recall() (ok bool) {
	if x.policy.recorded != nil {
		x.decision.Identity, ok = x.policy.recorded()
	}
	return ok
}

func (x *exchange) describeRequest(req *identity.Request) {
	p, r := x.policy, x.request
	req.HTTP, req.Now = r, x.decision.Time
	req.Addr, req.Proxied = p.addrs.Client(r)
	if !req.Proxied && r.Header[p.addrs.Header()] != nil {
		x.m.untrustedHeader.Do(func() {
			x.m.log.Warn("botbudget: ignoring a client address header from a peer that is not in TrustedProxies (trusted_proxies); if the peer is your proxy, add it, or all its clients share one budget",
				"header", p.addrs.Header(), "peer", r.RemoteAddr)
		})
	}
	req.Kind, _ = p.crawlers.Classify(userAgent(r))
}

// A ruling says whether a decision stands.
type ruling uint8

const (
	stands ruling = iota
	// asUnsigned asks for a second decision that ignores the signature.
	asUnsigned
)

// judge decides the request for the identity that is on the Decision. The
// admission must be zero.
func (x *exchange) judge(class *class, canonical bool) ruling {
	d, id := &x.decision, &x.decision.Identity
	plan := class.anonymous
	if id.Tier != identity.TierAnonymous {
		plan = class.plans[id.Tier]
	}
	if plan == nil {
		id.Err = errors.Join(id.Err, fmt.Errorf("resolver %s: the policy has no tier %.40q", id.Source, id.Tier))
		id.Tier, plan = identity.TierAnonymous, class.anonymous
	}
	x.plan, x.set = plan, &noLimits
	switch {
	case class.exempt:
		d.Outcome = OutcomeExempt
	case id.Tier != identity.TierInternal && slices.Contains(class.deny, id.Kind):
		x.reject(ReasonDenied)
		return stands
	case len(plan.limits) == 0 || plan.waived && canonical:
		d.Outcome, d.Estimate = OutcomeUnmetered, 0
	default:
		d.Outcome, x.set = OutcomeAllowed, &plan.sets[x.shares()]
		if d.Estimate == 0 {
			d.Estimate = class.estimateOf(x.request)
		}
		if plan.countsRetries {
			x.checkRetry()
		}
	}
	return x.admit()
}

func (x *exchange) checkRetry() {
	d := &x.decision
	x.attempt = x.m.retries.Begin(d.Identity.Caller, x.request, d.Time)
	if d.Retry = x.attempt.Cause; d.Retry != "" {
		d.Endpoint = retrybudget.Endpoint(x.request)
	}
	if x.attempt.NeedsFloor() {
		x.set = x.set.withFloor
	}
}

// shares finds the shared limits that the caller is under. A caller with any
// proof is never limited by its neighbours' addresses.
func (x *exchange) shares() shares {
	d := &x.decision
	switch id := &d.Identity; {
	case id.Source == identity.SourceSigner && id.Domain != "":
		return sharesDomain
	case id.Source != identity.SourceAddress:
		return 0
	}
	var s shares
	if d.Identity.Addr.Is6() {
		s |= sharesPrefix
	}
	if n := x.policy.networks; n != nil {
		if d.Network = n.owner(x.request.Context(), d.Identity.Addr, d.Time); d.Network != "" {
			s |= sharesNetwork
		}
	}
	return s
}

// reject records a refusal, which shadow mode does not carry out.
func (x *exchange) reject(reason Reason) {
	x.decision.Reason, x.decision.Outcome = reason, OutcomeRefused
	if x.plan.mode == Shadow {
		x.decision.Outcome = OutcomeWouldRefuse
	}
}
