mode: enforce
origins: ["http://127.0.0.1:8080"]
tiers:
  T2: # anonymous callers, who need room to sign in
    limits: [{name: minute, quota: 60, window: 1m}]
  free:
    limits: [{name: minute, quota: 60, window: 1m}, {name: month, quota: 1000, resets: month, notify_at: [80%]}]
  pro:
    limits: [{name: minute, quota: 600, window: 1m}, {name: month, quota: 50000, resets: month}]
routes:
  - {name: export, match: ["POST /v1/export"], cost: 50}
  - {name: usage, match: ["GET /usage"], limits: [{name: reads, quota: 30, window: 1m}]}
guards:
  - name: team
    when: {tier: pro, path: "/v1/**"}
    limits: [{name: team, quota: 80000, resets: month, by: org}]
  - name: exports
    when: {route: export}
    limits: [{name: exports, quota: 5, window: 1h, unit: requests}]
  - name: logins
    when: {method: POST, path: /login}
    limits: [{name: tries, quota: 5, window: 10m, by: "form:email", unit: failures}]
