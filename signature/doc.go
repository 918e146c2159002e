// Package signature signs and verifies HTTP messages (RFC 9421) and implements
// the Web Bot Auth profile of them, at the revision named by [Draft].
//
// A [Signer] signs an agent's requests. A [Verifier] says which agent signed a
// request, or why that is not known; it gets keys from a [KeySource] and never
// touches the network itself. A signature shows who is calling, not what they
// may do.
//
// [Sign] and [Parse] work on any request or response and apply no policy. They
// support every derived component and the five asymmetric algorithms. HMAC is
// not supported.
//
// # Limits
//
//   - A field that is parsed, or a query that is split into parameters: 16 KiB.
//   - Signatures in a message: 32, of which a Verifier tries two.
//   - Components in a signature: 32. The signature base: 64 KiB.
//   - keyid and nonce: 256 bytes each. An agent's URL: 512 bytes.
//   - One JWK: 16 KiB. RSA keys: 2048 to 4096 bits.
//   - A body under a covered Content-Digest: 1 MiB, arriving within 2 s.
//   - Tables that speed up busy Ed25519 keys: 32 of 41 KB for each Verifier. A key earns
//     one by 256 signatures in a minute, and gives way after 2 minutes without that.
//
// # Forms that are accepted
//
// A signature needs tag="web-bot-auth", created, expires and keyid. It must cover
// Signature-Agent and either @authority or @target-uri. Signers in production follow
// several revisions, so a Verifier takes more than [Draft] describes:
//
//   - Signature-Agent as a Dictionary (sig1="https://bot.example"), as the older String
//     ("https://bot.example"), or unquoted. All are the same identity, also with
//     ;type=directory or ;type=jwks_uri, and whatever the covered member's key.
//   - A bare origin, for its [WellKnownPath]. Read literally, the draft would fetch the home page.
//   - Base64 without its padding, and an empty @path for "/".
//   - A JWK whose alg is EdDSA, Ed25519 or a name of RFC 9421, or whose nbf or exp is in
//     milliseconds.
//
// These are not, and have this outcome and reason:
//
//	no Signature-Agent                           unverified, no-agent
//	any other parameter, such as ;type=cimd      unverified, bad-agent
//	base64 in the URL alphabet                   invalid, malformed
//	HMAC                                         invalid, bad-algorithm
//	a key printed in RFC 9421, 8037 or 7517      invalid, test-key
//
// An Ed25519 key must be canonically encoded, and not of small order.
//
// A Signer sends the String form, the only one that Cloudflare documents, unless
// [SignerConfig.Dictionary] is set. Cloudflare's npm package web-bot-auth 0.1.3 rejects
// the Dictionary, because it ignores a component's key parameter.
package signature

import "time"

// Draft is the revision of Web Bot Auth that this package implements.
const Draft = "draft-ietf-webbotauth-httpsig-protocol-01"

// WellKnownPath is where an origin publishes its key directory.
const WellKnownPath = "/.well-known/http-message-signatures-directory"

// ClockSkew is how far a signer's clock may differ from the verifier's. A
// signature is accepted for this long after it expires.
const ClockSkew = 30 * time.Second

const (
	profileTag = "web-bot-auth"

	inputField     = "Signature-Input"
	signatureField = "Signature"
	agentField     = "Signature-Agent"
	digestField    = "Content-Digest"

	maxFieldBytes = 16 << 10
	maxSignatures = 32
	maxAttempts   = 2
	maxComponents = 32
	maxBaseBytes  = 64 << 10
	maxParamBytes = 256
	maxAgentBytes = 512
	maxJWKBytes   = 16 << 10
	maxBodyBytes  = 1 << 20
	bodyTimeout   = 2 * time.Second
)
