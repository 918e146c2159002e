package signature

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// An Outcome is the verdict on a request. Only [OutcomeVerified] identifies anyone.
type Outcome string

// The outcomes.
const (
	OutcomeVerified   Outcome = "verified"   // the agent signed this request
	OutcomeInvalid    Outcome = "invalid"    // the signature, its components, its key or its times are wrong
	OutcomeUnverified Outcome = "unverified" // no decision was possible
	OutcomeUnsigned   Outcome = "unsigned"   // there is no Web Bot Auth signature
)

// A Reason says why a request is not verified; it is empty for one that is.
// Reasons are stable and few, so they can label metrics.
type Reason string

// Reasons for [OutcomeUnsigned].
const (
	ReasonNoSignature Reason = "no-signature" // the request has no signature
	ReasonOtherTag    Reason = "other-tag"    // no signature is tagged web-bot-auth
)

// Reasons for [OutcomeInvalid].
const (
	ReasonMalformed        Reason = "malformed"            // a field cannot be parsed or passes a limit
	ReasonMissingParameter Reason = "missing-parameter"    // created, expires or keyid is absent
	ReasonNotCovered       Reason = "not-covered"          // a required component is not signed
	ReasonBadComponent     Reason = "bad-component"        // a covered component is absent or unusable
	ReasonNotYetValid      Reason = "not-yet-valid"        // created is in the future
	ReasonExpired          Reason = "expired"              // expires is in the past
	ReasonBadLifetime      Reason = "bad-lifetime"         // expires is before created, or too long after
	ReasonBadAlgorithm     Reason = "bad-algorithm"        // alg is unsupported or does not fit the key
	ReasonTestKey          Reason = "test-key"             // the key's secret is published
	ReasonKeyNotCurrent    Reason = "key-not-current"      // the key's nbf or exp rules it out
	ReasonBadSignature     Reason = "bad-signature"        // the cryptographic check failed
	ReasonBadDigest        Reason = "content-digest-wrong" // the body is not the one signed
)

// Reasons for [OutcomeUnverified].
const (
	ReasonNoOrigins            Reason = "no-origins"            // the verifier has no origins
	ReasonUnknownOrigin        Reason = "unknown-origin"        // Host is none of the origins
	ReasonNoAgent              Reason = "no-agent"              // Signature-Agent is absent
	ReasonBadAgent             Reason = "bad-agent"             // Signature-Agent gives no usable URL
	ReasonUnknownKey           Reason = "unknown-key"           // the directory lacks the key
	ReasonDirectoryUnavailable Reason = "directory-unavailable" // the directory could not be had
	ReasonBodyTooLarge         Reason = "body-too-large"        // a signed body is over 1 MiB
	ReasonBodyTooSlow          Reason = "body-too-slow"         // a signed body took over 2 s
	ReasonBodyUnchecked        Reason = "body-unchecked"        // the body is unreadable, or its digest of an unknown kind
	ReasonInternal             Reason = "internal-error"        // the KeySource or the verifier panicked
)

// Reasons that a [Verifier] never gives, for callers that keep state between requests.
const (
	ReasonReplayed  Reason = "replayed"          // the nonce was seen before
	ReasonThrottled Reason = "too-many-failures" // the client sent too many bad signatures
)

// A Result is what a [Verifier] learned. Fields it did not get to are zero.
type Result struct {
	Outcome Outcome
	Reason  Reason
	// Detail is one line that tells a person what went wrong. It may describe
	// a failed fetch, so it is meant for logs and not for the caller.
	Detail string
	// Agent is the signer's identity, as from [NormalizeAgent]. Unless the
	// outcome is OutcomeVerified it is only a claim.
	Agent string
	// KeyID is the keyid parameter as sent.
	KeyID string
	// Thumbprint is that of the key which KeyID named.
	Thumbprint string
	// Nonce is the nonce parameter, which is optional.
	Nonce string
	// Created and Expires are those parameters; see also [ClockSkew].
	Created, Expires time.Time
	// Base is the signature base, for comparing with the signer's. It holds the
	// value of every covered field, secret or not.
	Base string
}

const maxDetailRunes = 400

// A failure is why one check did not pass.
type failure struct {
	outcome Outcome
	reason  Reason
	detail  string
}

func invalid(reason Reason, format string, args ...any) *failure {
	return &failure{OutcomeInvalid, reason, fmt.Sprintf(format, args...)}
}

func unverified(reason Reason, format string, args ...any) *failure {
	return &failure{OutcomeUnverified, reason, fmt.Sprintf(format, args...)}
}

// with returns r with the verdict of f, where nil means verified.
func (r Result) with(f *failure) Result {
	if f == nil {
		r.Outcome = OutcomeVerified
		return r
	}
	r.Outcome, r.Reason = f.outcome, f.reason
	r.Detail = strings.Map(func(c rune) rune {
		if !unicode.IsPrint(c) {
			return ' '
		}
		return c
	}, fmt.Sprintf("%.*s", maxDetailRunes, f.detail))
	return r
}
