package identity

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/botbudget/botbudget/internal/bounded"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/internal/pace"
	"github.com/botbudget/botbudget/signature"
)

const (
	// An address may fail this many cryptographic checks before its signatures
	// go unchecked. The allowance is generous because honest signers may share it.
	forgeryBurst = 200
	forgeryEvery = time.Second

	// A forger can name any signer, so the checks kept for an address's regulars
	// need a bound too. It is one for all of them, since anyone can make signers.
	reserveBurst = 2000
	reserveEvery = 10 * time.Millisecond

	regularFor  = 24 * time.Hour
	maxRegulars = 4096 // of listed signers, and as many of the others
)

// A forgeryGuard verifies signatures, and bounds the failed checks that one
// address can cause. Past that bound it checks only the address's regulars: the
// signers that have verified from it.
type forgeryGuard struct {
	keys                 operatorKeys
	anyone, regularsOnly *signature.Verifier
	allowance, reserve   pace.Clients
	// Anyone can make unlisted signers, so they must not displace listed ones.
	listed, unlisted regulars
}

func newForgeryGuard(cfg signature.VerifierConfig, keys operatorKeys) (_ *forgeryGuard, err error) {
	g := &forgeryGuard{
		keys:      keys,
		allowance: pace.Clients{Burst: forgeryBurst, Every: forgeryEvery, IPv6Bits: 128},
		reserve:   pace.Clients{Burst: reserveBurst, Every: reserveEvery, IPv6Bits: 48},
	}
	cfg.Keys = keys
	if g.anyone, err = signature.NewVerifier(cfg); err != nil {
		return nil, err
	}
	cfg.Keys = regularKeys{g}
	g.regularsOnly, err = signature.NewVerifier(cfg)
	return g, err
}

func (g *forgeryGuard) verify(ctx context.Context, req signature.Request) signature.Result {
	client := clientaddr.Metered(req.Addr).Addr()
	verifier, allowance := g.anyone, &g.allowance
	if allowance.Spent(client, req.Now) {
		verifier, allowance = g.regularsOnly, &g.reserve
		if allowance.Spent(client, req.Now) {
			return throttled()
		}
	}
	res := verifier.Verify(ctx, req)
	switch {
	case res.Outcome == signature.OutcomeVerified:
		g.regularsLike(res.Agent).add(regular{client, res.Agent}, req.Now)
	case res.Reason == signature.ReasonBadSignature, res.Reason == signature.ReasonBadDigest:
		allowance.Take(client, req.Now)
	case verifier == g.regularsOnly && !g.isRegular(req.Addr, res.Agent, req.Now):
		return throttled()
	}
	return res
}

func throttled() signature.Result {
	return signature.Result{
		Outcome: signature.OutcomeUnverified, Reason: signature.ReasonThrottled,
		Detail: "this address has sent too many bad signatures, so this one was not checked",
	}
}

func (g *forgeryGuard) regularsLike(agent string) *regulars {
	if _, listed := g.keys.operators[agent]; listed {
		return &g.listed
	}
	return &g.unlisted
}

func (g *forgeryGuard) isRegular(addr netip.Addr, agent string, now time.Time) bool {
	return g.regularsLike(agent).has(regular{clientaddr.Metered(addr).Addr(), agent}, now)
}

// regularKeys withholds the keys of all but an address's regulars, so that
// other signatures cause no fetch and no cryptography.
type regularKeys struct{ guard *forgeryGuard }

func (r regularKeys) Key(ctx context.Context, req signature.KeyRequest) (*signature.Key, error) {
	if !r.guard.isRegular(req.Addr, req.Agent, req.Now) {
		return nil, signature.ErrUnknownKey
	}
	return r.guard.keys.Key(ctx, req)
}

type regular struct {
	client netip.Addr
	agent  string
}

// regulars remembers when each signer last verified from each address. When it
// is full it forgets one at random.
type regulars struct {
	mu       sync.Mutex
	verified map[regular]time.Time
}

func (r *regulars) add(who regular, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.verified == nil {
		r.verified = map[regular]time.Time{}
	}
	bounded.Put(r.verified, maxRegulars, who, now)
}

func (r *regulars) has(who regular, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, known := r.verified[who]
	return known && now.Sub(last) < regularFor
}
