package configfile

import "testing"

func TestBillingFaults(t *testing.T) {
	for _, name := range []string{"A", "B", "C", "D"} {
		t.Setenv(name, "key-"+name)
	}
	assertFaults(t, `mode: enforce
tiers:
  pro:
    limits:
      - {name: a, quota: 5, window: 1h, notify_at: [80%]}
      - {name: b, quota: 5, resets: month, notify_at: [80]}
notify: {url: /hook, secret: {env: A}}
accounts:
  keys:
    - {id: ann, org: acme, billing_day: 17, secret: {env: A}}
    - {id: ann, billing_day: 18, secret: {env: B}}
    - {id: bob, org: acme, secret: {env: C}}
    - {id: cat, billing_day: 32, secret: {env: D}}
`,
		"5: tiers.pro.limits[0].notify_at is set on a limit with a window",
		"6: tiers.pro.limits[1].notify_at is 80: use a share from 0.1% to 500%",
		"7: notify is",
		"11: accounts.keys[1].billing_day is not that of an earlier key",
		"12: accounts.keys[2].billing_day is",
		"13: accounts.keys[3].billing_day is 32",
	)
}
