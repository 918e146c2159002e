package fresh

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/pquerna/cachecontrol/cacheobject"
)

const (
	minFresh = time.Minute // obeying no-store would mean a fetch per request
	// Default is how long a document that does not say is fresh.
	Default = time.Hour
	// Max is how long any is.
	Max = 24 * time.Hour
	// Stale is how much longer it is used while it cannot be fetched.
	Stale = 24 * time.Hour

	minBackoff = 5 * time.Second
	maxBackoff = 5 * time.Minute
)

// lifetime is the freshness lifetime that h states (RFC 9111, section 4.2.1),
// or unstated if it states none. One that cannot be read is zero.
func lifetime(h http.Header, now time.Time, unstated time.Duration) time.Duration {
	cc, err := cacheobject.ParseResponseCacheControl(strings.Join(h.Values("Cache-Control"), ", "))
	switch {
	case err != nil || cc.NoStore || cc.NoCachePresent && len(cc.NoCache) == 0:
		return 0
	case cc.MaxAge >= 0:
		return time.Duration(cc.MaxAge) * time.Second
	case h.Get("Expires") != "":
		return until(h, "Expires", now)
	}
	return unstated
}

// freshFor is what is left of a lifetime on arrival, held within our bounds.
func freshFor(lifetime time.Duration, h http.Header) time.Duration {
	return min(max(lifetime-seconds(h.Get("Age")), minFresh), Max)
}

// backoff is the pause after so many failures in a row. Its jitter keeps
// replicas from retrying in step.
func backoff(failures int) time.Duration {
	pause := min(minBackoff<<min(failures-1, 10), maxBackoff)
	return pause - rand.N(pause/5)
}

// retryAfter is the pause that h asks for, in either form, up to maxBackoff.
func retryAfter(h http.Header, now time.Time) time.Duration {
	return min(max(seconds(h.Get("Retry-After")), until(h, "Retry-After", now)), maxBackoff)
}

// seconds reads delta-seconds. Nonsense is zero, and an overflow saturates.
func seconds(s string) time.Duration {
	n, _ := strconv.ParseUint(s, 10, 32)
	return time.Duration(n) * time.Second
}

// until is the time left before the date in a field, by the sender's clock if
// it gave one. It is zero if the date is past or unreadable.
func until(h http.Header, field string, now time.Time) time.Duration {
	t, err := http.ParseTime(h.Get(field))
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	return max(t.Sub(now), 0)
}
