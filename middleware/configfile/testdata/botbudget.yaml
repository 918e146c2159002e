# Every key, once.
mode: enforce
origins: [https://api.example.com]
trusted_proxies:
  - 10.0.0.0/8
  - "::1"
client_ip_header: X-Real-IP
store_timeout: 75ms
store_fallback: none
max_callers: 50000
legacy_headers: true
x_headers: true
signup_url: "https://example.com/signup"
signatures:
  max_lifetime: 1h
  pinned_only: true
  insecure_allow_private: true
  insecure_test_keys: true
  operators:
    - {url: "https://agent.example", tier: partner, keys_file: agent.jwks}
tiers:
  staff:
    unmetered: true
  partner:
    limits:
      - {name: minute, quota: 6000, window: 1m, block: 10m}
      - name: day
        quota: 1000000
        window: 1d
        per: all
        unit: requests
