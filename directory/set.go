package directory

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/botbudget/botbudget/internal/bom"
	"github.com/botbudget/botbudget/signature"
)

// MediaType is the media type of a directory at [signature.WellKnownPath].
const MediaType = "application/http-message-signatures-directory+json"

const (
	maxBytes   = 64 << 10
	maxKeys    = 32
	maxIDBytes = 256
)

// A Set is the content of one directory.
type Set struct {
	Keys    []*signature.Key
	Skipped []error // Skipped says why each unusable key was left out.
}

// Parse reads a JWK Set, or one bare JWK, of at most 64 KiB and 32 keys. It
// ignores unknown members and a byte-order mark. An unusable key is reported in
// Skipped and does not spoil the others, so a Set may be empty without an error.
func Parse(body []byte) (Set, error) {
	if len(body) > maxBytes {
		return Set{}, fmt.Errorf("the key set is %d bytes long; the limit is %d", len(body), maxBytes)
	}
	jwks, err := splitKeys(bom.Decode(body))
	if err != nil {
		return Set{}, err
	}
	if len(jwks) > maxKeys {
		return Set{}, fmt.Errorf("the key set has %d keys; the limit is %d", len(jwks), maxKeys)
	}
	var set Set
	for i, jwk := range jwks {
		key, err := signature.ParseKey(jwk)
		if err == nil && len(key.ID()) > maxIDBytes {
			err = fmt.Errorf("its kid is longer than %d bytes", maxIDBytes)
		}
		if err != nil {
			set.Skipped = append(set.Skipped, fmt.Errorf("key %d: %w", i+1, err))
			continue
		}
		set.Keys = append(set.Keys, key)
	}
	return set, nil
}

// splitKeys returns the JWKs of a document, unparsed. Other JSON is an error
// rather than an empty set, or an error page sent with 200 would revoke every key.
func splitKeys(body []byte) ([]json.RawMessage, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(body, &members); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("the key set is not JSON: at byte %d: %w", syntax.Offset, err)
		}
		return nil, errors.New(`the key set is not a JSON object; write it as {"keys":[...]}`)
	}
	switch {
	case members["keys"] != nil:
		var jwks []json.RawMessage
		if json.Unmarshal(members["keys"], &jwks) != nil {
			return nil, errors.New(`the key set's "keys" is not an array`)
		}
		return jwks, nil
	case members["kty"] != nil:
		return []json.RawMessage{body}, nil
	}
	return nil, errors.New(`the key set has neither the "keys" of a JWK Set nor the "kty" of a JWK`)
}

// Find returns the key whose thumbprint is keyID, or else the first whose kid
// is, or nil. The thumbprint wins because a kid is only a label.
func (s Set) Find(keyID string) *signature.Key {
	if keyID == "" {
		return nil
	}
	for _, key := range s.Keys {
		if key.Thumbprint() == keyID {
			return key
		}
	}
	for _, key := range s.Keys {
		if key.ID() == keyID {
			return key
		}
	}
	return nil
}

// unknownKey is the error for a key that s lacks. It names a skipped key, which
// may be the one that was wanted.
func (s Set) unknownKey() error {
	if len(s.Skipped) == 0 {
		return signature.ErrUnknownKey
	}
	return fmt.Errorf("%w (%d skipped; %.200s)", signature.ErrUnknownKey, len(s.Skipped), s.Skipped[0].Error())
}
