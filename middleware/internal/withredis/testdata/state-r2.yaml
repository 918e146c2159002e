mode: enforce
crawlers: {disabled: true}
tiers:
  T2: {limits: [{name: daily, quota: 1, resets: day}]}
routes:
  - {name: search, when: {path: [/search]}, cost: 5, limits: [{name: searches, quota: 5, window: 1h}]}
  - {name: guarded, match: [/team, /login, /pair, /all], limits: [{name: own, quota: 9, window: 1h}]}
guards:
  - {name: team, when: {path: [/team]}, limits: [{name: team, quota: 1, resets: month, by: org}]}
  - {name: logins, when: {path: [/login]}, limits: [{name: tries, quota: 1, window: 10m, by: "query:email", unit: failures, statuses: [200]}]}
  - {name: pair, when: {path: [/pair]}, limits: [{name: pairs, quota: 1, window: 1h, by: [addr, "query:id"]}]}
  - {name: all, when: {path: [/all]}, limits: [{name: everyone, quota: 1, window: 1h, per: all}]}
