package signature

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryAlgorithm(t *testing.T) {
	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	p384, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	require.NoError(t, err)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	for algorithm, secret := range map[Algorithm]crypto.Signer{
		Ed25519: newAgent(t).secret, ECDSAP256SHA256: p256, ECDSAP384SHA384: p384, RSAPSSSHA512: rsaKey, RSAV15SHA256: rsaKey,
	} {
		t.Run(string(algorithm), func(t *testing.T) {
			private, err := NewPrivateKey(secret)
			require.NoError(t, err)
			data, err := json.Marshal(private.Public())
			require.NoError(t, err)
			public, err := ParseKey(data)
			require.NoError(t, err)

			m := Message{Request: incoming(""), Response: &http.Response{StatusCode: http.StatusOK}}
			p := Params{Label: "a", Components: []string{"@status", "@authority;req"}, Created: noon, Expires: noon, KeyID: "k", Tag: "t", Nonce: `"n\`, Algorithm: algorithm}
			require.NoError(t, Sign(m, private, p))
			require.ErrorContains(t, Sign(m, private, p), "already")
			require.NoError(t, Sign(m, private, Params{Label: "b"}))
			signatures, err := Parse(m.Response.Header)
			require.NoError(t, err)
			require.Len(t, signatures, 2)
			assert.Equal(t, p, signatures[0].Params)
			assert.NoError(t, signatures[0].Verify(m, public))
			assert.NoError(t, signatures[1].Verify(m, public))
			m.Request.Host = "other.example"
			assert.Error(t, signatures[0].Verify(m, public))
		})
	}
}

func TestSignerOverTheWire(t *testing.T) {
	a := newAgent(t)
	results := make(chan Result, 1)
	var v *Verifier
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		results <- v.Verify(r.Context(), Request{HTTP: r})
	}))
	v = newVerifier(t, published(a.key.Public()), "https://"+server.Listener.Addr().String())
	server.StartTLS()
	defer server.Close()
	for _, dictionary := range []bool{false, true} {
		signer, err := NewSigner(SignerConfig{Key: a.key, Agent: bot, Dictionary: dictionary, Components: []string{
			"@authority", "@method", "@scheme", "@target-uri", "@request-target", "@path", "@query",
			`@query-param;name="q"`, "Content-Digest", "content-length", "host",
		}})
		require.NoError(t, err)
		r, err := http.NewRequest(http.MethodPost, server.URL+"/a%2Fb|c?q=x+y;z", strings.NewReader("body"))
		require.NoError(t, err)
		require.ErrorContains(t, signer.Sign(r, time.Now()), "content-digest")
		require.Empty(t, r.Header)
		r.Header.Set(digestField, ContentDigest([]byte("body")))
		require.NoError(t, signer.Sign(r, time.Now()))
		resp, err := server.Client().Do(r)
		require.NoError(t, err)
		resp.Body.Close()
		requireResult(t, <-results, OutcomeVerified, "")
	}
}

func TestSignerDefaults(t *testing.T) {
	a, r := newAgent(t), incoming("stale")
	signer, err := NewSigner(SignerConfig{Key: a.key, Agent: bot})
	require.NoError(t, err)
	require.NoError(t, signer.Sign(r, noon))
	first := a.verify(t, r)
	require.NoError(t, signer.Sign(r, noon))
	second := a.verify(t, r)
	requireResult(t, second, OutcomeVerified, "")
	assert.NotEqual(t, first.Nonce, second.Nonce)
	assert.Equal(t, []string{`"` + bot + `"`}, r.Header[agentField])
	assert.Equal(t, []string{fmt.Sprintf(
		`sig1=("@authority" "signature-agent");created=1800000000;expires=1800000060;keyid=%q;alg="ed25519";nonce=%q;tag="web-bot-auth"`,
		a.key.Public().Thumbprint(), second.Nonce)}, r.Header[inputField])
}
