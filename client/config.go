package client

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/botbudget/botbudget/signature"
)

// Config configures [New]. Only UserAgent is required.
type Config struct {
	_ [0]func()

	// UserAgent names the program, as in "ExampleBot/1.0 (+https://example.com/bot)".
	// It may not be Go's default, and one that begins like a browser's must add
	// a URL, a mail address or "compatible; Name". A request may set its own,
	// under the same rules.
	UserAgent string
	// Signer signs each attempt just before it is sent. Nil means unsigned.
	Signer *signature.Signer
	// Base sends the requests. Nil means [http.DefaultTransport].
	Base http.RoundTripper
	// MaxRate is the most requests a second that one origin is sent. A new
	// origin starts at a tenth of it. Zero means 10.
	MaxRate float64
	// MaxAttempts is how often one request may be sent; 1 turns retries off.
	// Zero means 3.
	MaxAttempts int
	// MaxOrigins is how many origins are remembered. The one unused for longest
	// makes room, unless it is paused or in use. Zero means 4,096.
	MaxOrigins int
}

func (c Config) validate() error {
	faults := []error{checkUserAgent(c.UserAgent)}
	if c.MaxRate != 0 && (c.MaxRate < minRate || math.IsNaN(c.MaxRate) || math.IsInf(c.MaxRate, 0)) {
		faults = append(faults, fmt.Errorf("client: MaxRate is %v; use a finite rate of at least 1/300, or 0 for the default", c.MaxRate))
	}
	if c.MaxAttempts < 0 {
		faults = append(faults, fmt.Errorf("client: MaxAttempts is %d; use 1 for no retries, or 0 for the default", c.MaxAttempts))
	}
	if c.MaxOrigins < 0 {
		faults = append(faults, fmt.Errorf("client: MaxOrigins is %d; use a positive number, or 0 for the default", c.MaxOrigins))
	}
	return errors.Join(faults...)
}

// checkUserAgent refuses a value that hides which program is calling.
func checkUserAgent(agent string) error {
	var fault string
	switch lower := strings.ToLower(strings.TrimSpace(agent)); {
	case lower == "":
		fault = "is empty"
	case !httpguts.ValidHeaderFieldValue(agent):
		fault = "has a control character"
	case strings.HasPrefix(lower, "go-http-client"):
		fault = "is Go's default"
	case isBareBrowser(lower):
		fault = "passes for a browser's"
	default:
		return nil
	}
	return fmt.Errorf(`client: User-Agent %q %s; name the program, as in "ExampleBot/1.0 (+https://example.com/bot)"`, agent, fault)
}

func isBareBrowser(lower string) bool {
	if !strings.HasPrefix(lower, "mozilla/") && !strings.HasPrefix(lower, "opera/") {
		return false
	}
	hasContact := strings.Contains(lower, "://") || strings.Contains(lower, "@")
	hasName := strings.Contains(lower, "compatible;") && !strings.Contains(lower, "msie")
	return !hasContact && !hasName
}
