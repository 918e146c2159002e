package identify

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/netip"
	"strings"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/clientaddr"
	"github.com/botbudget/botbudget/middleware/internal/fault"
)

// TokenField carries the internal token.
const TokenField = "Botbudget-Internal-Token"

// A TokenKey is the context key of the token that an outer middleware removed, as
// a []string.
type TokenKey struct{}

// tokenOf returns the values that r carries as the internal token.
func tokenOf(r *http.Request) []string {
	if sent := r.Header[TokenField]; sent != nil {
		return sent
	}
	sent, _ := r.Context().Value(TokenKey{}).([]string)
	return sent
}

var errWrongToken = errors.New("a request carried the wrong " + TokenField)

// internalResolver holds digests of the tokens, so that comparing takes the
// same time whatever the length of the guess.
type internalResolver [][sha256.Size]byte

func (tokens internalResolver) Resolve(_ context.Context, req identity.Request) (identity.Identity, error) {
	sent := tokenOf(req.HTTP)
	if len(sent) == 0 {
		return identity.Identity{}, identity.ErrNoMatch
	}
	guess, matches := sha256.Sum256([]byte(sent[0])), 0
	for i := range tokens {
		matches |= subtle.ConstantTimeCompare(guess[:], tokens[i][:])
	}
	if matches == 0 {
		return identity.Identity{}, errWrongToken
	}
	return identity.Identity{Tier: identity.TierInternal, Subject: "token"}, nil
}

// endOperator returns the first "for" in Forwarded that is a name, not an
// address. It reads a first line of up to 512 bytes, and keeps only a plain name.
func endOperator(r *http.Request) (name string) {
	lines := r.Header["Forwarded"]
	if len(lines) == 0 || len(lines[0]) > 512 {
		return ""
	}
	for element := range clientaddr.Backward(lines[0], ',') {
		value := clientaddr.ForwardedParam(element, "for")
		if _, err := netip.ParseAddr(value); err != nil && fault.IsName(value) && !strings.EqualFold(value, "unknown") {
			name = value
		}
	}
	return name
}
