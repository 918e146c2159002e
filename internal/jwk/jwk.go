// Package jwk converts between JSON Web Keys and the standard library's key
// types. It is the module's only user of jwx, and adds the checks of key
// material that jwx leaves out.
package jwk

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"

	jwx "github.com/lestrrat-go/jwx/v2/jwk"
	"github.com/oasisprotocol/curve25519-voi/curve"
)

// RSA moduli outside these sizes are refused: smaller ones are weak, and
// larger ones let a stranger choose how long a verification takes.
const (
	minRSABits = 2048
	maxRSABits = 4096
)

// material holds the members that make up a public key. jwx sees no others,
// so an oddly spelled optional member cannot cost a signer its key.
type material struct {
	Type  string `json:"kty"`
	Curve string `json:"crv,omitempty"`
	X     string `json:"x,omitempty"`
	Y     string `json:"y,omitempty"`
	N     string `json:"n,omitempty"`
	E     string `json:"e,omitempty"`
}

// ParsePublic returns the public key in one JWK. The key has passed [Check].
func ParsePublic(data []byte) (crypto.PublicKey, error) {
	var m material
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, fmt.Errorf("not a JWK: %w", err)
	}
	supported := m.Type == "RSA" ||
		m.Type == "OKP" && m.Curve == "Ed25519" ||
		m.Type == "EC" && (m.Curve == "P-256" || m.Curve == "P-384")
	if !supported {
		return nil, fmt.Errorf("kty %.32q with crv %.32q is not supported; use Ed25519, P-256, P-384 or RSA", m.Type, m.Curve)
	}
	data, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	key, err := jwx.ParseKey(data)
	if err != nil {
		return nil, fmt.Errorf("not a JWK: %w", err)
	}
	pub, err := publicKey(key)
	if err != nil {
		return nil, err
	}
	if err := Check(pub); err != nil {
		return nil, err
	}
	return pub, nil
}

func publicKey(key jwx.Key) (crypto.PublicKey, error) {
	switch k := key.(type) {
	case jwx.OKPPublicKey:
		return ed25519.PublicKey(k.X()), nil
	case jwx.ECDSAPublicKey:
		c, size := elliptic.P256(), 32
		if k.Crv() == "P-384" {
			c, size = elliptic.P384(), 48
		}
		if len(k.X()) != size || len(k.Y()) != size {
			return nil, fmt.Errorf("x and y of a %s key must be %d bytes each", k.Crv(), size)
		}
		return ecdsa.ParseUncompressedPublicKey(c, slices.Concat([]byte{4}, k.X(), k.Y()))
	case jwx.RSAPublicKey:
		e := new(big.Int).SetBytes(k.E())
		if e.BitLen() > 31 {
			return nil, errors.New("the RSA exponent is larger than 31 bits")
		}
		return &rsa.PublicKey{N: new(big.Int).SetBytes(k.N()), E: int(e.Int64())}, nil
	}
	return nil, errors.New("not a public key")
}

// Check reports whether pub is of a supported type and fit to verify with.
func Check(pub crypto.PublicKey) error {
	switch k := pub.(type) {
	case ed25519.PublicKey:
		return checkEd25519(k)
	case *ecdsa.PublicKey:
		if k.Curve != elliptic.P256() && k.Curve != elliptic.P384() {
			return errors.New("an ECDSA key must be on P-256 or P-384")
		}
		_, err := k.Bytes()
		return err
	case *rsa.PublicKey:
		if k.N == nil || k.N.BitLen() < minRSABits || k.N.BitLen() > maxRSABits {
			return fmt.Errorf("an RSA key must have %d to %d bits", minRSABits, maxRSABits)
		}
		if k.N.Bit(0) == 0 || k.E < 3 || k.E%2 == 0 {
			return errors.New("an RSA key needs an odd modulus and an odd exponent of at least 3")
		}
		return nil
	}
	return fmt.Errorf("a key of type %T is not supported; use Ed25519, P-256, P-384 or RSA", pub)
}

func checkEd25519(pub ed25519.PublicKey) error {
	var (
		encoded curve.CompressedEdwardsY
		point   curve.EdwardsPoint
	)
	if _, err := encoded.SetBytes(pub); err != nil {
		return fmt.Errorf("an Ed25519 key has %d bytes, not %d", ed25519.PublicKeySize, len(pub))
	}
	if _, err := point.SetCompressedY(&encoded); err != nil {
		return errors.New("the Ed25519 key is not a point on the curve")
	}
	if point.IsSmallOrder() {
		return errors.New("the Ed25519 key has small order, so anyone can sign for it")
	}
	if !encoded.IsCanonicalVartime() {
		return errors.New("the Ed25519 key is not canonically encoded")
	}
	return nil
}

// Thumbprint returns the RFC 7638 SHA-256 thumbprint of pub, in base64url.
func Thumbprint(pub crypto.PublicKey) (string, error) {
	key, err := jwx.FromRaw(pub)
	if err != nil {
		return "", err
	}
	sum, err := key.Thumbprint(crypto.SHA256)
	return base64.RawURLEncoding.EncodeToString(sum), err
}

// MarshalPublic returns pub as a JWK whose kid is its thumbprint, with any
// extra members.
func MarshalPublic(pub crypto.PublicKey, extra map[string]any) ([]byte, error) {
	return marshal(pub, pub, extra)
}

// MarshalPrivate returns key, secret included, as a JWK whose kid is its thumbprint.
func MarshalPrivate(key crypto.Signer) ([]byte, error) {
	return marshal(key, key.Public(), nil)
}

func marshal(raw any, pub crypto.PublicKey, extra map[string]any) ([]byte, error) {
	key, err := jwx.FromRaw(raw)
	if err != nil {
		return nil, err
	}
	thumbprint, err := Thumbprint(pub)
	if err != nil {
		return nil, err
	}
	err = key.Set(jwx.KeyIDKey, thumbprint)
	for name, value := range extra {
		err = errors.Join(err, key.Set(name, value))
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(key)
}
