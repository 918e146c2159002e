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
