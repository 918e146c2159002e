package prommetrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/botbudget/botbudget/middleware"
)

// Collector returns the counts, together with m's health, its load and the policy in
// force, which are read at each scrape. m must not be nil.
func (x *Metrics) Collector(m *middleware.Middleware) prometheus.Collector {
	c := &collector{counts: x, m: m}
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		d := prometheus.NewDesc(prefix+name, help, labels, nil)
		c.descs = append(c.descs, d)
		return d
	}
	c.enforcing = desc("enforcing", "1 where the mode is enforce, 0 where it is shadow.", "tier", "route")
	c.degraded = desc("store_degraded", "1 if the store or a shard of it has failed and has not answered since, or was never reached.")
	c.fallback = desc("store_fallback_info", "What limits callers while an external store is degraded.", "fallback")
	c.storeFailures = desc("store_failures_total", "Calls that the store did not answer.")
	c.full = desc("store_full", "1 if memory forgot a budget for lack of room within the last minute.")
	c.evictions = desc("store_evictions_total", "Budgets that memory forgot for lack of room.")
	c.unsaved = desc("state_unsaved", "1 if the state file cannot be written, so that a restart would lose spending.")
	c.directories = desc("directories", "Key directories held.")
	c.stale = desc("stale_directories", "Key directories that were past their freshness when last needed.")
	c.started = desc("lookups_total", "Outbound lookups started, including those that failed.", "source")
	c.failed = desc("lookup_failures_total", "Outbound lookups that failed.", "source")
	c.throttled = desc("lookups_throttled_total", "Outbound lookups not started because a bound was reached.", "source")
	c.slots = desc("slots", "Requests that may be worked on at once, or 0 for no bound.")
	c.overloaded = desc("overloaded", "1 from the first request that is shed, or would be but for shadow mode, until none has been for 30 s.")
	c.share = desc("route_load_ratio", "A route's share of the slots' time in the last few seconds.", "route")
	c.inUse = desc("slots_in_use", "Requests that hold a slot.", "priority")
	c.waiting = desc("queue_length", "Requests that are waiting for a slot.", "priority")
	for _, p := range m.Load().Priorities {
		x.shed.WithLabelValues(string(p.Priority), string(middleware.OutcomeRefused))
		x.shed.WithLabelValues(string(p.Priority), string(middleware.OutcomeWouldRefuse))
	}
	// Routes and guards take their places in the policy's order, alike on every replica.
	for _, rule := range m.Rules() {
		x.expect(rule)
	}
	for _, g := range m.Guards() {
		x.expectGuard(g)
	}
	return c
}

type collector struct {
	counts *Metrics
	m      *middleware.Middleware

	enforcing                         *prometheus.Desc
	degraded, fallback, storeFailures *prometheus.Desc
	full, evictions, unsaved          *prometheus.Desc
	directories, stale                *prometheus.Desc
	started, failed, throttled        *prometheus.Desc
	overloaded, share                 *prometheus.Desc
	slots, inUse, waiting             *prometheus.Desc

	descs []*prometheus.Desc
}

func (c *collector) Describe(ch chan<- *prometheus.Desc) {
	for _, count := range c.counts.all {
		count.Describe(ch)
	}
	for _, d := range c.descs {
		ch <- d
	}
}

func (c *collector) Collect(ch chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value int, labels ...string) {
		ch <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
	}
	counter := func(d *prometheus.Desc, value uint64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(value), labels...)
	}

	// A reload may have added tiers, routes and guards since the last scrape.
	for _, g := range c.m.Guards() {
		c.counts.expectGuard(g)
	}
	shadowed := map[[2]string]bool{} // by tier and route label
	for _, rule := range c.m.Rules() {
		c.counts.expect(rule)
		labels := [2]string{string(rule.Tier), c.counts.routes.label(rule.Route)}
		shadowed[labels] = shadowed[labels] || rule.Mode != middleware.Enforce
	}
	for labels, shadow := range shadowed {
		gauge(c.enforcing, oneIf(!shadow), labels[:]...)
	}
	for _, count := range c.counts.all {
		count.Collect(ch)
	}

	load := c.m.Load()
	gauge(c.slots, load.Slots)
	gauge(c.overloaded, oneIf(load.Overload != nil))
	shares := map[string]float64{} // by label, which routes may share
	for _, r := range load.Routes {
		shares[c.counts.routes.label(r.Route)] += r.Share
	}
	for route, share := range shares {
		ch <- prometheus.MustNewConstMetric(c.share, prometheus.GaugeValue, share, route)
	}
	for _, p := range load.Priorities {
		gauge(c.inUse, p.InUse, string(p.Priority))
		gauge(c.waiting, p.Waiting, string(p.Priority))
	}

	h := c.m.Health()
	gauge(c.degraded, oneIf(h.Degraded))
	if h.Fallback != "" {
		gauge(c.fallback, 1, string(h.Fallback))
	}
	counter(c.storeFailures, h.StoreFailures)
	gauge(c.full, oneIf(h.StoreFull))
	counter(c.evictions, h.StoreEvictions)
	gauge(c.unsaved, oneIf(h.StateFault != ""))
	gauge(c.directories, h.Directories)
	gauge(c.stale, h.StaleDirectories)
	for source, l := range map[string]middleware.Lookups{"directory": h.DirectoryFetches, "dns": h.DNSLookups, "ranges": h.RangeFetches} {
		counter(c.started, l.Started, source)
		counter(c.failed, l.Failed, source)
		counter(c.throttled, l.Throttled, source)
	}
}

func oneIf(set bool) int {
	if set {
		return 1
	}
	return 0
}
