# Recording and alerting rules for botbudget; docs/metrics.md explains them.
# A ratio is absent, not NaN, while there is nothing to divide by.
groups:
  - name: botbudget.records
    rules:
      - record: job_tier:botbudget_cache_hits:ratio_rate5m
        expr: |
          sum by (job, tier) (rate(botbudget_cache_results_total{result="hit"}[5m]))
          / (sum by (job, tier) (rate(botbudget_cache_results_total[5m])) > 0)
      - record: job_tier:botbudget_origin_requests:per1000_rate5m
        expr: |
          1000 * sum by (job, tier) (rate(botbudget_origin_requests_total[5m]))
          / (sum by (job, tier) (rate(botbudget_decisions_total[5m])) > 0)
      - record: job:botbudget_false_tier:ratio_rate5m
        expr: |
          sum by (job) (rate(botbudget_known_good_requests_total{tier="T2"}[5m]))
          / (sum by (job) (rate(botbudget_known_good_requests_total[5m])) > 0)
      - record: job_tier_outcome:botbudget_decisions:ratio_rate5m
        expr: |
          sum by (job, tier, outcome) (rate(botbudget_decisions_total[5m]))
          / ignoring (outcome) group_left ()
          (sum by (job, tier) (rate(botbudget_decisions_total[5m])) > 0)
      - record: job:botbudget_store_latency_seconds:p99_rate5m
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate(botbudget_store_latency_seconds_bucket[5m]))) >= 0

  - name: botbudget.alerts
    rules:
      - alert: BotbudgetFailedOpen
        expr: botbudget_store_degraded == 1 and ignoring (fallback) botbudget_store_fallback_info{fallback="none"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost its store and is limiting nobody."
      - alert: BotbudgetStoreDegraded
        expr: botbudget_store_degraded == 1 and ignoring (fallback) botbudget_store_fallback_info{fallback="local"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its store; shared limits are off."
      # A store that keeps failing and recovering can look healthy at every scrape.
      - alert: BotbudgetStoreFlapping
        expr: rate(botbudget_store_failures_total[5m]) > 0 unless min_over_time(botbudget_store_degraded[5m]) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Calls from {{ $labels.instance }} to its store keep failing."
      - alert: BotbudgetStoreSlow
        expr: job:botbudget_store_latency_seconds:p99_rate5m > 0.025
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the requests that use the store wait 25 ms for it."
      - alert: BotbudgetStoreFull
        expr: botbudget_store_full == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is forgetting budgets for lack of room."
      - alert: BotbudgetReloadFailed
        expr: botbudget_policy_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not reload its policy, and may not start again."
      - alert: BotbudgetStateUnsaved
        expr: botbudget_state_unsaved == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its state file, so a restart would lose spending."
      - alert: BotbudgetFalseTier
        expr: job:botbudget_false_tier:ratio_rate5m > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of known-good requests land in T2."
      - alert: BotbudgetRefusingIdentifiedCallers
        expr: job_tier_outcome:botbudget_decisions:ratio_rate5m{outcome="refused", tier!="T2"} > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.tier }} requests are refused."
      - alert: BotbudgetOverloaded
        expr: max by (job) (botbudget_overloaded) > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "The service is full. The status page shows which routes fill it."
      # Shedding anonymous callers is what capacity is for.
      - alert: BotbudgetSheddingKnownCallers
        expr: sum by (job, priority) (rate(botbudget_shed_total{outcome="refused", priority!="anonymous"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The service is full, and keeps shedding {{ $labels.priority }} requests."
      - alert: BotbudgetResolverErrors
        expr: sum by (job) (rate(botbudget_resolver_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A resolver keeps failing, so callers may be in a lower tier."
      # Callers choose which directories and addresses are looked up, so they can
      # raise this one. It must not page anybody.
      - alert: BotbudgetLookupsFailing
        expr: |
          sum by (job, source) (rate(botbudget_lookup_failures_total[30m]))
          / sum by (job, source) (rate(botbudget_lookups_total[30m])) > 0.5
        for: 45m
        labels: {severity: info}
        annotations:
          summary: "Most {{ $labels.source }} lookups fail, so signers or crawlers may land in T2."
      - alert: BotbudgetErrorBodies
        expr: sum by (job, route) (increase(botbudget_error_bodies_total[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "Route class {{ $labels.route }} answers 2xx with an error in the body."
