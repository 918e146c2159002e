// Package people judges, by their behaviour, which clients in a log look like people.
//
// A client is one User-Agent at one caller, so that the readers and the bots behind
// one address of a CDN are judged apart.
package people

import (
	"hash/maphash"
	"net/http"
	"strings"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/generations"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/paths"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/topk"
)

// Method says how clients are judged.
const Method = "Each User-Agent at each address is judged apart, since a CDN's address mixes people and bots. One looks like a person if it " +
	"names a browser and also loads styles, scripts or images, has a pass or an account, or reads 4 to 40 pages, at most 30 a minute and " +
	"mostly with success. Over 30 tries at a login rule it out. With under 4 requests and no asset, it is too brief to tell. " +
	"A scraper that drives a real browser looks like a person."

const (
	maxBrief, maxPace, maxLogins = 3, 30, 30
	// A reader's assets may all be cached, but not for many pages, unless the log has none.
	maxPagesUnaided, maxPagesInBareLog = 40, 1000
	trackedSections                    = 4096
)

// A Verdict is what a client looks like.
type Verdict int

// The verdicts.
const (
	Program Verdict = iota
	Unsure
	Person
)

// A Client is the key of one User-Agent at one caller. All that say they are not
// browsers are the zero Client.
type Client uint64

// Spending is what a caller has spent in the current minute, hour and day.
type Spending [3]int64

// A Request is what the Census is told of one request.
type Request struct {
	Entry    *accesslog.Entry
	Identity *identity.Identity
	Refused  bool
	// NewCaller marks the caller's first request.
	NewCaller bool
	// Spent covers all clients of the caller, since they share its budget.
	Spent Spending
}

// A Count sums up the clients of one verdict.
type Count struct{ Clients, Requests, Refused int64 }

type record struct {
	requests, refused, pages, failures, logins   int64
	minute                                       int64
	inMinute, pace                               int32
	drawsPages, known, usesXMLRPC, firstAtCaller bool
	tier                                         identity.Tier
	section                                      string
	peak                                         Spending
}

// A Census follows clients. When it is full, those idle for longest are judged and
// forgotten. Its fields are final after Finish.
type Census struct {
	// Counts is indexed by Verdict. It leaves out the zero Client.
	Counts [Person + 1]Count
	// Peaks holds the most that a caller had spent when a person used it.
	Peaks map[identity.Tier]Spending
	// Lone counts the callers whose first client was too brief to judge, and
	// LoneSections says where those went first.
	Lone         Count
	LoneSections *topk.Sketch[struct{}]

	size             int
	seed             maphash.Seed
	followed         *generations.Table[Client, record]
	programs         map[Client]bool // outlives their records
	requests, assets int64
}

// NewCensus returns a Census that follows between size and twice size clients.
func NewCensus(size int) *Census {
	c := &Census{
		Peaks: map[identity.Tier]Spending{}, LoneSections: topk.New[struct{}](trackedSections),
		size: size, seed: maphash.MakeSeed(), programs: map[Client]bool{},
	}
	c.followed = generations.New(size, c.sumUp)
	return c
}

// Add counts a request, and returns whose it is.
func (c *Census) Add(q Request) Client {
	entry, id := q.Entry, q.Identity
	agentUnknown := entry.NoUserAgent && entry.Decision == nil
	if id.Kind != identity.KindBrowser && !agentUnknown && id.Issuer == "" || entry.NotHTTP {
		return 0
	}
	key := Client(maphash.String(c.seed, id.Caller)*31+maphash.String(c.seed, entry.UserAgent)) | 1
	r := c.followed.Use(key)
	c.requests++
	if r.requests++; r.requests == 1 && q.NewCaller {
		r.firstAtCaller, r.section = true, strings.Clone(paths.Section(entry.Target))
	}
	if q.Refused {
		r.refused++
	}
	r.tier, r.known = id.Tier, id.Issuer != "" || strings.HasPrefix(id.Caller, identity.SourceAccount+":")
	for i, spent := range q.Spent {
		r.peak[i] = max(r.peak[i], spent)
	}
	failed := entry.Status >= http.StatusBadRequest && entry.Status != http.StatusTooManyRequests
	if !failed && entry.Method == http.MethodGet && paths.IsAsset(entry.Target) {
		r.drawsPages = true
		c.assets++
	} else {
		r.addPage(entry, failed)
	}
	return key
}

func (r *record) addPage(entry *accesslog.Entry, failed bool) {
	if r.pages++; failed {
		r.failures++
	}
	if minute := entry.Time.Unix() / 60; minute != r.minute {
		r.minute, r.inMinute = minute, 0
	}
	r.inMinute++
	r.pace = max(r.pace, r.inMinute)
	if entry.Method == http.MethodPost {
		if p := paths.Clean(entry.Target); paths.IsLogin(p) {
			r.logins++
			r.usesXMLRPC = r.usesXMLRPC || paths.IsXMLRPC(p)
		}
	}
}

// HasAssets reports whether assets are at least 2% of browsers' requests, leaving out
// lone ones. If not, they are probably served or logged elsewhere.
func (c *Census) HasAssets() bool { return c.assets > 0 && c.assets*50 >= c.requests-c.Lone.Requests }

func (c *Census) judge(r *record) Verdict {
	maxPages := int64(maxPagesInBareLog)
	if c.HasAssets() {
		maxPages = maxPagesUnaided
	}
	switch {
	case r.logins > maxLogins:
		return Program
	case r.drawsPages, r.known:
		return Person
	case r.usesXMLRPC:
		return Program
	case r.requests <= maxBrief:
		return Unsure
	case r.pages <= maxPages && r.pace <= maxPace && r.failures*2 < r.pages:
		return Person
	}
	return Program
}

// Finish judges the clients that are left.
func (c *Census) Finish() { c.followed.Finish() }

func (c *Census) sumUp(clients map[Client]*record) {
	// Lone clients come first, because HasAssets leaves them out.
	for _, r := range clients {
		if r.firstAtCaller && c.judge(r) == Unsure {
			c.Lone.add(r)
			c.LoneSections.Add(r.section, 1)
		}
	}
	for key, r := range clients {
		verdict := c.judge(r)
		c.Counts[verdict].add(r)
		if verdict == Program && len(c.programs) < c.size {
			c.programs[key] = true
		}
		if verdict == Person {
			peak := c.Peaks[r.tier]
			for i := range peak {
				peak[i] = max(peak[i], r.peak[i])
			}
			c.Peaks[r.tier] = peak
		}
	}
}

func (n *Count) add(r *record) {
	n.Clients, n.Requests, n.Refused = n.Clients+1, n.Requests+r.requests, n.Refused+r.refused
}

// Verdict judges a client after Finish. One that was forgotten may be a person.
func (c *Census) Verdict(key Client) Verdict {
	r := c.followed.Peek(key)
	switch {
	case r != nil:
		return c.judge(r)
	case key == 0, c.programs[key]:
		return Program
	}
	return Unsure
}
