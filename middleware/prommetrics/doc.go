// Package prommetrics reports a [middleware.Middleware] to Prometheus.
//
// Give [Metrics.Observe] to the middleware as its Config.Observe, and register
// [Metrics.Collector]. Every name starts with botbudget_. To tell two
// middlewares in one process apart, give each its own Metrics and register them
// through [prometheus.WrapRegistererWith].
//
// Label values come from the policy or from a fixed list, but for a bounded number
// of MCP operations that have succeeded. So callers cannot add series without limit.
//
// The repository's docs/metrics.md lists the metrics, and deploy/prometheus has
// recording and alerting rules for them.
//
// A series whose labels can be listed from the policy starts at zero, also after a reload. The
// others, such as refusals_total, appear with their first event. A removed route keeps its series
// until the process ends. Past [Config.MaxRoutes], routes share "(other)", whose enforcing is 1
// only if all of them enforce. MCP's notifications share the operation "notifications/*".
package prommetrics
