package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/directory"
	"github.com/botbudget/botbudget/signature"
)

// oneKey is a signature.KeySource that gives the same key for every request.
type oneKey struct{ key *signature.Key }

func (o oneKey) Key(context.Context, signature.KeyRequest) (*signature.Key, error) { return o.key, nil }

func ask(t *testing.T, keys signature.KeySource, key *signature.PrivateKey, agent string, change func(http.Header)) (int, answer) {
	t.Helper()
	const origin = "https://verifier.example"
	verifier, err := signature.NewVerifier(signature.VerifierConfig{Keys: keys, Origins: []string{origin}})
	require.NoError(t, err)
	signer, err := signature.NewSigner(signature.SignerConfig{Key: key, Agent: agent})
	require.NoError(t, err)
	r, w := httptest.NewRequest(http.MethodGet, origin+"/", nil), httptest.NewRecorder()
	require.NoError(t, signer.Sign(r, time.Now()))
	change(r.Header)
	explain(verifier).ServeHTTP(w, r)
	var got answer
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &got))
	return w.Code, got
}

func TestAnswers(t *testing.T) {
	const agent = "https://agent.example/keys"
	key, err := signature.GenerateKey()
	require.NoError(t, err)
	keys := oneKey{key.Public()}
	for _, tc := range []struct {
		status  int
		reason  signature.Reason
		hasBase bool
		change  func(http.Header)
	}{
		{200, "", true, func(http.Header) {}},
		{401, signature.ReasonNoSignature, false, func(h http.Header) { clear(h) }},
		{401, signature.ReasonBadSignature, true, func(h http.Header) { h.Set("Signature-Agent", `"`+agent+`?x"`) }},
		{400, signature.ReasonMalformed, false, func(h http.Header) { h.Set("Signature-Input", "(") }},
	} {
		status, got := ask(t, keys, key, agent, tc.change)
		assert.Equal(t, tc.status, status)
		assert.Equal(t, tc.reason, got.Reason)
		if tc.hasBase {
			assert.Contains(t, got.Base, `"@authority": verifier.example`)
		}
	}
}

func TestFetchErrorsAreWithheld(t *testing.T) {
	key, err := signature.GenerateKey()
	require.NoError(t, err)
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	var answers []answer
	for _, allowPrivate := range []bool{false, true} { // a refused address, then an untrusted certificate
		keys := directory.NewCache(directory.CacheConfig{InsecureAllowPrivate: allowPrivate})
		status, got := ask(t, keys, key, server.URL, func(http.Header) {})
		keys.Close()
		assert.Equal(t, http.StatusUnauthorized, status)
		assert.Equal(t, signature.ReasonDirectoryUnavailable, got.Reason)
		assert.NotContains(t, got.Detail, "127.0.0.1")
		answers = append(answers, got)
	}
	assert.Equal(t, answers[0].Detail, answers[1].Detail)
}
