package signature

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAgentForms(t *testing.T) {
	a := newAgent(t)
	const quoted, other = `"` + bot + `"`, `"https://other.example"`
	for name, tt := range map[string]struct {
		field, line string
		outcome     Outcome
		reason      Reason
	}{
		"String":                {quoted, agentLine, Verified, ""},
		"unquoted":              {bot, `"signature-agent": ` + bot, Verified, ""},
		"Dictionary":            {"x=" + other + ", sig1=" + quoted, `"signature-agent";key="sig1": ` + quoted, Verified, ""},
		"key unlike the label":  {"sig1=" + other + ", x=" + quoted, `"signature-agent";key="x": ` + quoted, Verified, ""},
		"whole Dictionary":      {"x=" + quoted, `"signature-agent": x=` + quoted, Verified, ""},
		"well-known URL":        {`"` + identity + `"`, `"signature-agent": "` + identity + `"`, Verified, ""},
		"another's directory":   {other, `"signature-agent": ` + other, Unverified, ReasonUnknownKey},
		"only another's member": {"sig1=" + quoted + ", x=" + other, `"signature-agent";key="x": ` + other, Unverified, ReasonUnknownKey},
		"ambiguous":             {"x=" + quoted + ", y=" + other, `"signature-agent": x=` + quoted + ", y=" + other, Unverified, ReasonBadAgent},
		"with a parameter":      {"sig1=" + quoted + ";type=x", `"signature-agent";key="sig1": ` + quoted + ";type=x", Unverified, ReasonBadAgent},
		"plain http":            {`"http://bot.example"`, `"signature-agent": "http://bot.example"`, Unverified, ReasonBadAgent},
		"absent":                {"", `"@method": GET`, Unverified, ReasonNoAgent},
		"uncovered":             {quoted, `"@method": GET`, Invalid, ReasonNotCovered},
		"member missing":        {"x=" + quoted, `"signature-agent";key="sig1": ` + quoted, Invalid, ReasonBadComponent},
	} {
		t.Run(name, func(t *testing.T) {
			got := a.verify(t, a.sign(incoming(tt.field), "sig1", a.params(0, 60), authorityLine, tt.line))
			requireResult(t, got, tt.outcome, tt.reason)
			assert.Equal(t, tt.outcome == Verified, got.Agent == identity)
		})
	}
	t.Run("nothing covered", func(t *testing.T) {
		got := a.verify(t, a.sign(incoming(quoted), "sig1", a.params(0, 60)))
		requireResult(t, got, Invalid, ReasonNotCovered)
		assert.Empty(t, got.Agent)
	})
}

func TestParameters(t *testing.T) {
	a := newAgent(t)
	good := a.params(0, 60)
	for _, tt := range []struct {
		params  string
		outcome Outcome
		reason  Reason
	}{
		{a.params(2, 60), Verified, ""},
		{a.params(30, 60), Verified, ""},
		{a.params(31, 60), Invalid, ReasonNotYetValid},
		{a.params(3600, 3660), Invalid, ReasonNotYetValid},
		{a.params(-90, -30), Verified, ""},
		{a.params(-90, -31), Invalid, ReasonExpired},
		{a.params(0, 86400), Verified, ""},
		{a.params(0, 86401), Invalid, ReasonBadLifetime},
		{a.params(0, 9e14), Invalid, ReasonBadLifetime},
		{a.params(5, 0), Invalid, ReasonBadLifetime},
		{good + `;alg="ed25519";future=1.5;flag`, Verified, ""},
		{good + `;alg="hmac-sha256"`, Invalid, ReasonBadAlgorithm},
		{good + `;alg="rsa-pss-sha512"`, Invalid, ReasonBadAlgorithm},
		{good + `;nonce=1`, Invalid, ReasonMalformed},
		{good + `;nonce="` + strings.Repeat("n", maxParamBytes+1) + `"`, Invalid, ReasonMalformed},
		{good + `;x="` + strings.Repeat("n", maxFieldBytes) + `"`, Invalid, ReasonMalformed},
		{strings.Replace(good, "created", "x", 1), Invalid, ReasonMissingParameter},
		{strings.Replace(good, "expires", "x", 1), Invalid, ReasonMissingParameter},
		{strings.Replace(good, "keyid", "x", 1), Invalid, ReasonMissingParameter},
		{strings.Replace(good, "web-bot-auth", "other", 1), Unsigned, ReasonOtherTag},
	} {
		requireResult(t, a.verify(t, a.sign(incoming(`"`+bot+`"`), "sig1", tt.params, authorityLine, agentLine)), tt.outcome, tt.reason)
	}
	requireResult(t, a.verify(t, incoming("")), Unsigned, ReasonNoSignature)

	spaced := a.signed()
	spaced.Header.Set(inputField, strings.NewReplacer("(", "( ", ";", "; ").Replace(spaced.Header.Get(inputField)))
	requireResult(t, a.verify(t, spaced), Verified, "")
}

func TestOrigins(t *testing.T) {
	a := newAgent(t)
	v := newVerifier(t, published(a.key.Public()), "http://localhost:8080", "http://api.example.com", site)
	for _, tt := range []struct {
		line, host, forwarded string
		proxied               bool
		outcome               Outcome
		reason                Reason
	}{
		{authorityLine, "API.example.com:443", "", false, Verified, ""},
		{authorityLine, "origin.internal", "", true, Verified, ""},
		{authorityLine, "origin.internal", "API.example.com, edge.internal", true, Verified, ""},
		{authorityLine, "origin.internal", "localhost:8080", true, Invalid, ReasonBadSignature},
		{authorityLine, "origin.internal", "api.example.com", false, Unverified, ReasonUnknownOrigin},
		{authorityLine, "api.example.com:8443", "", false, Unverified, ReasonUnknownOrigin},
		{`"@target-uri": ` + site + "/a?b=c", "api.example.com", "", false, Verified, ""},
		{`"@target-uri": ` + site + "/a?b=c", "origin.internal", "", true, Verified, ""},
		{`"@authority": other.example`, "other.example", "", false, Unverified, ReasonUnknownOrigin},
		{`"@authority": other.example`, "other.example", "other.example", true, Invalid, ReasonBadSignature},
		{`"@authority": other.example`, "api.example.com", "other.example", true, Invalid, ReasonBadSignature},
	} {
		t.Run(fmt.Sprint(tt), func(t *testing.T) {
			r := a.sign(incoming(`"`+bot+`"`), "sig1", a.params(0, 60), tt.line, agentLine)
			r.Host = tt.host
			r.Header.Set("X-Forwarded-Host", tt.forwarded)
			requireResult(t, v.Verify(t.Context(), Request{HTTP: r, Proxied: tt.proxied, Now: noon}), tt.outcome, tt.reason)
		})
	}
	got := newVerifier(t, published(a.key.Public())).Verify(t.Context(), Request{HTTP: a.signed(), Proxied: true, Now: noon})
	requireResult(t, got, Unverified, ReasonNoOrigins)
}

func TestSeveralSignatures(t *testing.T) {
	a, b := newAgent(t), newAgent(t)
	add := func(r *http.Request, signer agent, label, params string, more ...string) *http.Request {
		return signer.sign(r, label, params, append([]string{authorityLine, agentLine}, more...)...)
	}
	start := func() *http.Request { return add(incoming(`"`+bot+`"`), b, "first", b.params(0, 60)) }

	requireResult(t, a.verify(t, add(start(), a, "second", a.params(0, 60))), Verified, "")
	requireResult(t, a.verify(t, add(add(start(), b, "x", `;tag="other";created="x"`), a, "second", a.params(0, 60))), Verified, "")
	requireResult(t, a.verify(t, add(add(start(), b, "second", b.params(0, 60)), a, "third", a.params(0, 60))), Unverified, ReasonUnknownKey)
	requireResult(t, a.verify(t, add(start(), b, "forged", a.params(0, 60))), Invalid, ReasonBadSignature)

	h := start().Header
	inner := `"signature";key="first": ` + strings.TrimPrefix(h.Get(signatureField), "first=")
	input := `"signature-input";key="first": ` + strings.TrimPrefix(h.Get(inputField), "first=")
	requireResult(t, a.verify(t, add(start(), a, "outer", a.params(0, 60), inner, input)), Verified, "")
	assert.NotEqual(t, Verified, a.verify(t, add(start(), a, "outer", a.params(0, 60), inner)).Outcome)
}

func TestKeySource(t *testing.T) {
	a, b := newAgent(t), newAgent(t)
	verify := func(keys KeySource) Result {
		return newVerifier(t, keys, site).Verify(t.Context(), Request{HTTP: b.signed(), Now: noon})
	}
	got := verify(published(a.key.Public(), b.key.Public()))
	requireResult(t, got, Verified, "")
	assert.Equal(t, b.key.Public().Thumbprint(), got.Thumbprint)

	got = verify(keyFunc(func(KeyRequest) (*Key, error) { return nil, errors.New(strings.Repeat("down\n", 1000)) }))
	requireResult(t, got, Unverified, ReasonDirectoryUnavailable)
	assert.Contains(t, got.Detail, "down down")
	assert.Len(t, got.Detail, maxDetailRunes)
	requireResult(t, verify(keyFunc(func(KeyRequest) (*Key, error) { panic("boom") })), Unverified, ReasonInternal)

	for member, reason := range map[string]Reason{
		`"nbf":1767225600000`: "", `"nbf":1900000000`: ReasonKeyNotCurrent,
		`"exp":1900000000000`: "", `"exp":1767225600000`: ReasonKeyNotCurrent,
	} {
		key, err := ParseKey(withMember(t, b.key.Public(), member))
		require.NoError(t, err)
		assert.Equal(t, reason, verify(published(key)).Reason, member)
	}

	var asked KeyRequest
	client, url := netip.MustParseAddr("192.0.2.1"), `"https://BOT.example/keys?v=%7e#x"`
	r := a.sign(incoming(url), "sig1", a.params(0, 60), authorityLine, `"signature-agent": `+url)
	newVerifier(t, keyFunc(func(req KeyRequest) (*Key, error) { asked = req; return nil, ErrUnknownKey }), site).
		Verify(t.Context(), Request{HTTP: r, Addr: client, Now: noon})
	assert.Equal(t, KeyRequest{bot + "/keys", bot + "/keys?v=%7e", a.key.Public().Thumbprint(), client, noon}, asked)
}

func TestPublishedTestKeyIsRefused(t *testing.T) {
	// The Ed25519 key of RFC 9421, under a kid of its own.
	key, err := ParseKey([]byte(`{"kty":"OKP","crv":"Ed25519","kid":"mine","x":"JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs"}`))
	require.NoError(t, err)
	v := newVerifier(t, keyFunc(func(KeyRequest) (*Key, error) { return key, nil }), site)
	requireResult(t, v.Verify(t.Context(), Request{HTTP: newAgent(t).signed(), Now: noon}), Invalid, ReasonTestKey)
}

func TestConfigFaultsAreAllReported(t *testing.T) {
	_, err := NewVerifier(VerifierConfig{Origins: []string{site, "example.com"}, MaxLifetime: -1})
	for _, field := range []string{"Keys", "Origins[1]", "MaxLifetime"} {
		assert.ErrorContains(t, err, field)
	}
	_, err = NewSigner(SignerConfig{Agent: "http://bot.example", Lifetime: time.Millisecond, Components: []string{"@nope", "@status"}})
	for _, field := range []string{"Key", "Agent", "Lifetime", "@nope", "@status"} {
		assert.ErrorContains(t, err, field)
	}
}

func FuzzVerify(f *testing.F) {
	a := newAgent(f)
	h := a.signed().Header
	f.Add(h.Get(inputField), h.Get(signatureField), h.Get(agentField))
	f.Add(`a=("x";sf "@query-param";name="b");tag="web-bot-auth";d=@1;e=%"a"`, "a=::", "a=b")
	f.Add(`a=();d=@`, `a=%"%`, `%`)
	v := newVerifier(f, published(a.key.Public()), site)
	f.Fuzz(func(t *testing.T, input, value, agent string) {
		r := incoming(agent)
		r.Header.Set(inputField, input)
		r.Header.Set(signatureField, value)
		got := v.Verify(t.Context(), Request{HTTP: r, Now: noon})
		require.NotEqual(t, ReasonInternal, got.Reason, got.Detail)
		if got.Outcome == Verified {
			require.Equal(t, a.verify(t, a.signed()).Base, got.Base)
		}
	})
}

func TestEmptyPathStandsOnlyForTheRoot(t *testing.T) {
	a := newAgent(t)
	for target, want := range map[string]Outcome{"/": Verified, "/?q=1": Verified, "/admin": Invalid} {
		r := incoming(`"` + bot + `"`)
		r.RequestURI = target
		assert.Equal(t, want, a.verify(t, a.sign(r, "sig1", a.params(0, 60), authorityLine, `"@path": `, agentLine)).Outcome, target)
	}
}
