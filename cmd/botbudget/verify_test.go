package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/botbudget/botbudget/signature"
)

const agentURL = "https://agent.example/keys?v=1,2"

// signedRequest returns a request signed at Unix time 1700000000, as sent on
// the wire, and the file that holds its key.
func signedRequest(t *testing.T, agent, body string) (wire, keysFile string) {
	t.Helper()
	key, err := signature.GenerateKey()
	require.NoError(t, err)
	cfg := signature.SignerConfig{Key: key, Agent: agent, Components: []string{"@target-uri"}}
	r, err := http.NewRequest(http.MethodGet, "https://api.example.com/a?b=c", strings.NewReader(body))
	require.NoError(t, err)
	if body != "" {
		sum := sha256.Sum256([]byte(body))
		r.Header.Set("Content-Digest", "sha-256=:"+base64.StdEncoding.EncodeToString(sum[:])+":")
		cfg.Components = append(cfg.Components, "content-digest")
	}
	signer, err := signature.NewSigner(cfg)
	require.NoError(t, err)
	require.NoError(t, signer.Sign(r, time.Unix(1700000000, 0)))
	var text strings.Builder
	require.NoError(t, r.Write(&text))
	jwk, err := json.Marshal(key.Public())
	require.NoError(t, err)
	return text.String(), writeFile(t, "keys.json", `{"keys":[`+string(jwk)+`]}`)
}

// verify runs the command and checks what holds for every verdict.
func verify(t *testing.T, stdin string, args ...string) map[string]string {
	t.Helper()
	status, stdout, stderr := call(t, stdin, append([]string{"verify", "--at", "1700000001"}, args...)...)
	var got map[string]string
	require.NoError(t, json.Unmarshal([]byte(stdout), &got), stderr)
	assert.Equal(t, []string{"agent", "base", "detail", "keyid", "outcome", "reason"}, slices.Sorted(maps.Keys(got)))
	if got["outcome"] == "verified" {
		assert.Equal(t, exitOK, status)
	} else {
		assert.Equal(t, exitFailed, status)
	}
	return got
}

func TestVerifyReadsRequestsAsSaved(t *testing.T) {
	wire, keys := signedRequest(t, agentURL, "")
	want := verify(t, wire, "--keys", agentURL+"="+keys)
	require.Equal(t, "verified", want["outcome"], want)
	assert.Equal(t, "https://agent.example/keys", want["agent"])
	assert.Contains(t, want["base"], `"@target-uri": https://api.example.com/a?b=c`)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(wire)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"LF":               strings.ReplaceAll(wire, "\r\n", "\n"),
		"no blank line":    strings.TrimSuffix(wire, "\r\n"),
		"no final newline": strings.TrimSpace(wire),
		"extra lines":      "\n" + wire + "\n\n",
		"UTF-8 mark":       "\ufeff" + wire,
		"UTF-16":           utf16,
	} {
		assert.Equal(t, want, verify(t, "", "--keys", agentURL+"="+keys, writeFile(t, "request.http", text)), name)
	}
}

func TestVerifyOutcomes(t *testing.T) {
	const body = "\xff\r\n\r\n{}"
	wire, keys := signedRequest(t, agentURL, body)
	pinned := "--keys=" + agentURL + "=" + keys
	for name, tc := range map[string]struct {
		stdin, want string
		args        []string
	}{
		"binary body":      {wire, "verified ", []string{pinned}},
		"editor's newline": {wire + "\n", "verified ", []string{pinned, "-"}},
		"unsigned":         {"GET / HTTP/1.1\nHost: api.example.com", "unsigned no-signature", nil},
		"other target":     {strings.Replace(wire, "b=c", "b=d", 1), "invalid bad-signature", []string{pinned}},
		"other body":       {strings.TrimSuffix(wire, "{}") + "[]", "invalid content-digest-wrong", []string{pinned}},
		"short body":       {strings.TrimSuffix(wire, "}"), "unverified body-unchecked", []string{pinned}},
		"no length":        {strings.Replace(wire, "Content-Length: 7\r\n", "", 1), "unverified body-unchecked", []string{pinned}},
		"later":            {wire, "invalid expired", []string{pinned, "--at=1700001000"}},
		"long lifetime":    {wire, "invalid bad-lifetime", []string{pinned, "--max-lifetime=10s"}},
		"other agent's":    {wire, "unverified directory-unavailable", []string{"--keys=https://other.example=" + keys}},
		"key not listed":   {wire, "unverified unknown-key", []string{"--keys=" + agentURL + "=" + writeFile(t, "none", `{"keys":[]}`)}},
		"not a directory":  {wire, "unverified directory-unavailable", []string{"--keys=" + agentURL + "=" + writeFile(t, "page", "<html>")}},
	} {
		got := verify(t, tc.stdin, tc.args...)
		assert.Equal(t, tc.want, got["outcome"]+" "+got["reason"], name)
	}
}

func TestVerifyDoesNotFetchFromPrivateAddresses(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	wire, _ := signedRequest(t, server.URL, "")
	got := verify(t, wire)
	assert.Equal(t, "directory-unavailable", got["reason"])
	assert.Contains(t, got["detail"], "public")
}
