package statuspage

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/decisionlog"
	"github.com/botbudget/botbudget/internal/topk"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/signature"
)

const (
	windowMinutes = 60
	keysPerMinute = 128
	maxKeyBytes   = 300
)

// Config configures [New]. The zero value is ready to use.
type Config struct {
	_ [0]func()

	// Now is the clock, which must be the middleware's. Nil means time.Now.
	Now func() time.Time
	// Hosts lists further names that the page is reached by, such as
	// "admin.example.com", or "*" for any. See [Page.Handler].
	Hosts []string
}

// A Page counts decisions and reports them. It is safe for concurrent use, and
// starts no goroutine.
type Page struct {
	now     func() time.Time
	started time.Time
	hosts   []string

	mu      sync.Mutex
	minutes [windowMinutes]*minute
	runs    runs
	history history
}

// New returns a Page that has seen nothing.
func New(cfg Config) *Page {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	return &Page{now: cfg.Now, started: cfg.Now(), hosts: slices.Clone(cfg.Hosts)}
}

// Observe counts a decision in the minute in which it was made. It is a
// [middleware.Observer].
func (p *Page) Observe(_ *http.Request, d middleware.Decision) {
	if d.Time.IsZero() {
		d.Time = p.now()
	}
	start := d.Time.Truncate(time.Minute)
	p.mu.Lock()
	defer p.mu.Unlock()
	slot := p.slot(start)
	if *slot == nil || (*slot).start.Before(start) {
		*slot = newMinute(start)
	}
	// A response that took over an hour finds a later minute in its place.
	if (*slot).start.Equal(start) {
		(*slot).add(&d)
	}
	if d.Identity.Caller != "" {
		p.runs.add(clip(d.Identity.Caller), labelOf(&d), d.Time)
		p.history.add(&d)
	}
}

func (p *Page) slot(start time.Time) **minute {
	return &p.minutes[uint64(start.Unix()/60)%windowMinutes]
}

// A minute is all that is kept of the decisions made in one.
type minute struct {
	start time.Time
	// tiers is bounded by the policy: the middleware files unknown tiers as T2.
	tiers    map[identity.Tier]*counts
	queues   queues
	rankings [rankingCount]*topk.Sketch[label]

	degraded, impostors int64
	storeRequests       int64
	storeWait           time.Duration
	slowestStoreWait    time.Duration
}

// The rankings of a minute.
const (
	busiest = iota
	mostRefused
	refusalCauses
	exemptions
	errorBodies
	signatureFailures
	operations
	refusedOperations
	rankingCount
)

// A label describes the latest request under a key.
type label struct {
	Tier identity.Tier `json:"tier"`
	Kind identity.Kind `json:"kind,omitempty"`
	// Cause is the limit that refused it, or else the reason.
	Cause string `json:"cause,omitempty"`
	// Guard is the one that refused it.
	Guard string `json:"guard,omitempty"`
	// Words is the whole cause, for a person.
	Words string `json:"-"`
}

func labelOf(d *middleware.Decision) label {
	l := label{Tier: d.Identity.Tier, Kind: d.Identity.Kind}
	if reason := string(d.Reason); reason != "" {
		l.Cause, l.Guard, l.Words = cmp.Or(d.Limit, reason), d.Guard, decisionlog.Cause(d.Guard, d.Limit, reason)
	}
	return l
}

func newMinute(start time.Time) *minute {
	m := &minute{start: start, tiers: map[identity.Tier]*counts{}, queues: newQueues()}
	for i := range m.rankings {
		m.rankings[i] = topk.New[label](keysPerMinute)
	}
	return m
}

func (m *minute) add(d *middleware.Decision) {
	id := &d.Identity
	if m.tiers[id.Tier] == nil {
		m.tiers[id.Tier] = &counts{}
	}
	m.tiers[id.Tier].add(countsOf(d))
	if d.Priority != "" {
		m.queues.add(d)
	}

	latest := labelOf(d)
	rank := func(ranking int, key string) {
		if key != "" {
			*m.rankings[ranking].Add(clip(key), 1) = latest
		}
	}
	rank(busiest, id.Caller)
	rank(operations, d.Operation)
	if d.Outcome == middleware.OutcomeRefused || d.Outcome == middleware.OutcomeWouldRefuse {
		rank(mostRefused, id.Caller)
		rank(refusedOperations, d.Operation)
		rank(refusalCauses, latest.Words)
	}
	if d.Outcome == middleware.OutcomeExempt {
		rank(exemptions, d.Guard)
	}
	if d.ErrorBody {
		rank(errorBodies, d.Endpoint)
	}
	if s := id.Signature; s != nil && (s.Outcome == signature.OutcomeInvalid || s.Outcome == signature.OutcomeUnverified) {
		rank(signatureFailures, cmp.Or(string(s.Reason), string(s.Outcome)))
	}

	m.degraded += one(d.Degraded)
	m.impostors += one(id.Claim != nil && id.Claim.Verdict == identity.VerdictImpostor)
	m.storeRequests += one(d.StoreLatency > 0)
	m.storeWait += d.StoreLatency
	m.slowestStoreWait = max(m.slowestStoreWait, d.StoreLatency)
}

func clip(key string) string {
	return strings.ToValidUTF8(key[:min(len(key), maxKeyBytes)], "?")
}
