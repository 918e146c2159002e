package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/people"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/tape"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/topk"
	"github.com/botbudget/botbudget/middleware"
)

const (
	// tracked is how many keys each ranking holds. Up to that, it is exact.
	tracked = 4096
	// minLoop is the fewest retries that make a loop.
	minLoop = 10
	// minDominant is the fewest requests from one address that suggest a proxy.
	minDominant = 20
)

// A tally counts Decisions. Its plain maps have keys that the policy bounds.
type tally struct {
	totals Report
	policy middleware.Config

	causes   map[Cause]int64
	refused  *topk.Sketch[CallerRefusals]
	loops    *topk.Sketch[RetryLoop]
	callers  *callerTable
	bots     *bots
	people   *people.Census
	tape     tape.Tape
	timeline timeline
	gaps     gaps
	item     tape.Item // spares an allocation for each line

	unproved, unknownTier int64
}

func newTally(cfg Config) *tally {
	return &tally{
		totals: Report{
			Tiers: map[identity.Tier]int64{}, RefusedByTier: map[identity.Tier]int64{},
			Kinds: map[identity.Kind]int64{}, RefusedByKind: map[identity.Kind]int64{},
			Outcomes: map[middleware.Outcome]int64{}, Exemptions: map[string]int64{},
		},
		policy:  cfg.Policy,
		gaps:    gaps{policy: cfg.Policy},
		causes:  map[Cause]int64{},
		refused: topk.New[CallerRefusals](tracked),
		loops:   topk.New[RetryLoop](tracked),
		callers: newCallerTable(generationSize),
		people:  people.NewCensus(generationSize),
		tape:    tape.Busiest(),
		bots:    newBots(cfg.Robots),
	}
}

// add counts an entry whose line has size bytes.
func (t *tally) add(entry *accesslog.Entry, d *middleware.Decision, size int) {
	r, id := &t.totals, &d.Identity
	if r.Requests++; r.Requests == 1 {
		r.From = d.Time
	}
	r.To = d.Time
	r.Cost += d.Cost
	r.Tiers[id.Tier]++
	r.Kinds[id.Kind]++
	r.Outcomes[d.Outcome]++
	r.Recorded.add(entry)
	if entry.NotHTTP {
		r.NotHTTP++
	}
	if entry.Decision == nil {
		t.unproved++
	}
	if id.Err != nil && !errors.Is(id.Err, errLookupFailed) {
		t.unknownTier++
	}
	refused := d.Outcome == middleware.OutcomeWouldRefuse
	if refused {
		t.addRefusal(d)
	}
	if d.Outcome == middleware.OutcomeExempt && d.Guard != "" {
		r.Exemptions[d.Guard]++
	}
	if d.Retry != "" {
		r.Retries++
		*t.loops.Add(id.Caller+" "+d.Endpoint, 1) = RetryLoop{Caller: id.Caller, Endpoint: d.Endpoint}
	}
	t.timeline.add(d.Time, id, refused)
	t.addCaller(entry, d, size)
	t.gaps.add(entry)
}

func (t *tally) addCaller(entry *accesslog.Entry, d *middleware.Decision, size int) {
	id, refused := &d.Identity, d.Outcome == middleware.OutcomeWouldRefuse
	c, spent := t.callers.add(d, t.demand(d))
	name, disallowed := t.bots.add(entry, id)
	usage := &c.usage
	// A tool's name, such as curl, says nothing of who runs it.
	if name != "" && id.Kind != identity.KindTool && id.Tier == identity.TierAnonymous {
		usage = t.bots.usage.Add(name, 1)
	}
	usage.add(entry, refused)
	t.totals.Usage.add(entry, refused)

	t.item = tape.Item{Entry: *entry, Kind: id.Kind}
	t.item.Client = t.people.Add(people.Request{Entry: entry, Identity: id, Refused: refused, NewCaller: c.requests == 1, Spent: spent})
	if disallowed {
		t.item.Trespasser = name
	}
	t.tape.Add(&t.item, size)
}

func (t *tally) addRefusal(d *middleware.Decision) {
	r, id := &t.totals, &d.Identity
	r.Refused++
	r.RefusedByTier[id.Tier]++
	r.RefusedByKind[id.Kind]++
	t.causes[Cause{Tier: id.Tier, Route: d.Route, Reason: d.Reason, Guard: d.Guard, Limit: d.Limit, Per: d.Per}]++
	limit := cmp.Or(d.Limit, string(d.Reason))
	*t.refused.Add(id.Caller+" "+d.Route+" "+d.Guard+" "+limit, 1) = CallerRefusals{
		Caller: id.Caller, Tier: string(id.Tier), Kind: string(id.Kind), Route: d.Route, Guard: d.Guard, Limit: limit,
	}
}

// demand returns what a request asked of its tier's own limits.
func (t *tally) demand(d *middleware.Decision) int64 {
	switch {
	case t.hasOwnLimits(d.Route, d.Identity.Tier):
		return 0
	case d.Outcome == middleware.OutcomeWouldRefuse:
		return d.Estimate
	}
	return d.Cost
}

func (t *tally) hasOwnLimits(route string, tier identity.Tier) bool {
	perCaller := func(l middleware.Limit) bool { return l.Per == "" || l.Per == middleware.PerCaller }
	for i := range t.policy.Routes {
		if r := &t.policy.Routes[i]; r.Name == route {
			return slices.ContainsFunc(r.Limits, perCaller) || slices.ContainsFunc(r.Tiers[tier].Limits, perCaller)
		}
	}
	return route == "assets" || route == "preflight" || route == "mcp-housekeeping"
}

// report closes the tally.
func (t *tally) report(stats accesslog.Stats) *Report {
	r := t.totals
	r.Lines, r.Blank, r.Skipped, r.Late, r.Formats = stats.Lines, stats.Blank, stats.Skipped, stats.Late, stats.Formats
	r.Subrequests = stats.Subrequests
	if first := stats.FirstSkipped; first.Line > 0 {
		r.FirstSkipped = &Line{File: first.Name, Line: first.Line, Text: first.Text}
	}
	r.capacityOnTrial = t.policy.Capacity.InFlight != 0 && t.policy.Capacity.Mode == middleware.Shadow
	r.Timeline = t.timeline.list()
	for cause, n := range t.causes {
		r.Limits = append(r.Limits, LimitRefusals{cause, n})
	}
	slices.SortFunc(r.Limits, func(a, b LimitRefusals) int {
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), strings.Compare(fmt.Sprint(a.Cause), fmt.Sprint(b.Cause)))
	})
	for _, e := range t.refused.Top(listed) {
		e.Value.Refused = e.Count - e.Overcount
		r.RefusedCallers = append(r.RefusedCallers, e.Value)
	}
	for _, e := range t.loops.Top(listed) {
		if e.Value.Retries = e.Count - e.Overcount; e.Value.Retries >= minLoop {
			r.RetryLoops = append(r.RetryLoops, e.Value)
		}
	}
	t.callers.finish()
	r.Tireless, r.TirelessCallers = t.callers.tireless, t.callers.tirelessCount
	t.people.Finish()
	r.People, r.Swarm, r.Costliest = peopleOf(t.people), swarmOf(t.people), t.callers.costliest
	r.Suggestions, r.SuggestionMethod = t.callers.suggestions(&r, t.people.Peaks), suggestionMethod
	t.bots.report(&r)
	r.Notes = append(t.notes(stats), t.gaps.notes()...)
	if top := t.callers.busiest; top.Requests >= minDominant && top.Requests*2 > r.Requests {
		r.dominant = top.Name
		r.Notes = append(r.Notes, fmt.Sprintf("One address, %s, sent most of the log (%s). If it is your proxy or load balancer, its clients "+
			"count as one caller here: list it in trusted_proxies, and log X-Forwarded-For.", top.Name, percent(top.Requests, r.Requests)))
	}
	return &r
}

func (t *tally) notes(stats accesslog.Stats) (notes []string) {
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(t.unproved > 0, "An access log cannot prove a signature, a key or a crawler, so its callers count as anonymous (T2), by the logged address. "+
		"Live, those with proof would get larger budgets. If the log holds a proxy's addresses, its clients share budgets here.")
	note(t.unknownTier > 0, "Requests in a tier that the policy lacks, counted as anonymous (T2): %s. Pass the policy with --config.", number(t.unknownTier))
	note(stats.Late > 0, "Lines too far out of order, given the time of the line before: %s. Raise --window.", number(stats.Late))
	for _, name := range stats.Truncated {
		note(true, "%s ends too early, and was read up to the break.", name)
	}
	note(slices.ContainsFunc(t.policy.Networks.Ranges, needsDownload),
		"Address lists were not downloaded. A network is known only from a decision log, a list in a file, or a database.")
	note(t.callers.followed.Forgot(), "There were too many callers to follow at once, so one that came back after %s others may count twice in percentiles and loops.",
		number(generationSize))
	note(t.refused.MaxOvercount()+t.loops.MaxOvercount() > 0 || t.bots.approximate(),
		"A ranking outgrew its %s places, so its counts are lower bounds. Totals are exact.", number(tracked))
	return notes
}
