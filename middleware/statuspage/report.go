package statuspage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/process"
	"github.com/botbudget/botbudget/internal/stretch"
	"github.com/botbudget/botbudget/internal/topk"
	"github.com/botbudget/botbudget/middleware"
)

const shownRows = 10

// A report is the JSON, and all that the HTML is made from.
type report struct {
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`
	figures
	FalseTierRate *float64                  `json:"false_tier_rate"`
	Impostors     int64                     `json:"impostors"`
	Tiers         map[identity.Tier]figures `json:"tiers"`
	Minutes       []minuteReport            `json:"minutes"`

	Busiest           []ranked `json:"busiest"`
	MostRefused       []ranked `json:"most_refused"`
	RefusalCauses     []ranked `json:"refusal_causes"`
	Exemptions        []ranked `json:"exemptions"`
	ErrorBodies       []ranked `json:"error_bodies"`
	SignatureFailures []ranked `json:"signature_failures"`
	Operations        []ranked `json:"operations"`
	RefusedOperations []ranked `json:"refused_operations"`
	Unpaused          unpaused `json:"unpaused"`

	// Lookup is nil unless a caller was asked for.
	Lookup *lookup `json:"lookup,omitempty"`
	// Capacity is nil if the policy sets none.
	Capacity *capacity `json:"capacity,omitempty"`

	Health health      `json:"health"`
	Policy []policyRow `json:"policy"`
	Guards []guardRow  `json:"guards"`
	Blocks blocks      `json:"blocks"`

	admin string
}

// add takes in what the command knows of itself.
func (r *report) add(command process.State) {
	r.admin = command.Admin
	r.Health.DroppedRecords = command.DroppedRecords
	r.Health.StateFault = cmp.Or(r.Health.StateFault, command.StateFault)
	r.Health.ReloadFailed = r.Health.ReloadFailed || command.ReloadFailed
	r.Health.UntrustedProxy = cmp.Or(command.UntrustedProxy, r.Health.UntrustedProxy)
}

type minuteReport struct {
	Start time.Time `json:"start"`
	counts
	Tiers map[identity.Tier]int64 `json:"tiers"`
}

// A ranked key's true count is from Count to Count+Margin.
type ranked struct {
	Name   string `json:"name"`
	Count  int64  `json:"count"`
	Margin int64  `json:"margin"`
	label
}

type unpaused struct {
	Total int `json:"total"`
	// Incomplete reports that too many callers returned to follow them all.
	Incomplete bool             `json:"incomplete"`
	Callers    []unpausedCaller `json:"callers"`
}

type unpausedCaller struct {
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
	Count int64     `json:"count"`
	label
}

type health struct {
	Degraded         bool                `json:"degraded"`
	Fallback         middleware.Fallback `json:"fallback,omitempty"`
	DegradedRequests int64               `json:"degraded_requests"`
	StoreFailures    uint64              `json:"store_failures"`
	MeanStoreWait    *float64            `json:"store_wait_mean_ms"`
	SlowestStoreWait *float64            `json:"store_wait_max_ms"`
	Directories      int                 `json:"directories"`
	StaleDirectories int                 `json:"stale_directories"`
	DirectoryFetches lookups             `json:"directory_fetches"`
	DNSLookups       lookups             `json:"dns_lookups"`
	RangeFetches     lookups             `json:"range_fetches"`
	DroppedRecords   uint64              `json:"decision_log_dropped,omitempty"`
	StateFile        bool                `json:"state_file,omitempty"`
	StateFault       string              `json:"state_fault,omitempty"`
	ReloadFailed     bool                `json:"policy_reload_failed"`
	UntrustedProxy   string              `json:"trusted_proxies_lacks,omitempty"`
}

type lookups struct {
	Started   uint64 `json:"started"`
	Failed    uint64 `json:"failed"`
	Throttled uint64 `json:"throttled"`
}

// Any reports whether there have been some.
func (l lookups) Any() bool { return l.Started+l.Throttled > 0 }

func lookupsOf(l middleware.Lookups) lookups { return lookups{l.Started, l.Failed, l.Throttled} }

func (p *Page) report(m *middleware.Middleware) *report {
	now, h := p.now().UTC(), m.Health()
	r := &report{
		Time: now, Started: p.started.UTC(), Tiers: map[identity.Tier]figures{}, Policy: fold(m.Rules()), Guards: guardRows(m.Guards()),
		Health: health{
			Degraded: h.Degraded, Fallback: h.Fallback, StoreFailures: h.StoreFailures,
			ReloadFailed: h.ReloadFailed, UntrustedProxy: h.UntrustedProxy, StateFile: h.StateFile, StateFault: h.StateFault,
			Directories: h.Directories, StaleDirectories: h.StaleDirectories,
			DirectoryFetches: lookupsOf(h.DirectoryFetches), DNSLookups: lookupsOf(h.DNSLookups), RangeFetches: lookupsOf(h.RangeFetches),
		},
	}
	sum := hourSum{report: r, queues: newQueues()}
	recent := newQueues()
	for ago := windowMinutes - 1; ago >= 0; ago-- {
		start := now.Truncate(time.Minute).Add(-time.Duration(ago) * time.Minute)
		r.Minutes = append(r.Minutes, minuteReport{Start: start, Tiers: map[identity.Tier]int64{}})
		// Requests wait for this lock, so it is held for one minute's data at a time.
		p.mu.Lock()
		if held := *p.slot(start); held != nil && held.start.Equal(start) {
			sum.add(held, &r.Minutes[len(r.Minutes)-1])
			if ago < recentMinutes {
				recent.merge(held.queues)
			}
		}
		p.mu.Unlock()
	}
	sum.finish()
	r.Capacity = capacityOf(m.Load(), sum.queues, recent)
	r.Unpaused = p.unpaused(now)
	return r
}

// An hourSum adds minutes up into a report.
type hourSum struct {
	*report
	queues                      queues
	rankings                    [rankingCount]mergedRanking
	storeRequests               int64
	storeWait, slowestStoreWait time.Duration
}

func (s *hourSum) add(m *minute, row *minuteReport) {
	for tier, c := range m.tiers {
		total := s.Tiers[tier].counts
		total.add(*c)
		s.Tiers[tier] = total.figures()
		row.add(*c)
		row.Tiers[tier] = c.Requests
	}
	s.counts.add(row.counts)
	s.queues.merge(m.queues)
	for i, sketch := range m.rankings {
		s.rankings[i].add(sketch)
	}
	s.Impostors += m.impostors
	s.Health.DegradedRequests += m.degraded
	s.storeRequests += m.storeRequests
	s.storeWait += m.storeWait
	s.slowestStoreWait = max(s.slowestStoreWait, m.slowestStoreWait)
}

func (s *hourSum) finish() {
	s.figures = s.counts.figures()
	s.FalseTierRate = ratio(s.Tiers[identity.TierAnonymous].KnownGood, s.KnownGood)
	s.Busiest, s.MostRefused = s.rankings[busiest].top(), s.rankings[mostRefused].top()
	s.RefusalCauses, s.Exemptions = s.rankings[refusalCauses].top(), s.rankings[exemptions].top()
	s.ErrorBodies, s.SignatureFailures = s.rankings[errorBodies].top(), s.rankings[signatureFailures].top()
	s.Operations, s.RefusedOperations = s.rankings[operations].top(), s.rankings[refusedOperations].top()
	if s.storeRequests > 0 {
		s.Health.MeanStoreWait = ratio(int64(s.storeWait)/s.storeRequests, int64(time.Millisecond))
		s.Health.SlowestStoreWait = ratio(int64(s.slowestStoreWait), int64(time.Millisecond))
	}
}

// A mergedRanking sums the sketches of several minutes.
type mergedRanking struct {
	// A row's Margin is kept relative to unseen, the most that a key could have
	// had without ever being held.
	rows   map[string]ranked
	unseen int64
}

func (m *mergedRanking) add(sketch *topk.Sketch[label]) {
	if m.rows == nil {
		m.rows = map[string]ranked{}
	}
	m.unseen += sketch.MaxOvercount()
	for _, e := range sketch.Entries() {
		row := m.rows[e.Key]
		m.rows[e.Key] = ranked{e.Key, row.Count + e.Count - e.Overcount, row.Margin + e.Overcount - sketch.MaxOvercount(), e.Value}
	}
}

func (m *mergedRanking) top() []ranked {
	rows := slices.SortedFunc(maps.Values(m.rows), func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Name, b.Name))
	})
	top := []ranked{}
	for _, row := range rows[:min(len(rows), shownRows)] {
		row.Margin += m.unseen
		top = append(top, row)
	}
	return top
}

func (p *Page) unpaused(now time.Time) unpaused {
	p.mu.Lock()
	long, overflowed := p.runs.long(now), p.runs.overflowed
	p.mu.Unlock()
	slices.SortFunc(long, func(a, b run) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), strings.Compare(a.caller, b.caller))
	})
	u := unpaused{Total: len(long), Incomplete: now.Sub(overflowed) < stretch.Long+stretch.Pause, Callers: []unpausedCaller{}}
	for _, r := range long[:min(len(long), shownRows)] {
		u.Callers = append(u.Callers, unpausedCaller{r.caller, r.First(), r.Requests, r.label})
	}
	return u
}
