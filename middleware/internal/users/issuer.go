package users

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/lestrrat-go/jwx/v2/jws"

	"github.com/botbudget/botbudget/internal/fetch"
	"github.com/botbudget/botbudget/internal/fresh"
	ourjwk "github.com/botbudget/botbudget/internal/jwk"
)

const (
	maxKeySet = 1 << 20
	// maxTries bounds the keys that one token is checked with.
	maxTries = 4
	// refetchUnknown is the least time between fetches for keys that the set lacks.
	refetchUnknown = 5 * time.Second
)

var (
	errNoKeys  = errors.New("the answer is no JWK Set with a usable key")
	errPending = errors.New("an issuer's keys are still being fetched")
	errTooSoon = errors.New("a token has an unknown key, and the issuer's keys were fetched a moment ago")
)

// keyTypes has the algorithms that are accepted. None has a shared secret.
var keyTypes = map[jwa.SignatureAlgorithm]jwa.KeyType{
	jwa.RS256: jwa.RSA, jwa.RS384: jwa.RSA, jwa.RS512: jwa.RSA, jwa.PS256: jwa.RSA, jwa.PS384: jwa.RSA, jwa.PS512: jwa.RSA,
	jwa.ES256: jwa.EC, jwa.ES384: jwa.EC, jwa.ES512: jwa.EC, jwa.EdDSA: jwa.OKP,
}

// An issuer has the keys at its URL. No key or URL that a token itself carries is used.
type issuer struct {
	Issuer
	memory *Memory

	mu    sync.Mutex
	state fresh.State
	keys  []jwk.Key
	// missed is when a key that was lacking last caused a fetch.
	missed time.Time
}

// signed reports whether one of the issuer's keys made the token. An error says that this
// cannot be known just now.
func (i *issuer) signed(ctx context.Context, token []byte, header jws.Headers, now time.Time) (bool, error) {
	if keyTypes[header.Algorithm()] == "" {
		return false, nil
	}
	keys, fetching, err := i.keysFor(header, now, false)
	if verifies(token, header, keys) {
		return true, nil
	}
	// With no key ID, only a failure can show that the issuer has a new key.
	if keys != nil && header.KeyID() != "" {
		return false, nil
	}
	if fetching == nil {
		_, fetching, err = i.keysFor(header, now, true)
	}
	if fetching == nil {
		return false, cmp.Or(err, errTooSoon) // a forger must not make a new key look bad
	}
	if !await(ctx, fetching) {
		return false, errPending
	}
	keys, _, err = i.keysFor(header, now, false)
	if verifies(token, header, keys) {
		return true, nil
	}
	return false, err
}

func verifies(token []byte, header jws.Headers, keys []jwk.Key) bool {
	for _, key := range keys {
		if _, err := jws.Verify(token, jws.WithKey(header.Algorithm(), key), jws.WithCompact()); err == nil {
			return true
		}
	}
	return false
}

// keysFor returns the keys that might have made a token, and begins a fetch if one is due.
// It also returns a fetch that is worth waiting for, and the failure of the last.
func (i *issuer) keysFor(header jws.Headers, now time.Time, lacking bool) (keys []jwk.Key, fetching <-chan struct{}, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, key := range i.keys {
		if len(keys) < maxTries && i.state.Usable(now) && suits(key, header) {
			keys = append(keys, key)
		}
	}
	lacking = lacking && now.Sub(i.missed) >= refetchUnknown
	if i.state.Due(now, lacking) && i.memory.start(i.fetch) {
		i.state.Begin(now)
		if lacking {
			i.missed = now
		}
	}
	if i.state.Failure == nil && i.state.Fetching != nil {
		fetching = i.state.Fetching
	}
	return keys, fetching, i.state.Failure
}

func suits(key jwk.Key, header jws.Headers) bool {
	named := header.KeyID() == "" || header.KeyID() == key.KeyID()
	stated := key.Algorithm().String()
	algorithmFits := key.KeyType() == keyTypes[header.Algorithm()] && (stated == "" || stated == header.Algorithm().String())
	return named && algorithmFits && key.KeyUsage() != string(jwk.ForEncryption)
}

func (i *issuer) fetch(ctx context.Context) {
	i.mu.Lock()
	request := fetch.Request{URL: i.JWKSURL, Accept: "application/jwk-set+json, application/json", ETag: i.state.ETag}
	i.mu.Unlock()
	resp, err := i.memory.keyClient.Get(ctx, request)
	var keys []jwk.Key
	if err == nil && !resp.NotModified {
		keys, err = parseKeys(resp.Body)
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	i.state.End()
	if err != nil {
		i.state.Fail(err, fmt.Errorf("fetching the keys of %s: %.300s", i.Issuer.Issuer, err.Error()))
		if ctx.Err() == nil {
			i.memory.log.Warn("botbudget: an issuer's keys were not fetched; those that are known stay in use", "error", i.state.Failure)
		}
		return
	}
	if !resp.NotModified {
		i.keys = keys
	}
	i.state.Succeed(resp)
}

// parseKeys skips keys that cannot be read or used. Having none is an error, so that a page which
// is sent with 200 revokes nothing.
func parseKeys(body []byte) ([]jwk.Key, error) {
	set, err := jwk.Parse(body, jwk.WithIgnoreParseError(true))
	if err != nil {
		return nil, errNoKeys
	}
	var keys []jwk.Key
	for n := range set.Len() {
		published, _ := set.Key(n)
		key, err := published.PublicKey()
		if err == nil && isSound(key) {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, errNoKeys
	}
	return keys, nil
}

// isSound checks an Ed25519 key, which jwx does not: verifying with one of the wrong size panics.
func isSound(key jwk.Key) bool {
	okp, isOKP := key.(jwk.OKPPublicKey)
	return !isOKP || ourjwk.Check(ed25519.PublicKey(okp.X())) == nil
}
