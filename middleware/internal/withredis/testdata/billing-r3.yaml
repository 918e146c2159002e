mode: enforce
crawlers: {disabled: true}
visitor_secrets: auto
tiers:
  account:
    limits: [{name: tokens, quota: 100, resets: month, unit: tokens, notify_at: [50%, 100%]}]
guards:
  - {name: gate, when: {path: [/history]}, require: pass}
