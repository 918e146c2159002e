package users

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lestrrat-go/jwx/v2/jws"
	"github.com/lestrrat-go/jwx/v2/jwt"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/bounded"
	"github.com/botbudget/botbudget/internal/pace"
)

// earlyBy allows for an issuer whose clock is ahead.
const earlyBy = time.Minute

var errForgeries = errors.New("a token was not checked: too many from this address were forged")

// tokens holds those that have been verified.
type tokens struct {
	mu        sync.RWMutex
	verified  map[digest]verified
	forgeries *pace.Clients
}

type verified struct {
	account
	by      *issuer
	expires time.Time
}

func newTokens() tokens {
	return tokens{verified: map[digest]verified{}, forgeries: &pace.Clients{Every: 10 * time.Millisecond, Burst: 200, IPv6Bits: 64}}
}

// byToken returns nobody, and no error, for a token that is bad.
func (u *Users) byToken(ctx context.Context, req *identity.Request) (account, error) {
	text := bearer(req.HTTP)
	if text == "" || u.issuers == nil {
		return account{}, nil
	}
	all, key := &u.memory.tokens, sha256.Sum256([]byte(text))
	all.mu.RLock()
	known := all.verified[key]
	all.mu.RUnlock()
	if req.Now.Before(known.expires) && slices.Contains(u.issuers, known.by) {
		return known.account, nil
	}

	known, err := u.verify(ctx, text, req)
	if known.id == "" {
		return account{}, err
	}
	u.memory.note(known.account)
	all.mu.Lock()
	defer all.mu.Unlock()
	bounded.Put(all.verified, maxRemembered, key, known)
	return known.account, nil
}

// verify reads the claims first, since they say whose keys to use and cost little to check.
func (u *Users) verify(ctx context.Context, text string, req *identity.Request) (verified, error) {
	message, claims := parse(text)
	if claims == nil || !inForce(claims, req.Now) {
		return verified{}, nil
	}
	at := slices.IndexFunc(u.issuers, func(i *issuer) bool {
		return claims.Issuer() == i.Issuer.Issuer && slices.Contains(claims.Audience(), i.Audience)
	})
	if at < 0 {
		return verified{}, nil
	}
	by, forgeries := u.issuers[at], u.memory.tokens.forgeries
	if forgeries.Spent(req.Addr, req.Now) {
		return verified{}, errForgeries
	}
	signed, err := by.signed(ctx, []byte(text), message.Signatures()[0].ProtectedHeaders(), req.Now)
	if !signed {
		if err == nil || errors.Is(err, errTooSoon) { // and not the issuer's fault
			forgeries.Take(req.Addr, req.Now)
		}
		return verified{}, err
	}
	payload := membersOf(message.Payload())
	holder := account{
		id:   claims.Subject() + "@" + strings.TrimPrefix(by.Issuer.Issuer, "https://"),
		tier: identity.Tier(payload.text(by.TierClaim)), org: payload.text(by.OrgClaim),
	}
	return verified{account: holder, by: by, expires: claims.Expiration()}, nil
}

// parse checks nothing. The claims are nil unless text is a JWT in the compact form.
func parse(text string) (*jws.Message, jwt.Token) {
	if strings.Count(text, ".") != 2 {
		return nil, nil
	}
	message, err := jws.Parse([]byte(text), jws.WithCompact())
	if err != nil {
		return nil, nil
	}
	claims := jwt.New()
	if json.Unmarshal(message.Payload(), claims) != nil {
		return nil, nil
	}
	return message, claims
}

func inForce(claims jwt.Token, now time.Time) bool {
	hasSubject := claims.Subject() != "" && len(claims.Subject()) <= maxText
	return hasSubject && now.Before(claims.Expiration()) && !now.Add(earlyBy).Before(claims.NotBefore())
}

func (u *Users) namesOurIssuer(text string) bool {
	_, claims := parse(text)
	return claims != nil && slices.ContainsFunc(u.issuers, func(i *issuer) bool { return claims.Issuer() == i.Issuer.Issuer })
}
