package middleware_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// byHeader recognises callers that send the named header.
func byHeader(name string, tier identity.Tier) identity.ResolverFunc {
	return func(_ context.Context, req identity.Request) (identity.Identity, error) {
		switch subject := req.HTTP.Header.Get(name); subject {
		case "":
			return identity.Identity{}, identity.ErrNoMatch
		case "fail":
			return identity.Identity{}, errors.New("database is down")
		default:
			return identity.Identity{Tier: tier, Subject: subject}, nil
		}
	}
}

func TestOwnResolvers(t *testing.T) {
	cfg := perMinute(1)
	cfg.Resolvers = []middleware.Resolver{
		{Name: "late", Before: identity.SourceAddress, Resolver: byHeader("Late", identity.TierAnonymous)},
		{Name: "early", Before: identity.SourceInternal, Resolver: byHeader("Early", "gold")},
	}
	var seen identity.Identity
	g := newRig(t, cfg, func(_ http.ResponseWriter, r *http.Request) { seen, _ = identity.FromContext(r.Context()) })

	got := g.get("/", client, "Early", client, "Late", client)
	assert.Equal(t, "early:"+client, seen.Caller)
	assert.Equal(t, identity.TierAnonymous, got.Identity.Tier)
	assert.ErrorContains(t, got.Identity.Err, `no tier "gold"`)
	assert.Equal(t, 1, g.log.Count("gold"))

	got = g.get("/", client, "Early", "fail", "Late", client)
	assert.Equal(t, 200, got.Code, "the same subject from another resolver has its own bucket")
	assert.Equal(t, "late:"+client, seen.Caller)
	assert.ErrorContains(t, got.Identity.Err, "database is down")

	assert.Equal(t, 200, g.get("/", client).Code)
}
