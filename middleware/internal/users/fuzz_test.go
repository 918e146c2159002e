package users

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/lestrrat-go/jwx/v2/jwa"
	"github.com/lestrrat-go/jwx/v2/jws"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	testissuer "github.com/botbudget/botbudget/internal/testenv/issuer"
)

const audience = "https://api.example.com"

func base64URL(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

// resolverOf returns the issuer, and what says whom a token of its makes an account, if anyone.
func resolverOf(f *testing.F) (*testissuer.Server, func(t *testing.T, token string) identity.Identity) {
	var clock testenv.Clock
	server := testissuer.New(audience, clock.Now)
	f.Cleanup(server.Close)
	memory := NewMemory(nil, nil, slog.New(slog.DiscardHandler))
	f.Cleanup(memory.Close)
	settings := Issuer{Issuer: server.URL, Audience: audience, JWKSURL: server.URL + "/jwks", TierClaim: "plan", OrgClaim: "org.id"}
	users := memory.For([]Issuer{settings}, nil, []identity.Tier{identity.TierInternal, "pro"})
	resolve := func(t *testing.T, token string) identity.Identity {
		clock.Step(10 * time.Millisecond) // which pays for one forgery
		r := &http.Request{Header: http.Header{"Authorization": {"Bearer " + token}}}
		id, _ := users.Resolve(t.Context(), identity.Request{HTTP: r, Addr: netip.MustParseAddr("192.0.2.1"), Now: clock.Now()})
		return id
	}
	require.Eventually(f, func() bool {
		r := &http.Request{Header: http.Header{"Authorization": {"Bearer " + server.Token("ann", nil, nil)}}}
		_, err := users.Resolve(f.Context(), identity.Request{HTTP: r, Now: clock.Now()})
		return err == nil
	}, time.Minute, time.Millisecond, "the keys were not fetched")
	return server, resolve
}

// A header or claims that the issuer did not sign make no account, whatever signature follows.
func FuzzForgedToken(f *testing.F) {
	server, resolve := resolverOf(f)
	const claims = `{"iss":"ISSUER","aud":"` + audience + `","sub":"eve","exp":4e9}`
	for _, header := range []string{`{"alg":"EdDSA"}`, `{"alg":"none"}`, `{"alg":"HS256","kid":"a"}`, `{"alg":"EdDSA","b64":false,"crit":["b64"]}`} {
		f.Add(header, claims, "")
	}
	f.Fuzz(func(t *testing.T, header, claims, signature string) {
		unsigned := base64URL(header) + "." + base64URL(strings.ReplaceAll(claims, "ISSUER", server.URL)) + "."
		borrowed := strings.Split(server.Token("ann", nil, nil), ".")[2]
		for _, token := range []string{unsigned + base64URL(signature), unsigned + borrowed, header + "." + claims + "." + signature} {
			require.Empty(t, resolve(t, token).Subject, token)
		}
	})
}

// Whatever else a signed token claims, it makes its own subject an account, or nobody.
func FuzzSignedClaims(f *testing.F) {
	server, resolve := resolverOf(f)
	for _, changes := range []string{`{}`, `{"plan":"internal","org":{"id":7}}`, `{"aud":["a","b"],"nbf":1e10}`, `{"sub":1,"exp":"0","iss":null}`} {
		f.Add(changes)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var changes testissuer.Claims
		if json.Unmarshal([]byte(text), &changes) != nil {
			return
		}
		id := resolve(t, server.Token("ann", nil, changes))
		if id.Subject == "" {
			require.NotEmpty(t, changes, "a good token made no account")
			return
		}
		subject, changed := changes["sub"]
		if !changed {
			subject = "ann"
		}
		require.Equal(t, fmt.Sprint(subject, "@", server.URL), id.Subject)
		require.NotContains(t, changes, "iss")
		if other, changed := changes["aud"]; changed {
			require.Contains(t, other, audience)
		}
		require.Contains(t, []identity.Tier{identity.TierAccount, "pro"}, id.Tier)
		require.LessOrEqual(t, len(id.Org), maxText)
	})
}

// Whatever an issuer publishes, a signature that nobody made is good under none of its keys.
func FuzzKeySet(f *testing.F) {
	public := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))[ed25519.SeedSize:]
	f.Add(`{"keys":[{"kty":"unheard-of"},{"kty":"OKP","crv":"Ed25519","x":"` + base64URL(string(public)) + `"}]}`)
	f.Add(`{"keys":[{"kty":"RSA","e":"AQAB","n":"` + base64URL(strings.Repeat("\xff", 256)) + `"},{"kty":"oct","k":"AA"}]}`)
	f.Add(`{"kty":"EC","crv":"P-256","x":"f83OJ3D2xF1Bg8vub9tLe1gHMzV76e8Tus9uPHvRVEU","y":"x_FEzRu9m36HLN_tue659LNpXW6pCyStikYjKIWI5a0"}`)
	f.Add(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":"AA"},{"kty":"EC","crv":"P-256","x":"AA","y":"AA"},{"kty":"RSA","e":"AA","n":"AA"}]}`)
	f.Fuzz(func(t *testing.T, published string) {
		keys, err := parseKeys([]byte(published))
		require.Equal(t, err == nil, len(keys) > 0)
		for algorithm, size := range map[jwa.SignatureAlgorithm]int{jwa.EdDSA: 64, jwa.ES256: 64, jwa.RS256: 256, jwa.PS256: 256} {
			token := base64URL(`{"alg":"`+algorithm.String()+`"}`) + ".e30." + base64URL(strings.Repeat("\x01", size))
			message, err := jws.Parse([]byte(token))
			require.NoError(t, err)
			header := message.Signatures()[0].ProtectedHeaders()
			for i, key := range keys {
				require.False(t, suits(key, header) && verifies([]byte(token), header, keys[i:i+1]))
			}
		}
	})
}

// An account is what encoding/json finds in the answer, within bounds.
func FuzzLookupAnswer(f *testing.F) {
	f.Add(`{"id":"ann","org":7,"plan":{"name":"pro"},"quotas":{"month":5,"day":"x","hour":-1},"billing_day":"17"}`)
	f.Add(`{"id":1e3,"id":null,"plan.name":[],"quotas":{"a":9223372036854775807},"billing_day":32}`)
	f.Fuzz(func(t *testing.T, text string) {
		got := (&Fields{Tier: "plan.name"}).read(membersOf([]byte(text)))
		require.LessOrEqual(t, max(len(got.id), len(got.org), len(got.tier)), maxText)
		require.True(t, got.billingDay >= 0 && got.billingDay <= 31)
		if !json.Valid([]byte(text)) {
			require.Empty(t, got.id)
			return
		}
		var want map[string]any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&want)
		switch id := want["id"].(type) {
		case string, json.Number:
			if text := fmt.Sprint(id); len(text) <= maxText {
				require.Equal(t, text, got.id)
			}
		default:
			require.Empty(t, got.id)
		}
		stated, _ := want["quotas"].(map[string]any)
		for name, quota := range got.quotas.All() {
			require.Contains(t, stated, name)
			require.Positive(t, quota)
		}
	})
}

// The application is sent the credential that is remembered, and no other cookie.
func FuzzCredential(f *testing.F) {
	f.Add("bEARER  a b", "theme=dark; session=\"a%20b\" ;session=c")
	f.Add("\xc3 a", "session=;xsession=1")
	l := newLookup(Lookup{Headers: []string{"authorization"}, Cookies: []string{"session"}}, nil)
	f.Fuzz(func(t *testing.T, authorization, cookies string) {
		c, ok := l.credentialIn(&http.Request{Header: http.Header{"Authorization": {authorization}, "Cookie": {cookies}}})
		if !ok {
			return
		}
		sent := l.headerFor(&c)
		if cookie := sent.Get("Cookie"); cookie != "" {
			require.Regexp(t, `^session=[^;]+$`, cookie)
			require.Contains(t, cookies, cookie)
		}
		invented := l.invent(l.shapeOf(&c))
		require.NotEqual(t, c.name(), invented.name())
		if isASCII := utf8.RuneCountInString(authorization) == len(authorization) && utf8.ValidString(authorization); isASCII {
			again, _ := l.credentialIn(&http.Request{Header: sent})
			require.Equal(t, c, again)
			require.Equal(t, l.shapeOf(&c), l.shapeOf(&invented))
		}
	})
}
