package signature

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	site     = "https://api.example.com"
	bot      = "https://bot.example"
	identity = bot + WellKnownPath
)

var noon = time.Unix(1_800_000_000, 0)

type keyFunc func(KeyRequest) (*Key, error)

func (f keyFunc) Key(_ context.Context, req KeyRequest) (*Key, error) { return f(req) }

// published serves keys as the directory of bot.
func published(keys ...*Key) KeySource {
	return keyFunc(func(req KeyRequest) (*Key, error) {
		for _, k := range keys {
			if req.Agent == identity && req.KeyID == k.Thumbprint() {
				return k, nil
			}
		}
		return nil, ErrUnknownKey
	})
}

// An agent signs bases that the test spells out, so that a fault shared by the
// package's signer and verifier cannot hide.
type agent struct {
	secret ed25519.PrivateKey
	key    *PrivateKey
}

func newAgent(tb testing.TB) agent {
	tb.Helper()
	_, secret, err := ed25519.GenerateKey(nil)
	require.NoError(tb, err)
	key, err := NewPrivateKey(secret)
	require.NoError(tb, err)
	return agent{secret, key}
}

// params returns profile parameters, with times in seconds from noon.
func (a agent) params(created, expires int64) string {
	return fmt.Sprintf(`;created=%d;expires=%d;keyid=%q;tag="web-bot-auth"`, noon.Unix()+created, noon.Unix()+expires, a.key.Public().Thumbprint())
}

// sign adds a signature over the given lines of a base.
func (a agent) sign(r *http.Request, label, params string, lines ...string) *http.Request {
	var ids []string
	for _, line := range lines {
		id, _, _ := strings.Cut(line, ": ")
		ids = append(ids, id)
	}
	input := "(" + strings.Join(ids, " ") + ")" + params
	base := strings.Join(append(lines, `"@signature-params": `+input), "\n")
	r.Header.Add(inputField, label+"="+input)
	r.Header.Add(signatureField, label+"="+byteSequence(ed25519.Sign(a.secret, []byte(base))))
	return r
}

const (
	authorityLine = `"@authority": api.example.com`
	agentLine     = `"signature-agent": "` + bot + `"`
)

// incoming returns a request as a server sees it.
func incoming(agentValue string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/a?b=c", nil)
	r.Host = "api.example.com"
	if agentValue != "" {
		r.Header.Set(agentField, agentValue)
	}
	return r
}

func (a agent) signed() *http.Request {
	return a.sign(incoming(`"`+bot+`"`), "sig1", a.params(0, 60), authorityLine, agentLine)
}

func newVerifier(tb testing.TB, keys KeySource, origins ...string) *Verifier {
	tb.Helper()
	v, err := NewVerifier(VerifierConfig{Keys: keys, Origins: origins})
	require.NoError(tb, err)
	return v
}

func (a agent) verify(tb testing.TB, r *http.Request) Result {
	tb.Helper()
	return newVerifier(tb, published(a.key.Public()), site).Verify(tb.Context(), Request{HTTP: r, Now: noon})
}

func requireResult(tb testing.TB, got Result, outcome Outcome, reason Reason) {
	tb.Helper()
	require.Equal(tb, reason, got.Reason, got.Detail)
	require.Equal(tb, outcome, got.Outcome)
	require.Equal(tb, outcome == OutcomeVerified, got.Detail == "")
}

func readRequest(tb testing.TB, raw string) *http.Request {
	tb.Helper()
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(raw)))
	require.NoError(tb, err)
	return r
}

// componentValue returns what a base holds for the component with this identifier.
func componentValue(m Message, id string) (string, error) {
	signatures, err := Parse(http.Header{inputField: {"s=(" + id + ")"}, signatureField: {"s=::"}})
	if err != nil {
		return "", err
	}
	base, err := signatures[0].Base(m)
	line, _, _ := strings.Cut(base, "\n")
	return strings.TrimPrefix(line, id+": "), err
}
