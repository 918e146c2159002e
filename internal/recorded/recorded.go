// Package recorded lets log replay hand the middleware an identity that was
// established when the request was live, and cannot be proved again.
package recorded

import (
	"context"

	"github.com/botbudget/botbudget/identity"
)

// A Resolver is asked before all others, wherever a middleware's Config lists it.
// An identity that it returns is taken whole, Source and Caller included.
type Resolver func() (identity.Identity, bool)

// Resolve never matches: the middleware calls the func itself.
func (Resolver) Resolve(context.Context, identity.Request) (identity.Identity, error) {
	return identity.Identity{}, identity.ErrNoMatch
}
