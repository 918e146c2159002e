package rdns

import (
	"net/netip"
	"time"

	"github.com/botbudget/botbudget/internal/bounded"
)

const (
	maxEntries = 16384 // confirmed answers, and as many again of the others

	confirmedFor = time.Hour
	refutedFor   = 10 * time.Minute
	retryAfter   = time.Minute        // between a failed lookup and the next
	maxAge       = 7 * 24 * time.Hour // addresses change hands, so no answer serves for ever
)

// A question is an address and the domains that it is checked against.
type question struct {
	addr    netip.Addr
	domains string
}

type entry struct {
	result  Result
	learned time.Time
	refresh time.Time // when to ask again
}

// A cache keeps confirmed answers apart from the rest. Anyone can produce the
// rest, and so they only ever evict each other.
type cache struct {
	confirmed, others map[question]entry
}

func (c *cache) get(q question, now time.Time) (entry, bool) {
	e, ok := c.confirmed[q]
	if !ok {
		e, ok = c.others[q]
	}
	if !ok || now.Sub(e.learned) > maxAge {
		return entry{}, false
	}
	return e, true
}

// record stores the result of a lookup that began at now.
func (c *cache) record(q question, result Result, now time.Time) {
	e := entry{result: result, learned: now}
	switch result {
	case Confirmed:
		e.refresh = now.Add(confirmedFor)
	case Refuted:
		e.refresh = now.Add(refutedFor)
	case Unknown:
		if old, _ := c.get(q, now); old.result == Confirmed {
			e = old
		}
		e.refresh = now.Add(retryAfter)
	}
	delete(c.confirmed, q)
	delete(c.others, q)
	if e.result == Confirmed {
		bounded.Put(c.confirmed, maxEntries, q, e)
	} else {
		bounded.Put(c.others, maxEntries, q, e)
	}
}
