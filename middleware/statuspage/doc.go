// Package statuspage shows the last hour of one process's decisions as a web
// page and as JSON: traffic by tier, the figures that decide a rollout, notable
// callers, the health of the store, and the policy in force. It also looks up one
// caller, to say why it is refused.
//
// Give [Page.Observe] to the middleware, and mount [Page.Handler] behind your
// own authentication: the page names callers and has no protection of its own.
//
// Memory is bounded whatever callers send. Totals are exact. The rankings hold
// 128 keys a minute, and past that they report a count as a lower bound with
// its margin.
//
// # JSON
//
// The repository's docs/status-page.md lists the top-level fields. Times are UTC, and the hour
// is the current minute and the 59 before it. The members are:
//
//	minutes       start, the totals, and requests by tier
//	most_refused  name, count, margin, and the latest refusal's cause and guard
//	unpaused      total, incomplete, and callers, each with its count since its last pause
//	capacity      mode, slots, in_use, waiting, and priorities, each with in_use, waiting,
//	              requests, shed, would_shed, queued, wait_mean_ms and wait_max_ms
//	health        degraded, policy_reload_failed, trusted_proxies_lacks, decision_log_dropped,
//	              the hour's degraded_requests and waits, and counters since the start
//	blocks        total, error, and the 100 callers that end last, each with caller, hash and
//	              blocked_seconds
//	policy        rows that each hold for their tiers on their routes, with when, in_flight and
//	              limits. A limit has window_seconds or resets, and may have by and statuses
//	guards        name, when, mode, and exempt, deny, require or limits
//
// With "caller" in the query, lookup has:
//
//	blocked_seconds, block_mode  what is left of the operator's block
//	refusals         each cause's reason, limit, per, guard, route, tier, outcome, count and last
//	seen_at_address  the named callers that came from there, each with its latest_refusal
//	usage            each limit's remaining, reset_seconds, blocked and mode
//	unlisted         denials, and limits keyed on part of a request, which have no usage to show
//	error            why usage is not known
//
// No organisation is shown, nor any value that a limit or a condition reads from a request.
//
// # Bounds
//
// A name is cut at 300 bytes. The latest 5,000 to 10,000 refused callers, and as many addresses
// of named ones, are kept for a day, with 8 causes or callers each. 20,000 callers are followed for
// pauses. Past 4,000, one is followed from its second request, which a filter of 4 MiB recognises.
//
// # Host names
//
// Over plain HTTP, Host must be an IP address, a name with no dot, a name under .localhost, .local,
// .internal, .svc or .home.arpa, the host of one of the policy's origins, or in [Config.Hosts].
package statuspage
