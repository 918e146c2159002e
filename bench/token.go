package main

import (
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv/issuer"
	"github.com/botbudget/botbudget/middleware"
)

// rememberedToken sets a JWT against the same text as a key in a table of digests, which is how
// a policy file's keys are kept.
func rememberedToken() ([]side, func(), error) {
	auth := issuer.New(origin, time.Now)
	token := auth.Token("ann", nil, nil)
	cfg := threeWindows(identity.TierAccount, int64(admitAll.quota))
	cfg.Tiers[identity.TierAccount].Limits[0].Name = "member"

	byToken, byKey := cfg, cfg
	byToken.Accounts.JWT = []middleware.JWTIssuer{{Issuer: auth.URL, Audience: origin, JWKSURL: auth.URL + "/jwks"}}
	table := map[[sha256.Size]byte]middleware.Account{sha256.Sum256([]byte(token)): {ID: "ann@" + auth.URL}}
	byKey.Account = func(r *http.Request) (middleware.Account, error) {
		return table[sha256.Sum256([]byte(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))], nil
	}
	ours, err1 := middleware.New(byToken)
	peer, err2 := middleware.New(byKey)
	if err := errors.Join(err1, err2); err != nil {
		return nil, nil, err
	}
	e := exchange{load: admitAll, shape: func(r *http.Request) {
		asProgram(r)
		r.Header.Set("Authorization", "Bearer "+token)
	}}
	isMember := fieldHas("Ratelimit-Policy", "member")
	sides := []side{e.side("botbudget", ours.Handler(ok), isMember), e.side("a key in a table", peer.Handler(ok), isMember)}
	return sides, func() { _ = errors.Join(ours.Close(), peer.Close()); auth.Close() }, nil
}
