# Run with: promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: the three figures, summed over replicas and absent without traffic
    interval: 1m
    input_series:
      - series: 'botbudget_decisions_total{instance="a",tier="T2",outcome="allowed"}'
        values: 0+50x10
      - series: 'botbudget_decisions_total{instance="b",tier="T2",outcome="would-refuse"}'
        values: 0+30x10
      - series: 'botbudget_decisions_total{instance="b",tier="T2",outcome="refused"}'
        values: 0+20x10
      - series: 'botbudget_decisions_total{instance="a",tier="T1",outcome="allowed"}'
        values: 0+0x10
      - series: 'botbudget_cache_results_total{instance="a",tier="T2",result="hit"}'
        values: 0+45x10
      - series: 'botbudget_cache_results_total{instance="b",tier="T2",result="miss"}'
        values: 0+15x10
      - series: 'botbudget_cache_results_total{instance="a",tier="T1",result="hit"}'
        values: 0+0x10
      - series: 'botbudget_origin_requests_total{instance="a",tier="T2"}'
        values: 0+5x10
      - series: 'botbudget_origin_requests_total{instance="b",tier="T2"}'
        values: 0+30x10
      - series: 'botbudget_origin_requests_total{instance="a",tier="T1"}'
        values: 0+0x10
      - series: 'botbudget_known_good_requests_total{instance="a",tier="T2"}'
        values: 0+1x10
      - series: 'botbudget_known_good_requests_total{instance="b",tier="account"}'
        values: 0+9x10
    promql_expr_test:
      - expr: round(job_tier:botbudget_cache_hits:ratio_rate5m * 100)
        eval_time: 10m
        exp_samples:
          - {labels: '{tier="T2"}', value: 75}
      - expr: round(job_tier:botbudget_origin_requests:per1000_rate5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{tier="T2"}', value: 350}
      - expr: round(job:botbudget_false_tier:ratio_rate5m * 100)
        eval_time: 10m
        exp_samples:
          - {labels: '{}', value: 10}

  - name: an outage is told apart by its fallback
    interval: 1m
    input_series:
      - series: 'botbudget_store_degraded{instance="open"}'
        values: 0 0 1+0x30
      - series: 'botbudget_store_fallback_info{instance="open",fallback="none"}'
        values: 1+0x32
      - series: 'botbudget_store_degraded{instance="local"}'
        values: 0 0 1+0x30
      - series: 'botbudget_store_fallback_info{instance="local",fallback="local"}'
        values: 1+0x32
      - series: 'botbudget_store_failures_total{instance="local"}'
        values: 0 0 1+60x30
      - series: 'botbudget_store_degraded{instance="flaps"}'
        values: 0+0x32
      - series: 'botbudget_store_fallback_info{instance="flaps",fallback="none"}'
        values: 1+0x32
      - series: 'botbudget_store_failures_total{instance="flaps"}'
        values: 0+3x32
    alert_rule_test:
      - {alertname: BotbudgetFailedOpen, eval_time: 1m, exp_alerts: []}
      - alertname: BotbudgetFailedOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: open}
            exp_annotations: {summary: "open has lost its store and is limiting nobody."}
      - alertname: BotbudgetStoreDegraded
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: local}
            exp_annotations: {summary: "local has lost its store; shared limits are off."}
      - alertname: BotbudgetStoreFlapping
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: flaps}
            exp_annotations: {summary: "Calls from flaps to its store keep failing."}

  - name: a slow store
    interval: 1m
    input_series:
      - series: 'botbudget_store_latency_seconds_bucket{job="slow",le="0.025"}'
        values: 0+90x20
      - series: 'botbudget_store_latency_seconds_bucket{job="slow",le="0.05"}'
        values: 0+100x20
      - series: 'botbudget_store_latency_seconds_bucket{job="slow",le="+Inf"}'
        values: 0+100x20
      - series: 'botbudget_store_latency_seconds_bucket{job="fast",le="0.025"}'
        values: 0+100x20
      - series: 'botbudget_store_latency_seconds_bucket{job="fast",le="0.05"}'
        values: 0+100x20
      - series: 'botbudget_store_latency_seconds_bucket{job="fast",le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - alertname: BotbudgetStoreSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: slow}
            exp_annotations: {summary: "Over 1% of the requests that use the store wait 25 ms for it."}

  - name: good callers are harmed; refusing T2 and shadow mode raise nothing
    interval: 1m
    input_series:
      - series: 'botbudget_known_good_requests_total{job="bad",tier="T2"}'
        values: 0+10x20
      - series: 'botbudget_known_good_requests_total{job="bad",tier="T0"}'
        values: 0+90x20
      - series: 'botbudget_known_good_requests_total{job="good",tier="T2"}'
        values: 0+1x20
      - series: 'botbudget_known_good_requests_total{job="good",tier="T0"}'
        values: 0+900x20
      - series: 'botbudget_decisions_total{tier="T0",outcome="allowed"}'
        values: 0+80x20
      - series: 'botbudget_decisions_total{tier="T0",outcome="refused"}'
        values: 0+20x20
      - series: 'botbudget_decisions_total{tier="T1",outcome="would-refuse"}'
        values: 0+20x20
      - series: 'botbudget_decisions_total{tier="T2",outcome="refused"}'
        values: 0+20x20
    alert_rule_test:
      - alertname: BotbudgetFalseTier
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations: {summary: "10% of known-good requests land in T2."}
      - alertname: BotbudgetRefusingIdentifiedCallers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, tier: T0, outcome: refused}
            exp_annotations: {summary: "20% of T0 requests are refused."}

  - name: lasting faults fire and passing ones do not
    interval: 1m
    input_series:
      - series: 'botbudget_resolver_errors_total{job="lasting"}'
        values: 0+1x60
      - series: 'botbudget_resolver_errors_total{job="passing"}'
        values: 0 1+0x59
      - series: 'botbudget_lookups_total{source="dns"}'
        values: 0+10x60
      - series: 'botbudget_lookup_failures_total{source="dns"}'
        values: 0+9x60
      - series: 'botbudget_lookups_total{source="directory"}'
        values: 0+10x60
      - series: 'botbudget_lookup_failures_total{source="directory"}'
        values: 0+1x60
      - series: 'botbudget_error_bodies_total{route="search"}'
        values: 0 0 1+0x10
      - series: 'botbudget_error_bodies_total{route="default"}'
        values: 0+0x12
    alert_rule_test:
      - alertname: BotbudgetResolverErrors
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: lasting}
            exp_annotations: {summary: "A resolver keeps failing, so callers may be in a lower tier."}
      - alertname: BotbudgetLookupsFailing
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: info, source: dns}
            exp_annotations: {summary: "Most dns lookups fail, so signers or crawlers may land in T2."}
      - alertname: BotbudgetErrorBodies
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: info, route: search}
            exp_annotations: {summary: "Route class search answers 2xx with an error in the body."}

  - name: a store that stays full, and one that was full briefly
    interval: 1m
    input_series:
      - series: 'botbudget_store_full{instance="a"}'
        values: 1+0x10
      - series: 'botbudget_store_full{instance="b"}'
        values: 0 0 0 0 0 1 1 0 0 0 0
    alert_rule_test:
      - alertname: BotbudgetStoreFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a is forgetting budgets for lack of room.}

  - name: shedding of visitors, of a swarm, in shadow mode, and for a moment
    interval: 1m
    input_series:
      - series: 'botbudget_shed_total{priority="visitor", outcome="refused"}'
        values: 0+3x15
      - series: 'botbudget_shed_total{priority="anonymous", outcome="refused"}'
        values: 0+60000x15
      - series: 'botbudget_shed_total{priority="listed", outcome="would-refuse"}'
        values: 0+3x15
      - series: 'botbudget_shed_total{priority="account", outcome="refused"}'
        values: 0+0x8 40+0x6
    alert_rule_test:
      - alertname: BotbudgetSheddingKnownCallers
        eval_time: 12m
        exp_alerts:
          - exp_labels: {priority: visitor, severity: warning}
            exp_annotations: {summary: "The service is full, and keeps shedding visitor requests."}

  - name: a reload that stays failed, and one that is mended
    interval: 1m
    input_series:
      - series: 'botbudget_policy_reload_failed{instance="a"}'
        values: 0 1x9
      - series: 'botbudget_policy_reload_failed{instance="b"}'
        values: 0 1 1 0 0 0 0 1 1 0
    alert_rule_test:
      - alertname: BotbudgetReloadFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a could not reload its policy, and may not start again."}

  - name: a state file that stays unwritten
    interval: 1m
    input_series:
      - {series: 'botbudget_state_unsaved{instance="a"}', values: 0 1 1 1 1}
      - {series: 'botbudget_state_unsaved{instance="b"}', values: 0 1 0 0 1}
    alert_rule_test:
      - alertname: BotbudgetStateUnsaved
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a cannot write its state file, so a restart would lose spending."}
