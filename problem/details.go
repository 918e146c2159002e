package problem

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// MediaType is the Content-Type of a [Details] body.
const MediaType = "application/problem+json"

// MaxBody is the size of the largest body that [Parse] reads.
const MaxBody = 64 << 10

// The values of [Details.Type].
const (
	// TypeQuotaExceeded: the caller has spent a budget.
	TypeQuotaExceeded = typePrefix + "quota-exceeded"
	// TypeReducedCapacity: the caller's whole tier has spent a budget, or the
	// service is full, or could not look up the caller.
	TypeReducedCapacity = typePrefix + "temporary-reduced-capacity"
	// TypeAbnormalUsage: the caller keeps repeating what fails.
	TypeAbnormalUsage = typePrefix + "abnormal-usage-detected"
	// TypeBlank: the status says it all, as for a route closed to the caller.
	TypeBlank = "about:blank"

	typePrefix = "https://iana.org/assignments/http-problem-types#"
)

// An Action tells an automated caller what to do about a refusal.
type Action string

// The values of [Details.AgentAction].
const (
	// ActionWait: wait as Retry-After says, then send the request again.
	ActionWait Action = "WAIT"
	// ActionRefuse: give up the task and report it; waiting is not worth it.
	ActionRefuse Action = "REFUSE"
)

// Details is the body of a refusal: RFC 9457 members, and extensions that an
// agent can act on.
type Details struct {
	_ struct{}

	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// ViolatedPolicies names the limits that refused, as in RateLimit-Policy.
	ViolatedPolicies []string `json:"violated-policies,omitempty"`
	// Guard names the rule that refused, if it is not the tier's or the route's.
	Guard string `json:"guard,omitempty"`
	// TrustTier is the tier that the caller was put in.
	TrustTier string `json:"trust_tier"`
	// Axis says whose budget ran out: caller, key, domain, prefix, network,
	// issuer or all. Otherwise it is capacity for a request that was shed, retry for
	// the retry budget, kind for a closed route, guard for a denial, request for one
	// that cannot be charged as it is, or service if an account could not be looked up.
	Axis string `json:"axis"`
	// ExpiresAt is when the refusal ends. It is zero if it never does.
	ExpiresAt   time.Time `json:"expires_at,omitzero"`
	AgentAction Action    `json:"agent_action"`
	// Because and NextStep are written for a language model to read.
	Because   string `json:"because"`
	NextStep  string `json:"next_step"`
	SignupURL string `json:"signup_url,omitempty"`
	// Error repeats the refusal in the one shape that LLM SDKs display.
	Error Summary `json:"error"`
}

// A Summary is a refusal as a stable code and a message.
type Summary struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Parse reads a problem body of at most [MaxBody] bytes. As RFC 9457 asks, it
// ignores unknown members and members of the wrong type.
func Parse(body []byte) (Details, error) {
	if len(body) > MaxBody {
		return Details{}, fmt.Errorf("problem: the body is over %d bytes", MaxBody)
	}
	var wire struct {
		Details
		// A time that does not parse would end the decoding.
		ExpiresAt string `json:"expires_at"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); !ok || mistyped.Field == "" {
			return Details{}, fmt.Errorf("problem: the body is not a JSON object: %w", err)
		}
	}
	wire.Details.ExpiresAt, _ = time.Parse(time.RFC3339, wire.ExpiresAt)
	return wire.Details, nil
}
