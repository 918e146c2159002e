package identity

import "net/netip"

// A Crawler describes a bot that can be verified by its address. It needs at
// least one of Domains, RangeURLs and Ranges; any one of them is proof.
type Crawler struct {
	_ [0]func()

	// Name is the crawler's Subject. An entry with the name of a built-in
	// crawler replaces it.
	Name string
	// Tokens are the words by which a User-Agent claims to be this crawler.
	// Case is ignored.
	Tokens []string
	// Kind labels requests that make the claim. Empty leaves that to [KindOf].
	Kind Kind
	// Domains are the suffixes of its forward-confirmed reverse DNS names.
	Domains []string
	// RangeURLs are the https URLs of its published address lists.
	RangeURLs []string
	// Ranges are addresses known to be its own.
	Ranges []netip.Prefix
}

// A Claim is a User-Agent's claim to be a known crawler, and what came of it.
type Claim struct {
	// Crawler is the [Crawler.Name] that was claimed.
	Crawler string
	Verdict Verdict
}

// A Verdict is the result of checking a [Claim].
type Verdict string

const (
	// VerdictVerified means that the address is the crawler's.
	VerdictVerified Verdict = "verified"
	// VerdictImpostor means that every check answered, and none vouched for it.
	VerdictImpostor Verdict = "impostor"
	// VerdictUnknown means that a check could not be made or did not answer.
	VerdictUnknown Verdict = "unknown"
)
