package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/fips140"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"

	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// An Algorithm is a name from the RFC 9421 registry.
type Algorithm string

// The supported algorithms.
const (
	Ed25519         Algorithm = "ed25519"
	ECDSAP256SHA256 Algorithm = "ecdsa-p256-sha256"
	ECDSAP384SHA384 Algorithm = "ecdsa-p384-sha384"
	RSAPSSSHA512    Algorithm = "rsa-pss-sha512"
	RSAV15SHA256    Algorithm = "rsa-v1_5-sha256"
)

func (a Algorithm) check() error {
	switch a {
	case Ed25519, ECDSAP256SHA256, ECDSAP384SHA384, RSAPSSSHA512, RSAV15SHA256:
		return nil
	}
	return fmt.Errorf("the algorithm %.32q is not supported; use ed25519 or another asymmetric algorithm of RFC 9421", a)
}

// prepare returns what the algorithm signs, and the options that say so.
func (a Algorithm) prepare(base []byte) ([]byte, crypto.SignerOpts) {
	switch a {
	case ECDSAP256SHA256, RSAV15SHA256:
		sum := sha256.Sum256(base)
		return sum[:], crypto.SHA256
	case ECDSAP384SHA384:
		sum := sha512.Sum384(base)
		return sum[:], crypto.SHA384
	case RSAPSSSHA512:
		sum := sha512.Sum512(base)
		return sum[:], &rsa.PSSOptions{SaltLength: sha512.Size, Hash: crypto.SHA512}
	}
	return base, crypto.Hash(0)
}

// choose returns the algorithm on which the key and an optional alg agree.
func (k *Key) choose(named Algorithm) (Algorithm, error) {
	if named == "" {
		if k.algorithm == "" {
			return "", errors.New("an RSA key needs an alg, in its JWK or in the signature")
		}
		return k.algorithm, nil
	}
	if err := named.check(); err != nil {
		return "", err
	}
	if named == k.algorithm || k.algorithm == "" && (named == RSAPSSSHA512 || named == RSAV15SHA256) {
		return named, nil
	}
	return "", fmt.Errorf("the algorithm %q does not fit the key", named)
}

// verify checks sig over base. The algorithm must come from choose.
func (k *Key) verify(a Algorithm, base, sig []byte) bool {
	signed, opts := a.prepare(base)
	switch public := k.public.(type) {
	case ed25519.PublicKey:
		return k.verifyEd25519(public, signed, sig)
	case *ecdsa.PublicKey:
		size := public.Params().BitSize / 8
		return len(sig) == 2*size &&
			ecdsa.Verify(public, signed, new(big.Int).SetBytes(sig[:size]), new(big.Int).SetBytes(sig[size:]))
	case *rsa.PublicKey:
		if pss, ok := opts.(*rsa.PSSOptions); ok {
			return rsa.VerifyPSS(public, pss.Hash, signed, sig, pss) == nil
		}
		return rsa.VerifyPKCS1v15(public, opts.HashFunc(), signed, sig) == nil
	}
	return false
}

// verifyEd25519 accepts exactly what crypto/ed25519 does, but keeps the
// decompressed key and its table of multiples between calls.
func (k *Key) verifyEd25519(public ed25519.PublicKey, message, sig []byte) bool {
	if fips140.Enabled() {
		return ed25519.Verify(public, message, sig)
	}
	expanded := k.expanded.Load()
	if expanded == nil {
		var err error
		if expanded, err = voi.NewExpandedPublicKey(voi.PublicKey(public)); err != nil {
			return false
		}
		k.expanded.Store(expanded)
	}
	return voi.VerifyExpandedWithOptions(expanded, message, sig, &voi.Options{Verify: voi.VerifyOptionsStdLib})
}

func (k *PrivateKey) sign(a Algorithm, base []byte) ([]byte, error) {
	signed, opts := a.prepare(base)
	sig, err := k.signer().Sign(rand.Reader, signed, opts)
	public, isECDSA := k.public.public.(*ecdsa.PublicKey)
	if err != nil || !isECDSA {
		return sig, err
	}
	// A crypto.Signer returns ASN.1; RFC 9421 wants r and s at a fixed width.
	var pair struct{ R, S *big.Int }
	bits := public.Params().BitSize
	if _, err := asn1.Unmarshal(sig, &pair); err != nil || pair.R.BitLen() > bits || pair.S.BitLen() > bits {
		return nil, errors.New("the signer returned a malformed ECDSA signature")
	}
	sig = make([]byte, bits/4)
	pair.R.FillBytes(sig[:bits/8])
	pair.S.FillBytes(sig[bits/8:])
	return sig, nil
}
