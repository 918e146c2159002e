package identity_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"

	"github.com/botbudget/botbudget/identity"
)

func ExampleResolver() {
	tenants := map[string]string{"s3cret": "acme"}
	bySession := identity.ResolverFunc(func(_ context.Context, req identity.Request) (identity.Identity, error) {
		tenant, ok := tenants[req.HTTP.Header.Get("X-Session")]
		if !ok {
			return identity.Identity{}, identity.ErrNoMatch
		}
		return identity.Identity{Tier: identity.TierAccount, Subject: tenant}, nil
	})
	chain := identity.Chain{{Name: "tenant", Resolver: bySession}}

	for _, session := range []string{"s3cret", "guess"} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("X-Session", session)
		id := chain.Resolve(r.Context(), identity.Request{HTTP: r, Addr: netip.MustParseAddr("203.0.113.7")})
		fmt.Println(id.Tier, id.Caller)
	}
	// Output:
	// account tenant:acme
	// T2 ip:203.0.113.7
}

func ExampleNewContext() {
	// A handler's test can stand in for the middleware.
	ctx := identity.NewContext(context.Background(), identity.Identity{Tier: identity.TierSigned})
	id, ok := identity.FromContext(ctx)
	fmt.Println(id.Tier, ok)
	// Output: T0 true
}
