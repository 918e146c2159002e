package dircheck

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/botbudget/botbudget/directory"
	"github.com/botbudget/botbudget/internal/bom"
	"github.com/botbudget/botbudget/signature"
)

const (
	shapeRemedy = `serve a JWK Set, {"keys":[...]}, as botbudget keygen prints it`
	leakRemedy  = "treat the key as stolen: make a new one, and publish only its public half"
)

// secretMember finds a private JWK in a body that cannot be read as a key set.
var secretMember = regexp.MustCompile(`"[dk]"\s*:\s*"`)

func (c *checker) checkBody(body []byte) {
	if bytes.Contains(body, []byte("PRIVATE KEY-----")) {
		c.fault("private-key", leakRemedy, "the body holds a PEM private key")
	}
	if _, err := directory.Parse(body); err != nil {
		if bytes.Contains(body, []byte(`"kty"`)) && secretMember.Match(body) {
			c.fault("private-key", leakRemedy, "the body holds a private JWK")
		}
		c.fault("shape", shapeRemedy, "%v", err)
		return
	}
	// Parse has shown that the body decodes, and is a key or a set of them.
	text := bom.Decode(body)
	if !bytes.Equal(text, body) {
		c.fault("shape", "save it as UTF-8 without the mark", "the body begins with a byte-order mark, which many JSON parsers refuse")
	}
	var members map[string]json.RawMessage
	var jwks []json.RawMessage
	if json.Unmarshal(text, &members) != nil || json.Unmarshal(members["keys"], &jwks) != nil {
		c.fault("shape", shapeRemedy, "the body is one bare JWK, not a set")
		jwks = []json.RawMessage{text}
	}
	if len(jwks) == 0 {
		c.fault("no-keys", "publish the key that the agent signs with", "the set is empty")
	}
	for i, jwk := range jwks {
		c.checkKey(fmt.Sprintf("key %d", i+1), jwk)
	}
}

func (c *checker) checkKey(name string, jwk json.RawMessage) {
	var members map[string]json.RawMessage
	if json.Unmarshal(jwk, &members) != nil {
		c.fault("unusable-key", shapeRemedy, "%s is not a JSON object", name)
		return
	}
	private := slices.DeleteFunc([]string{"d", "p", "q", "dp", "dq", "qi", "oth", "k"},
		func(member string) bool { return members[member] == nil })
	if len(private) > 0 {
		c.fault("private-key", leakRemedy, "%s is published with the private members %q", name, private)
		return
	}
	key, err := signature.ParseKey(jwk)
	if err != nil {
		c.fault("unusable-key", "correct or remove it; botbudget keygen makes a key that verifiers accept", "%s: %v", name, err)
		return
	}
	if slices.ContainsFunc(c.Keys, func(k *signature.Key) bool { return k.Thumbprint() == key.Thumbprint() }) {
		c.fault("duplicate-key", "list each key once", "%s repeats an earlier key", name)
		return
	}
	c.Keys = append(c.Keys, key)

	if IsTestKey(key) {
		c.fault("test-key", "make your own with botbudget keygen", "%s is a test key from an RFC, which anyone can sign with", name)
	}
	if c.wellKnown && key.ID() != "" && key.ID() != key.Thumbprint() {
		c.fault("kid", "set kid to "+key.Thumbprint()+", and send that as keyid", "%s has the kid %.64q, which is not its thumbprint", name, key.ID())
	}
	var alg string
	jose := []string{"", "EdDSA", "Ed25519", "ES256", "ES384", "PS512", "RS256"}
	if json.Unmarshal(members["alg"], &alg) == nil && !slices.Contains(jose, alg) {
		c.fault("alg", "remove alg, or use EdDSA, ES256, ES384, PS512 or RS256", "%s has the alg %.32q, which is not a JOSE name", name, alg)
	}
	c.checkTimes(name, key, members)
	if key.Algorithm() != signature.Ed25519 {
		c.cloudflare("algorithm", "sign with a key from botbudget keygen", "%s is not an Ed25519 key", name)
	}
}

func (c *checker) checkTimes(name string, key *signature.Key, members map[string]json.RawMessage) {
	for _, member := range []string{"nbf", "exp"} {
		var t float64
		switch {
		case members[member] == nil:
		case json.Unmarshal(members[member], &t) != nil:
			c.fault("time-format", "write it as a number, without quotes", "the %s of %s is a string", member, name)
		case t > 1e11:
			c.fault("milliseconds", "divide it by 1,000: JWK times are in seconds", "the %s of %s is in milliseconds", member, name)
		}
	}
	notBefore, expires := key.Validity()
	if !expires.IsZero() && !expires.After(c.now) {
		c.fault("key-expired", "remove the key, or move its exp", "%s expired at %s", name, stamp(expires))
	}
	if notBefore.After(c.now.Add(signature.ClockSkew)) {
		c.fault("key-not-yet-valid", "do not sign with it before then, or remove its nbf", "%s is not valid until %s", name, stamp(notBefore))
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// oneKey is a signature.KeySource that gives the same key for every request.
type oneKey struct{ key *signature.Key }

func (o oneKey) Key(context.Context, signature.KeyRequest) (*signature.Key, error) { return o.key, nil }

// IsTestKey reports whether a verifier refuses key because its secret is
// published. It asks one, with a request that names the key and is never sent,
// so that the two cannot disagree.
func IsTestKey(key *signature.Key) bool {
	const host, agent = "check.invalid", "https://check.invalid/keys"
	verifier, err := signature.NewVerifier(signature.VerifierConfig{
		Keys:    oneKey{key},
		Origins: []string{"https://" + host},
	})
	if err != nil {
		panic(err) // the configuration is constant
	}
	r := &http.Request{Method: http.MethodGet, Host: host, URL: &url.URL{Path: "/"}, Header: http.Header{
		"Signature-Agent": {`"` + agent + `"`},
		"Signature-Input": {`s=("@authority" "signature-agent");created=1;expires=2;tag="web-bot-auth";keyid="` + key.Thumbprint() + `"`},
		"Signature":       {"s=:AAAA:"},
	}}
	return verifier.Verify(context.Background(), signature.Request{HTTP: r, Now: time.Unix(1, 0)}).Reason == signature.ReasonTestKey
}
