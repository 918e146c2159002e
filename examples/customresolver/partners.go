package main

import (
	"context"
	"crypto/sha256"

	"github.com/botbudget/botbudget/identity"
)

const tierPartner identity.Tier = "partner"

// partners is an identity.Resolver. It holds each partner's name under the
// digest of its key, so that the time a lookup takes gives no key away.
type partners map[[sha256.Size]byte]string

func digest(key string) [sha256.Size]byte { return sha256.Sum256([]byte(key)) }

// Resolve passes an unknown key on to the next resolver: were it a subject,
// every made-up key would get a fresh budget.
func (p partners) Resolve(_ context.Context, req identity.Request) (identity.Identity, error) {
	name, known := p[digest(req.HTTP.Header.Get("Partner-Key"))]
	if !known {
		return identity.Identity{}, identity.ErrNoMatch
	}
	// The subject reaches logs and stores, so it is the name and not the key.
	return identity.Identity{Tier: tierPartner, Subject: name}, nil
}
