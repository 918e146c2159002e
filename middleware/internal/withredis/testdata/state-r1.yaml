mode: enforce
crawlers: {disabled: true}
tiers:
  T2: {limits: [{name: minute, quota: 1, window: 1m}]}
  account: {limits: [{name: hour, quota: 1, window: 1h}]}
routes:
  - {name: search, match: [/search], cost: 5, limits: [{name: searches, quota: 5, window: 1h}]}
  - {name: export, match: [/export], limits: [{name: own, quota: 9, window: 1h}, {name: exports, quota: 1, window: 1d, per: all}]}
