package configfile

import "testing"

func TestFaultsInWhoTheUsersAre(t *testing.T) {
	assertFaults(t, `mode: enforce
accounts:
  jwt:
    - {issuer: "https://auth.example.com", jwks_url: /jwks}
  lookup:
    - {url: "http://127.0.0.1/me"}
    - {url: "http://127.0.0.1/me", headers: Cookie, ttl: 2d}
guards:
  - {name: members, require: login}
`,
		"4: accounts.jwt[0].audience is",
		"4: accounts.jwt[0].jwks_url is",
		"6: accounts.lookup[0] is a look-up with 0 headers and cookies",
		"7: accounts.lookup[1].headers",
		"7: accounts.lookup[1].ttl is",
		"9: guards[0].require is",
	)
}
