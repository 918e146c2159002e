package prommetrics

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/botbudget/botbudget/middleware"
)

const prefix = "botbudget_"

// Config configures [New]. The zero value is ready to use.
type Config struct {
	_ [0]func()

	// StoreLatencyBuckets are the upper bounds of the store's latency histogram,
	// in any order. Empty means ten from 250µs to 250ms, which suits the default
	// store timeout of 50ms.
	StoreLatencyBuckets []time.Duration
	// MaxRoutes is how many routes besides "default" have series of their own,
	// and how many names of guards, of limits and of MCP operations do. The rest are
	// counted together as "(other)". Zero or less means 100.
	MaxRoutes int
}

func (c Config) bucketSeconds() []float64 {
	if len(c.StoreLatencyBuckets) == 0 {
		return []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25}
	}
	var seconds []float64
	for _, bound := range c.StoreLatencyBuckets {
		seconds = append(seconds, bound.Seconds())
	}
	slices.Sort(seconds)
	return slices.Compact(seconds)
}

// Metrics counts the decisions of one middleware. It is safe for concurrent use.
type Metrics struct {
	decisions, kinds, cost, origin *seriesSet

	tokens                        *prometheus.CounterVec
	refusals, retries             *prometheus.CounterVec
	cache, knownGood              *prometheus.CounterVec
	failures, errorBodies         *prometheus.CounterVec
	signatures, claims, guarded   *prometheus.CounterVec
	calls, callFailures, callCost *prometheus.CounterVec
	resolverErrors, degraded      prometheus.Counter
	storeLatency                  prometheus.Histogram

	shed   *prometheus.CounterVec
	queued *prometheus.HistogramVec

	routes, guards, limits, operations *labelSet

	all []prometheus.Collector
}

// New returns Metrics that have counted nothing. It registers nothing.
func New(cfg Config) *Metrics {
	names := cmp.Or(max(cfg.MaxRoutes, 0), 100)
	x := &Metrics{
		routes:     newLabelSet(names, "default"),
		guards:     newLabelSet(names, ""),
		limits:     newLabelSet(names, ""),
		operations: newLabelSet(names, notifications),
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
		x.all = append(x.all, vec)
		return vec
	}
	x.decisions = newSeriesSet(counter("decisions_total", "Requests, each counted once.", "tier", "route", "outcome"))
	x.kinds = newSeriesSet(counter("kind_decisions_total",
		"Requests by what the User-Agent says the caller is.", "tier", "kind", "outcome"))
	x.refusals = counter("refusals_total",
		"Requests that were, or would have been, refused.", "tier", "outcome", "reason", "limit", "per")
	x.guarded = counter("guard_decisions_total",
		"Requests that a guard exempted, refused or would have refused.", "guard", "outcome", "reason", "limit")
	x.cost = newSeriesSet(counter("cost_total", "Cost charged to budgets.", "tier", "route"))
	x.tokens = counter("tokens_total", "Tokens of calls to language models.", "tier", "route")
	x.retries = counter("retries_total", "Requests that counted as retries.", "tier", "cause")
	x.cache = counter("cache_results_total",
		"Requests that reached the handler and that a cache reported on.", "tier", "result")
	x.origin = newSeriesSet(counter("origin_requests_total",
		"Requests that were neither refused nor cache hits.", "tier"))
	x.knownGood = counter("known_good_requests_total", "Requests that the application knows to be legitimate.", "tier")
	x.failures = counter("handler_failures_total", "Answers of the handler that were failures.", "route")
	x.errorBodies = counter("error_bodies_total", "Answers with a 2xx status and an error in the body.", "route")
	x.calls = counter("operation_decisions_total", "MCP requests by operation.", "operation", "outcome")
	x.callFailures = counter("operation_failures_total", "Answers to MCP requests that were failures.", "operation")
	x.callCost = counter("operation_cost_total", "Cost charged for MCP requests.", "operation")
	x.signatures = counter("signatures_total", "Signed requests by what became of the signature.", "outcome", "reason")
	x.claims = counter("crawler_claims_total",
		"Requests that claimed to be from a known crawler.", "crawler", "verdict")
	x.resolverErrors = counter("resolver_errors_total", "Requests for which a resolver failed.").WithLabelValues()
	x.degraded = counter("degraded_decisions_total",
		"Requests decided by the fallback because the store did not answer.").WithLabelValues()
	x.storeLatency = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    prefix + "store_latency_seconds",
		Help:    "Time that a request waited for an external store, over all its calls.",
		Buckets: cfg.bucketSeconds(),
	})
	x.shed = counter("shed_total",
		"Requests that were, or would have been, refused for want of a slot.", "priority", "outcome")
	x.queued = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    prefix + "queue_wait_seconds",
		Help:    "Time in the queue for a slot, of the requests that waited, whether served or shed.",
		Buckets: []float64{.005, .025, .1, .25, .5, 1, 2.5, 10, 60},
	}, []string{"priority"})
	x.all = append(x.all, x.storeLatency, x.queued)
	return x
}

// Observe counts one request. It is a [middleware.Observer].
func (x *Metrics) Observe(r *http.Request, d middleware.Decision) {
	d.Route = x.routes.label(d.Route)
	id := &d.Identity
	tier, outcome := string(id.Tier), string(d.Outcome)
	x.decisions.with(tier, d.Route, outcome).Inc()
	x.kinds.with(tier, string(id.Kind), outcome).Inc()
	if d.Reason != "" {
		x.refusals.WithLabelValues(tier, outcome, string(d.Reason), x.limits.label(d.Limit), string(d.Per)).Inc()
	}
	if d.Reason == middleware.ReasonOverCapacity && d.Priority != "" { // it has none if its body found no room
		x.shed.WithLabelValues(string(d.Priority), outcome).Inc()
	}
	if d.Queued > 0 {
		x.queued.WithLabelValues(string(d.Priority)).Observe(d.Queued.Seconds())
	}
	if d.Guard != "" {
		x.guardSeries(d.Guard, d.Outcome, d.Reason, d.Limit).Inc()
	}
	if d.Outcome != middleware.OutcomeRefused {
		x.served(&d)
	}
	if d.Operation != "" {
		x.called(r, &d)
	}
	if d.Retry != "" {
		x.retries.WithLabelValues(tier, string(d.Retry)).Inc()
	}
	if d.KnownGood {
		x.knownGood.WithLabelValues(tier).Inc()
	}
	if sig := id.Signature; sig != nil {
		x.signatures.WithLabelValues(string(sig.Outcome), string(sig.Reason)).Inc()
	}
	if claim := id.Claim; claim != nil {
		x.claims.WithLabelValues(claim.Crawler, string(claim.Verdict)).Inc()
	}
	if id.Err != nil {
		x.resolverErrors.Inc()
	}
	if d.Degraded {
		x.degraded.Inc()
	}
	if d.StoreLatency > 0 {
		x.storeLatency.Observe(d.StoreLatency.Seconds())
	}
}

// served counts a request that reached the handler.
func (x *Metrics) served(d *middleware.Decision) {
	tier := string(d.Identity.Tier)
	if d.Cost > 0 {
		x.cost.with(tier, d.Route).Add(float64(d.Cost))
	}
	if d.Tokens > 0 {
		x.tokens.WithLabelValues(tier, d.Route).Add(float64(d.Tokens))
	}
	if d.Cache != "" {
		x.cache.WithLabelValues(tier, string(d.Cache)).Inc()
	}
	if d.Cache != middleware.CacheHit {
		x.origin.with(tier).Inc()
	}
	if d.Failed {
		x.failures.WithLabelValues(d.Route).Inc()
	}
	if d.ErrorBody {
		x.errorBodies.WithLabelValues(d.Route).Inc()
	}
}

// expect creates a rule's series at zero. Prometheus cannot see the increase
// with which a series first appears, so an alert would miss the first burst.
func (x *Metrics) expect(rule middleware.Rule) {
	tier := string(rule.Tier)
	rule.Route = x.routes.label(rule.Route)
	for _, outcome := range []middleware.Outcome{
		middleware.OutcomeAllowed, middleware.OutcomeUnmetered, middleware.OutcomeExempt,
		middleware.OutcomeRefused, middleware.OutcomeWouldRefuse,
	} {
		x.decisions.with(tier, rule.Route, string(outcome))
	}
	x.cost.with(tier, rule.Route)
	if rule.LLM {
		x.tokens.WithLabelValues(tier, rule.Route)
	}
	x.cache.WithLabelValues(tier, string(middleware.CacheHit))
	x.cache.WithLabelValues(tier, string(middleware.CacheMiss))
	x.origin.with(tier)
	x.knownGood.WithLabelValues(tier)
	x.failures.WithLabelValues(rule.Route)
	x.errorBodies.WithLabelValues(rule.Route)
}

// expectGuard is expect for what a guard is there to do.
func (x *Metrics) expectGuard(g middleware.GuardRule) {
	if g.Exempt {
		x.guardSeries(g.Name, middleware.OutcomeExempt, "", "")
	}
	for _, outcome := range []middleware.Outcome{middleware.OutcomeRefused, middleware.OutcomeWouldRefuse} {
		if g.Deny {
			x.guardSeries(g.Name, outcome, middleware.ReasonGuardDenied, "")
		}
		if g.Require != "" {
			x.guardSeries(g.Name, outcome, middleware.ReasonSignIn, "")
		}
		for _, l := range g.Limits {
			x.guardSeries(g.Name, outcome, middleware.ReasonQuota, l.Name)
		}
	}
}

func (x *Metrics) guardSeries(
	guard string, outcome middleware.Outcome, reason middleware.Reason, limit string,
) prometheus.Counter {
	return x.guarded.WithLabelValues(x.guards.label(guard), string(outcome), string(reason), x.limits.label(limit))
}
