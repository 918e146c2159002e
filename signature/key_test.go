package signature

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// withMember returns the key's JWK with one more member.
func withMember(t *testing.T, k *Key, member string) []byte {
	t.Helper()
	data, err := json.Marshal(k)
	require.NoError(t, err)
	return fmt.Appendf(data[:len(data)-1], ",%s}", member)
}

func okp(x []byte) string {
	return fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","x":%q}`, base64.RawURLEncoding.EncodeToString(x))
}

func TestParseKeyMembers(t *testing.T) {
	public := newAgent(t).key.Public()
	for _, member := range []string{`"alg":"EdDSA"`, `"alg":"Ed25519"`, `"alg":"ed25519"`, `"key_ops":["verify","x"]`, `"x5c":7`, `"exp":null`} {
		key, err := ParseKey(withMember(t, public, member))
		require.NoError(t, err, member)
		assert.Equal(t, Ed25519, key.Algorithm())
		assert.Equal(t, public.Thumbprint(), key.ID())
		assert.Nil(t, key.expanded.Load(), "a key is expanded only when used")
	}
	for _, member := range []string{`"alg":"ES256"`, `"alg":"HS256"`, `"use":"enc"`, `"key_ops":["encrypt"]`, `"d":"AA"`, `"exp":1e99`, `"exp":"soon"`, `"pad":"` + strings.Repeat("a", maxJWKBytes) + `"`} {
		_, err := ParseKey(withMember(t, public, member))
		assert.Error(t, err, "%.40s", member)
	}
	key, err := ParseKey(withMember(t, public, `"nbf":1767225600000,"exp":1767225660`))
	require.NoError(t, err)
	key, err = ParseKey(withMember(t, key, `"other":0`))
	require.NoError(t, err)
	notBefore, expires := key.Validity()
	assert.EqualValues(t, 1767225600, notBefore.Unix())
	assert.EqualValues(t, 1767225660, expires.Unix())
}

func TestParseKeyRefusesBadMaterial(t *testing.T) {
	ones := func(n int) string { return base64.RawURLEncoding.EncodeToString(bytes.Repeat([]byte{0xff}, n)) }
	rsaKey := func(n int, e string) string { return fmt.Sprintf(`{"kty":"RSA","n":%q,"e":%q}`, ones(n), e) }
	ecKey := func(n int) string { return fmt.Sprintf(`{"kty":"EC","crv":"P-256","x":%q,"y":%[1]q}`, ones(n)) }
	cases := map[string]string{
		okp([]byte{1, 2, 3}):                        "32 bytes",
		okp(append([]byte{2}, make([]byte, 31)...)): "not a point",
		rsaKey(128, "AQAB"):                         "2048 to 4096",
		rsaKey(513, "AQAB"):                         "2048 to 4096",
		rsaKey(256, "AQ"):                           "exponent",
		rsaKey(256, ones(9)):                        "exponent",
		ecKey(31):                                   "32 bytes",
		ecKey(32):                                   "",
		`{"kty":"oct","k":"AAAA"}`:                  "not supported",
		`{"kty":"OKP","crv":"Ed25519"}`:             "",
		`[]`:                                        "not a JWK",
	}
	for _, point := range curve.EIGHT_TORSION {
		cases[okp(curve.NewCompressedEdwardsY().SetEdwardsPoint(point)[:])] = "small order"
	}
	for data, want := range cases {
		_, err := ParseKey([]byte(data))
		assert.ErrorContains(t, err, want, "%.80s", data)
	}
}

func TestPrivateKeyHidesItsSecret(t *testing.T) {
	a := newAgent(t)
	var out bytes.Buffer
	for _, v := range []any{a.key, *a.key, struct{ k PrivateKey }{*a.key}, SignerConfig{Key: a.key}} {
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]x %[1]d", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", v)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", v)
	}
	seed := a.secret.Seed()[:6]
	for _, spelling := range []string{
		string(seed), hex.EncodeToString(seed), strings.Trim(fmt.Sprintf("%d", seed), "[]"),
		strings.Trim(fmt.Sprintf("%#v", seed)[len("[]byte"):], "{}"),
		base64.StdEncoding.EncodeToString(seed), base64.URLEncoding.EncodeToString(seed),
	} {
		assert.NotContains(t, out.String(), spelling)
	}
}

// Ed25519 verifiers differ on points with a torsion part and on unreduced
// scalars, so the signatures here are built to have both.
func TestExpandedKeyAgreesWithStandardLibrary(t *testing.T) {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	verdicts := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		reduce := func(parts ...[]byte) *scalar.Scalar {
			sum := sha512.Sum512(slices.Concat(parts...))
			s, err := scalar.NewFromBytesModOrderWide(sum[:])
			require.NoError(t, err)
			return s
		}
		point := func(s *scalar.Scalar, torsion int) []byte {
			p := curve.NewEdwardsPoint().MulBasepoint(curve.ED25519_BASEPOINT_TABLE, s)
			return curve.NewCompressedEdwardsY().SetEdwardsPoint(p.Add(p, curve.EIGHT_TORSION[torsion]))[:]
		}
		message := rapid.SliceOf(rapid.Byte()).Draw(t, "message")
		secret, nonce := reduce(message), reduce(message, []byte("nonce"))
		if rapid.Bool().Draw(t, "small-order R") {
			nonce = scalar.New()
		}
		public := point(secret, rapid.IntRange(0, 7).Draw(t, "key torsion"))
		key, err := ParseKey([]byte(okp(public)))
		require.NoError(t, err)
		for torsion := range 8 {
			r := point(nonce, torsion)
			s := scalar.New().Mul(reduce(r, public, message), secret)
			encoded, err := s.Add(s, nonce).MarshalBinary()
			require.NoError(t, err)
			sig := slices.Concat(r, encoded)

			slices.Reverse(encoded)
			new(big.Int).Add(order, new(big.Int).SetBytes(encoded)).FillBytes(encoded)
			slices.Reverse(encoded)
			flipped := slices.Clone(sig)
			flipped[rapid.IntRange(0, 63).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")

			for _, sig := range [][]byte{sig, slices.Concat(r, encoded), flipped, sig[:63], append(sig, 0), nil} {
				want := ed25519.Verify(public, message, sig)
				require.Equal(t, want, key.verify(Ed25519, message, sig))
				verdicts[want]++
			}
		}
	})
	assert.Len(t, verdicts, 2, "both verdicts must occur")
}
