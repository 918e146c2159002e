// Package accesslog reads web servers' logs as one stream of requests in time
// order.
//
// It tells the formats apart line by line, or takes a [Format]. Formats are
// data: text ones are templates (layouts.go), and JSON keys, W3C columns and
// template variables share one table of names (names.go). A log may be
// compressed, in a container runtime's wrapper (wrapper.go), and have a collector's
// words before each line (prefix.go). Every line is accounted for in [Stats],
// and memory does not grow with the number of lines.
package accesslog

import (
	"io"
	"net/http"
	"net/netip"
	"time"

	"github.com/botbudget/botbudget/internal/decisionlog"
)

// An Entry is one logged request. Its strings may share memory with the whole
// line, so clone those that are kept for long.
type Entry struct {
	Time      time.Time  // in UTC
	Addr      netip.Addr // zero if the log has a host name or no client
	Client    string     // the client field as logged
	Method    string
	Host      string
	Target    string // path and query, as sent
	UserAgent string
	// NoUserAgent says that the log has no field for the User-Agent, so an empty
	// UserAgent tells nothing about the caller.
	NoUserAgent bool
	Referer     string
	// Forwarded is the logged X-Forwarded-For: a list that nobody has checked.
	Forwarded string
	Status    int
	Bytes     int64         // of the response
	Duration  time.Duration // zero if not logged
	NotHTTP   bool          // the request line is no HTTP request: Method and Target are empty
	// Header holds other logged fields that bear on a decision: those with an
	// address in them and, from Caddy's log, retry markers, the idempotency key
	// and a preflight's fields.
	Header   http.Header
	HasBody  bool
	Cache    string              // "hit", "miss" or ""
	Decision *decisionlog.Record // from the decision log only
}

// FromUnixSocket reports whether the peer was on a Unix socket, and so has no address.
func (e *Entry) FromUnixSocket() bool { return e.Client == "unix:" || e.Client == "unix" }

// A Source is one log, with the name that messages call it by.
type Source struct {
	Name   string
	Reader io.Reader // if it can seek, its first lines are read twice
	Format *Format   // nil to tell each line's format by its looks
}

// Stats accounts for the lines read so far: Lines = Entries + Blank + Skipped.
// W3C directives count as blank, a line that was split counts once, and one that
// stands for several counts as those.
type Stats struct {
	Lines, Entries, Blank, Skipped int64
	// Subrequests counts those of Skipped that record a proxy's own requests. The
	// others are unreadable.
	Subrequests int64
	// Late counts the entries that could not be put in order, and were given
	// the time of one near them: those later than the window, and single ones
	// more than a day from the lines on both sides.
	Late         int64
	FirstSkipped struct {
		Name string
		Line int64
		Text string // bounded and printable
	}
	// Formats counts the entries by the name of their format.
	Formats map[string]int64
	// Truncated names the compressed sources that end too early. Each also counts
	// as one skipped line.
	Truncated []string
}
