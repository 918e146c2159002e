package statuspage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// capacity is the present load, with the last hour of each priority.
type capacity struct {
	Mode  middleware.Mode `json:"mode,omitempty"`
	Slots int             `json:"slots"`
	Auto  bool            `json:"auto"`
	// Overload is nil unless the site is full.
	Overload   *middleware.Overload `json:"overload,omitempty"`
	InUse      int                  `json:"in_use"`
	Waiting    int                  `json:"waiting"`
	Priorities []priorityRow        `json:"priorities"`
	// Routes and Callers have those with requests in the last recentMinutes, or with some now.
	Routes  []routeRow  `json:"routes"`
	Callers []callerRow `json:"callers"`
}

// recentMinutes is the span of the figures that matter in an attack, with the present minute.
const recentMinutes = 5

type routeRow struct {
	Route   string  `json:"route"`
	Share   float64 `json:"share"`
	InUse   int     `json:"in_use"`
	Waiting int     `json:"waiting"`
	queueCounts
}

type callerRow struct {
	Who string `json:"who"`
	queueCounts
}

// queues are the counts of some requests that asked for a slot. The policy bounds their keys.
type queues struct {
	byPriority     map[middleware.Priority]queueCounts
	byRoute, byWho map[string]queueCounts
}

func newQueues() queues {
	return queues{byPriority: map[middleware.Priority]queueCounts{}, byRoute: map[string]queueCounts{}, byWho: map[string]queueCounts{}}
}

func (q queues) add(d *middleware.Decision) {
	one, who := queueCountsOf(d), whoSent(d)
	q.byPriority[d.Priority] = q.byPriority[d.Priority].plus(one)
	q.byRoute[d.Route] = q.byRoute[d.Route].plus(one)
	q.byWho[who] = q.byWho[who].plus(one)
}

func (q queues) merge(other queues) {
	addAll(q.byPriority, other.byPriority)
	addAll(q.byRoute, other.byRoute)
	addAll(q.byWho, other.byWho)
}

func addAll[K comparable](to, from map[K]queueCounts) {
	for key, c := range from {
		to[key] = to[key].plus(c)
	}
}

const browsersWithNoPass = "Browsers with no pass"

var callerNames = map[middleware.Priority]string{
	middleware.PriorityInternal: "Your own services", middleware.PriorityAccount: "Accounts", middleware.PriorityVisitor: "Browsers with a pass",
	middleware.PriorityListed: "Listed crawlers and signers", middleware.PrioritySigner: "Other signers", middleware.PriorityAnonymous: "Other programs",
}

func whoSent(d *middleware.Decision) string {
	if d.Priority == middleware.PriorityAnonymous && d.Identity.Kind == identity.KindBrowser {
		return browsersWithNoPass
	}
	return callerNames[d.Priority]
}

type priorityRow struct {
	Priority middleware.Priority `json:"priority"`
	InUse    int                 `json:"in_use"`
	Waiting  int                 `json:"waiting"`
	queueCounts
	MeanWait    *float64 `json:"wait_mean_ms"`
	LongestWait *float64 `json:"wait_max_ms"`
}

// queueCounts are the exact totals of some requests that asked for a slot.
type queueCounts struct {
	Requests  int64 `json:"requests"`
	Shed      int64 `json:"shed"`
	WouldShed int64 `json:"would_shed"`
	Queued    int64 `json:"queued"`

	wait, longestWait time.Duration
}

func queueCountsOf(d *middleware.Decision) queueCounts {
	full, refused := d.Reason == middleware.ReasonOverCapacity, d.Outcome == middleware.OutcomeRefused
	return queueCounts{Requests: 1, Shed: one(full && refused), WouldShed: one(full && !refused), Queued: one(d.Queued > 0), wait: d.Queued, longestWait: d.Queued}
}

// Turned counts those that were shed, or would have been.
func (c queueCounts) Turned() int64 { return c.Shed + c.WouldShed }

// Served is the share of the requests that got a slot.
func (c queueCounts) Served() *float64 { return ratio(c.Requests-c.Turned(), c.Requests) }

// MeanWaitMillis is over those that waited.
func (c queueCounts) MeanWaitMillis() *float64 {
	return ratio(int64(c.wait), c.Queued*int64(time.Millisecond))
}

func (c queueCounts) plus(o queueCounts) queueCounts {
	return queueCounts{
		Requests: c.Requests + o.Requests, Shed: c.Shed + o.Shed, WouldShed: c.WouldShed + o.WouldShed, Queued: c.Queued + o.Queued,
		wait: c.wait + o.wait, longestWait: max(c.longestWait, o.longestWait),
	}
}

func capacityOf(load middleware.Load, hour, recent queues) *capacity {
	if load.Slots == 0 {
		return nil
	}
	c := &capacity{
		Mode: load.Mode, Slots: load.Slots, Auto: load.Auto, Overload: load.Overload,
		Routes: routeRows(load.Routes, recent.byRoute), Callers: callerRows(load.Priorities, recent.byWho),
	}
	for _, p := range load.Priorities {
		row := priorityRow{Priority: p.Priority, InUse: p.InUse, Waiting: p.Waiting, queueCounts: hour.byPriority[p.Priority]}
		if row.Queued > 0 {
			row.MeanWait = row.MeanWaitMillis()
			row.LongestWait = ratio(int64(row.longestWait), int64(time.Millisecond))
		}
		c.InUse, c.Waiting, c.Priorities = c.InUse+p.InUse, c.Waiting+p.Waiting, append(c.Priorities, row)
	}
	return c
}

// routeRows puts first the routes that take most of the time, and then those with most requests.
func routeRows(now []middleware.RouteLoad, recent map[string]queueCounts) []routeRow {
	byName := map[string]routeRow{}
	for name, c := range recent {
		byName[name] = routeRow{Route: name, queueCounts: c}
	}
	for _, r := range now {
		byName[r.Route] = routeRow{Route: r.Route, Share: r.Share, InUse: r.InUse, Waiting: r.Waiting, queueCounts: recent[r.Route]}
	}
	rows := slices.AppendSeq([]routeRow{}, maps.Values(byName))
	slices.SortFunc(rows, func(a, b routeRow) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(b.Requests, a.Requests), strings.Compare(a.Route, b.Route))
	})
	return rows[:min(len(rows), shownRows)]
}

func callerRows(priorities []middleware.PriorityLoad, recent map[string]queueCounts) []callerRow {
	rows := []callerRow{}
	add := func(who string) {
		if c, found := recent[who]; found {
			rows = append(rows, callerRow{Who: who, queueCounts: c})
		}
	}
	for _, p := range priorities {
		add(callerNames[p.Priority])
	}
	add(browsersWithNoPass)
	return rows
}
