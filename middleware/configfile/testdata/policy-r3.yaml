mode: enforce
cors: {origins: ["https://app.example.com"]}
capacity: {in_flight: auto}
visitor_secrets: auto
networks: {mmdb_file: asn.mmdb}
notify: {url: "https://app.example.com/hooks", secret: {file: token.txt}}
accounts:
  header: X-Api-Key
  keys: [{id: ann, tier: pro, billing_day: 17, secret: {file: api-key.txt}}]
  jwt:
    - issuer: https://auth.example.com
      audience: https://api.example.com/mcp
      jwks_url: https://auth.example.com/jwks
      tier_claim: plan
      org_claim: org.id
  lookup:
    url: https://app.example.com/me
    headers: [Authorization]
    cookies: [session]
    ttl: 2m
    fields: {id: login, tier: plan.name, org: team, quotas: limits, billing_day: day}
tiers:
  pro:
    limits: [{name: tokens, quota: 2000000, resets: month, unit: tokens, notify_at: [80%, 1]}]
routes:
  - {name: chat, match: ["POST /v1/messages"], llm: true}
guards:
  - {name: members, when: {path: [/mcp]}, require: account}
  - {name: again, limits: [{name: same, quota: 30, window: 10m, by: request}]}
  - {name: logins, when: {path: [/login]}, limits: [{name: tries, quota: 5, window: 10m, by: "form:email|user"}]}
  - {name: gate, when: {path: [/history]}, require: pass}
