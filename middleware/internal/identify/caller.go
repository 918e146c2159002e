package identify

import (
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware/internal/capacity"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/signature"
)

// A Caller is an identity, with all that follows from its proof. Later stages read these
// fields, and never ask what the proof was.
type Caller struct {
	limits.Payer
	// TierIndex is the place of its tier in Spec.Tiers.
	TierIndex int
	// Network is the hosting network of its address, if the policy has a use for that.
	Network string

	// Class is whose share of capacity it is served from.
	Class capacity.Class
	// Party is whoever could make up more callers like this one, or else the caller.
	Party string
	// Holder is the address that was given its pass, or else the caller.
	Holder string

	// Anonymous says that it has no proof, or only a pass.
	Anonymous bool
	// HasPass says that it has a valid pass, though that may be too new to count, or spent.
	HasPass bool
	// HasAccount says that the application knows it, so that it need not sign up.
	HasAccount bool
	// Credentialed says that a resolver may have read a credential, so that an answer
	// could be for this caller alone.
	Credentialed bool
	// Minted says that its name was free to make, so a block on its address holds too.
	Minted bool
	// FallsBack says that it has other budgets without its proof.
	FallsBack bool
	// LookupFailed says that one of the application's resolvers failed, so that the caller
	// may be more than it seems.
	LookupFailed bool
}

// Escapes reports whether the caller would not be under a limit without its proof.
func (c *Caller) Escapes(l *limits.Compiled) bool {
	// Domain limits exist only because the caller signed.
	return l.Per == limits.PerDomain || c.FallsBack && l != limits.RetryFloor && !l.StaysWithAddress()
}

// Nonce returns the signature that the caller rests on, if that has a nonce.
func (c *Caller) Nonce() *signature.Result {
	if c.Source != identity.SourceSigner || c.Signature == nil || c.Signature.Nonce == "" {
		return nil
	}
	return c.Signature
}

// MarkReplayed notes on a signer's signature that its nonce was used before.
func (c *Caller) MarkReplayed() {
	c.Signature.Outcome = signature.OutcomeInvalid
	c.Signature.Reason = signature.ReasonReplayed
	c.Signature.Detail = "this nonce was used before; sign each request afresh"
}
