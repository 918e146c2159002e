package signature

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/jwk"
	"github.com/botbudget/botbudget/internal/testenv"
)

func load[T any](t *testing.T, name string) (v T) {
	t.Helper()
	data, err := os.ReadFile(testenv.Data(t, "signatures/"+name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &v))
	require.NotEmpty(t, v)
	return v
}

type vectorKeys map[string]struct {
	Thumbprint, Alg string
	Public          json.RawMessage `json:"public_jwk"`
	Private         json.RawMessage `json:"private_jwk"`
}

func (keys vectorKeys) public(t *testing.T, name string) *Key {
	t.Helper()
	key, err := ParseKey(fmt.Appendf(nil, `{"alg":%q,%s`, keys[name].Alg, keys[name].Public[1:]))
	require.NoError(t, err)
	return key
}

type vector struct {
	Name, Label, Key  string
	Valid             bool
	Now               int64
	AgentForm         string          `json:"agent_form"`
	Base              string          `json:"signature_base"`
	Public            json.RawMessage `json:"public_jwk"`
	Request, Response *struct {
		Method, Scheme, Target, Body string
		Status                       int
		Headers                      [][2]string
	}
}

// parse returns the vector's message and signature, having checked its base.
func (v vector) parse(t *testing.T) (m Message, s Signature) {
	t.Helper()
	var header http.Header
	if r := v.Request; r != nil {
		raw := r.Method + " " + r.Target + " HTTP/1.1\r\n"
		for _, h := range r.Headers {
			raw += h[0] + ": " + h[1] + "\r\n"
		}
		m.Request, m.Scheme = readRequest(t, raw+"\r\n"+r.Body), r.Scheme
		header = m.Request.Header
	}
	if r := v.Response; r != nil {
		header = http.Header{}
		for _, h := range r.Headers {
			header.Add(h[0], h[1])
		}
		m.Response = &http.Response{StatusCode: r.Status, Header: header}
		if digest := header.Get(digestField); digest != "" {
			require.NoError(t, CheckContentDigest(digest, []byte(r.Body)))
		}
	}
	signatures, err := Parse(header)
	require.NoError(t, err)
	i := slices.IndexFunc(signatures, func(s Signature) bool { return s.Label == v.Label })
	require.GreaterOrEqual(t, i, 0)
	if v.Valid {
		base, err := signatures[i].Base(m)
		require.NoError(t, err)
		require.Equal(t, v.Base, base)
	}
	return m, signatures[i]
}

func TestVectorsOfRFC9421(t *testing.T) {
	keys := load[vectorKeys](t, "rfc9421-keys.json")
	for _, v := range load[[]vector](t, "rfc9421-cases.json") {
		t.Run(v.Name, func(t *testing.T) {
			m, s := v.parse(t)
			err := s.Verify(m, keys.public(t, v.Key))
			assert.Equal(t, v.Valid, err == nil, err)
		})
	}
	for _, v := range load[[]vector](t, "rfc9421-hmac-case.json") {
		m, s := v.parse(t)
		for name := range keys {
			s.Algorithm = ""
			assert.Error(t, s.Verify(m, keys.public(t, name)))
			s.Algorithm = "hmac-sha256"
			assert.ErrorContains(t, s.Verify(m, keys.public(t, name)), "not supported")
		}
	}
}

func TestVectorsOfKeys(t *testing.T) {
	keys := load[vectorKeys](t, "rfc9421-keys.json")
	for name, k := range keys {
		public := keys.public(t, name)
		assert.Equal(t, k.Thumbprint, public.Thumbprint())
		assert.True(t, public.isTestKey(), name)
		secret, err := jwk.ParsePrivate(k.Private)
		require.NoError(t, err)
		private, err := NewPrivateKey(secret)
		require.NoError(t, err)
		m := Message{Request: incoming("")}
		require.NoError(t, Sign(m, private, Params{Label: "s", Algorithm: Algorithm(k.Alg)}))
		signatures, err := Parse(m.Request.Header)
		require.NoError(t, err)
		assert.NoError(t, signatures[0].Verify(m, public))
	}
	for _, v := range load[[]struct {
		JWK        json.RawMessage
		Thumbprint string
	}](t, "jwk-thumbprints.json") {
		key, err := ParseKey(v.JWK)
		require.NoError(t, err)
		assert.Equal(t, v.Thumbprint, key.Thumbprint())
		assert.True(t, key.isTestKey())
	}
}

func TestVectorsOfComponents(t *testing.T) {
	for _, v := range load[[]struct {
		Scheme     string
		Raw        string `json:"raw_request"`
		Components []struct{ ID, Value string }
	}](t, "rfc9421-components.json") {
		for _, c := range v.Components {
			got, err := componentValue(Message{Request: readRequest(t, v.Raw), Scheme: v.Scheme}, c.ID)
			assert.NoError(t, err, c.ID)
			assert.Equal(t, c.Value, got, c.ID)
		}
	}
}

func TestVectorsOfSignedDirectories(t *testing.T) {
	for _, v := range load[[]vector](t, "signed-directories.json") {
		key, err := ParseKey(v.Public)
		require.NoError(t, err)
		m, s := v.parse(t)
		assert.NoError(t, s.Verify(m, key), v.Name)
	}
}

func TestVectorsOfWebBotAuth(t *testing.T) {
	keys := load[vectorKeys](t, "rfc9421-keys.json")
	for _, v := range load[[]vector](t, "webbotauth-requests.json") {
		t.Run(v.Name, func(t *testing.T) {
			m, s := v.parse(t)
			key, err := ParseKey(keys[v.Key].Public)
			require.NoError(t, err)
			require.NoError(t, s.Verify(m, key))
			verify := func(testKeys bool) Result {
				verifier, err := NewVerifier(VerifierConfig{
					Keys:             keyFunc(func(KeyRequest) (*Key, error) { return key, nil }),
					Origins:          []string{"https://example.com"},
					MaxLifetime:      101 * 365 * 24 * time.Hour,
					InsecureTestKeys: testKeys,
				})
				require.NoError(t, err)
				return verifier.Verify(t.Context(), Request{HTTP: m.Request, Now: time.Unix(v.Now, 0)})
			}
			got := verify(true)
			assert.Equal(t, v.Base, got.Base)
			if strings.HasPrefix(v.AgentForm, "absent") {
				requireResult(t, got, OutcomeUnverified, ReasonNoAgent)
				return
			}
			requireResult(t, got, OutcomeVerified, "")
			assert.Equal(t, "https://signature-agent.test"+WellKnownPath, got.Agent)
			requireResult(t, verify(false), OutcomeInvalid, ReasonTestKey)
		})
	}
}
