package middleware

import (
	"slices"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/identify"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/middleware/internal/request"
)

// When the application cannot say who is calling, or a token has expired, a customer is decided
// as a lesser caller. That decision stands, and so does what it spent. Only what a refusal says
// is changed.

// waitAfterLookup gives the application time to recover, and is one that SDKs obey.
const waitAfterLookup = 5 * time.Second

// blame returns the refusal that tells a caller the true cause: its missing account, if that
// might have spared it.
func (p *policy) blame(req *request.Request, caller *identify.Caller, why *refusal.Refusal) *refusal.Refusal {
	switch {
	case caller.LookupFailed && p.sparesAnAccount(req, caller, why):
		return &refusal.Refusal{Cause: refusal.Cause{Reason: ReasonLookupFailed}, Wait: waitAfterLookup, Trial: why.Trial}
	case caller.HasAccount, p.users == nil, !p.users.Checks(req.HTTP), !p.sparesAnAccount(req, caller, why):
		return why
	}
	cause := refusal.Cause{Reason: ReasonSignIn, BadToken: true}
	if why.Reason == ReasonSignIn {
		cause.Guard = why.Guard
	}
	return &refusal.Refusal{Cause: cause, Trial: why.Trial}
}

// sparesAnAccount reports whether the request might have been served if it had come from one.
func (p *policy) sparesAnAccount(req *request.Request, caller *identify.Caller, why *refusal.Refusal) bool {
	sameForAccounts := why.Reason == ReasonTooLarge || why.Reason == ReasonAmbiguous || why.Reason == ReasonOverCapacity
	blockedByName := why.Reason == ReasonBlocked && why.Limit == nil && !caller.Anonymous
	if sameForAccounts || blockedByName {
		return false
	}
	for i, t := range p.tiers {
		account := identify.Caller{TierIndex: i, Network: caller.Network, HasAccount: true}
		account.Tier, account.Addr, account.Kind = t.Name, caller.Addr, caller.Kind
		if holdsAccounts(t) && p.mightServe(req, &account, why) {
			return true
		}
	}
	return false
}

// holdsAccounts reports whether a tier is the built-in one for accounts, or the policy's own.
func holdsAccounts(t *tier) bool {
	switch t.Name {
	case identity.TierInternal, identity.TierSigned, identity.TierCrawler:
		return false
	}
	return !t.isAnonymous()
}

// mightServe reports whether an account's request would meet no denial, nor the very bucket
// that refused it.
func (p *policy) mightServe(req *request.Request, account *identify.Caller, why *refusal.Refusal) bool {
	on := p.match(req, account)
	s, denial := screen(&on, req.Call, account, 0)
	if denial != nil && (why.Trial || !denial.Trial) {
		return false
	}
	spent := why.Limit
	if spent == nil {
		return true
	}
	if spent.Guard != "" {
		shared := spent.Key != nil || spent.Per == PerAll
		return !shared || !slices.ContainsFunc(s.applied, func(g *guardRule) bool { return g.name == spent.Guard })
	}
	isSpent := func(l *limits.Compiled) bool {
		return l.Key != nil && l.Route == spent.Route && l.Name == spent.Name && l.Quota == spent.Quota
	}
	return s.exempt || !slices.ContainsFunc(on.rule.inForce().Stated(), isSpent)
}
