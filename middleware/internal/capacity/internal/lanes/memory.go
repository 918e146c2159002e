package lanes

import "time"

// These tables learn only from requests that were served, so a swarm turns them over no
// faster than the origin answers. A key has one of a few places, and takes that of whichever
// entry there matters least.

const (
	ways = 4
	// urlSets and partySets make room for 32,768 URLs and 16,384 parties.
	urlSets, partySets = 8192, 4096

	// lately is how long a URL stays familiar unasked for.
	lately = 10 * time.Minute
	// partySpan is how long slot time counts against a party, and the most that age counts for.
	partySpan = time.Minute
	// newborn is the age of a party that was never served.
	newborn = time.Second
)

type urlTable [urlSets][ways]servedURL

type servedURL struct {
	url uint64
	at  time.Duration
	// party and source are whom it was first served to.
	party, source uint32
	familiar      bool
}

func (t *urlTable) isFamiliar(url uint64, now time.Duration) bool {
	for _, e := range &t[url%urlSets] {
		if e.url == url {
			return e.familiar && now-e.at < lately
		}
	}
	return false
}

func (t *urlTable) served(to *Ticket, now time.Duration) {
	set := &t[to.URL%urlSets]
	party, source := uint32(to.Party>>32), uint32(to.Source>>32)
	least := &set[0]
	for i := range set {
		e := &set[i]
		if e.url == to.URL && now-e.at < lately {
			e.familiar = e.familiar || e.party != party && e.source != source
			e.at = now
			return
		}
		if e.url == to.URL {
			least = e
			break
		}
		if e.worth() < least.worth() {
			least = e
		}
	}
	*least = servedURL{url: to.URL, at: now, party: party, source: source}
}

func (e *servedURL) worth() time.Duration {
	if e.familiar {
		return e.at + lately
	}
	return e.at
}

type partyTable [partySets][ways]partyUse

// A partyUse is one party's use of one lane.
type partyUse struct {
	key       uint64
	first, at time.Duration
	// seconds is its slot time, as of at.
	seconds float64
}

// find returns a party's slot time of late, and how long ago it was first served.
func (t *partyTable) find(key uint64, now time.Duration) (seconds float64, age time.Duration) {
	for _, e := range &t[key%partySets] {
		if e.key == key {
			return e.seconds * fade(now-e.at, partySpan), now - e.first
		}
	}
	return 0, 0
}

func (t *partyTable) charge(key uint64, took, now time.Duration) {
	set := &t[key%partySets]
	least := &set[0]
	for i := range set {
		e := &set[i]
		if e.key == key {
			e.seconds = e.seconds*fade(now-e.at, partySpan) + took.Seconds()
			e.at = now
			return
		}
		if e.worth() < least.worth() {
			least = e
		}
	}
	*least = partyUse{key: key, first: now, at: now, seconds: took.Seconds()}
}

// worth keeps a party that came back for longer than one that came once.
func (e *partyUse) worth() time.Duration { return e.at + min(e.at-e.first, lately) }
