package directory

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/dunglas/httpsfv"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/signature"
)

func record(h http.Handler, method, host string) *httptest.ResponseRecorder {
	w, req := httptest.NewRecorder(), httptest.NewRequest(method, signature.WellKnownPath, nil)
	req.Host = host
	h.ServeHTTP(w, req)
	return w
}

// The base is written out and checked by the standard library, so that a fault
// shared by our signer and verifier cannot hide.
func TestHandlerSignsWithEveryKey(t *testing.T) {
	keys := []*signature.PrivateKey{privateKey(t), privateKey(t)}
	h, err := NewHandler(HandlerConfig{
		Keys: keys, Hosts: []string{"Agent.test"}, MaxAge: 10 * time.Minute,
		Now: func() time.Time { return time.Unix(1800000000, 0) },
	})
	require.NoError(t, err)
	w := record(h, http.MethodGet, "AGENT.test:443")
	require.Equal(t, http.StatusOK, w.Code)
	assert.Equal(t, MediaType, w.Header().Get("Content-Type"))
	assert.Equal(t, "max-age=600, no-transform", w.Header().Get("Cache-Control"))
	assert.NotContains(t, w.Body.String(), `"d"`)
	sum := sha256.Sum256(w.Body.Bytes())
	digest := "sha-256=:" + base64.StdEncoding.EncodeToString(sum[:]) + ":"
	assert.Equal(t, digest, w.Header().Get("Content-Digest"))

	var body struct{ Keys []struct{ X, Kid string } }
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &body))
	require.Len(t, body.Keys, len(keys))
	inputs, err := httpsfv.UnmarshalDictionary(w.Header().Values("Signature-Input"))
	require.NoError(t, err)
	sigs, err := httpsfv.UnmarshalDictionary(w.Header().Values("Signature"))
	require.NoError(t, err)
	require.Len(t, inputs.Names(), len(keys))
	for i, label := range inputs.Names() {
		input, _ := inputs.Get(label)
		params, err := httpsfv.Marshal(httpsfv.List{input})
		require.NoError(t, err)
		thumbprint := keys[i].Public().Thumbprint()
		assert.Equal(t, thumbprint, body.Keys[i].Kid)
		for _, want := range []string{
			`("@authority";req "content-digest")`, "created=1800000000", "expires=1800087000",
			`keyid="` + thumbprint + `"`, `tag="http-message-signatures-directory"`,
		} {
			assert.Contains(t, params, want)
		}
		public, err := base64.RawURLEncoding.DecodeString(body.Keys[i].X)
		require.NoError(t, err)
		sig, _ := sigs.Get(label)
		base := fmt.Sprintf("\"@authority\";req: agent.test\n\"content-digest\": %s\n\"@signature-params\": %s", digest, params)
		assert.True(t, ed25519.Verify(public, []byte(base), sig.(httpsfv.Item).Value.([]byte)))
	}

	head := record(h, http.MethodHead, "agent.test")
	assert.Equal(t, w.Header(), head.Header())
	assert.Empty(t, head.Body.String())

	other := record(h, http.MethodGet, "other.test")
	assert.Equal(t, w.Body.String(), other.Body.String())
	assert.Empty(t, other.Header().Values("Signature"))

	post := record(h, http.MethodPost, "agent.test")
	assert.Equal(t, http.StatusMethodNotAllowed, post.Code)
	assert.Equal(t, "GET, HEAD", post.Header().Get("Allow"))
}

func TestHandlerWithTheMostKeysCanBeFetched(t *testing.T) {
	var keys []*signature.PrivateKey
	for range maxKeys {
		keys = append(keys, privateKey(t))
	}
	h, err := NewHandler(HandlerConfig{Keys: keys})
	require.NoError(t, err)
	assert.NoError(t, newRig(t, h.ServeHTTP).ask(signature.WellKnownPath, keys[maxKeys-1].Public()))
}

func TestHandlerConfigFaults(t *testing.T) {
	_, err := NewHandler(HandlerConfig{})
	assert.ErrorContains(t, err, "Keys has 0 keys")

	key := privateKey(t)
	_, err = NewHandler(HandlerConfig{
		Keys: []*signature.PrivateKey{key, nil, key, {}}, Hosts: []string{"https://a.test", "", "a.test/"}, MaxAge: 3600,
	})
	for _, want := range []string{"Keys[1] is empty", "Keys[2] repeats", "Keys[3] is empty", "Hosts[0]", "Hosts[1]", "Hosts[2]", "MaxAge"} {
		assert.ErrorContains(t, err, want)
	}
}
