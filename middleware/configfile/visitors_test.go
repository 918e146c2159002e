package configfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
)

func TestPassesAndCapacity(t *testing.T) {
	secret := strings.Repeat("k", 32)
	t.Setenv("PASS_KEY", secret)
	t.Setenv("SHORT", "hunter2")
	const naming = `
accounts: {keys: [{id: a, tier: visitor, quotas: {day: 9}, secret: {env: SHORT}}]}
routes: [{name: a, match: [/a], unmetered: [visitor]}]
guards: [{name: g, when: {tier: visitor}, deny: true}]
`
	cfg, faults := load(t, `mode: enforce
visitor_secrets: [{env: PASS_KEY}]
capacity: {in_flight: 32, wait: 0s, mode: shadow}
tiers: {T2: {in_flight: 8}}`+naming)
	require.Empty(t, faults)
	assert.Equal(t, []string{secret}, cfg.VisitorSecrets)
	assert.Equal(t, middleware.Capacity{InFlight: 32, Wait: new(time.Duration(0)), Mode: middleware.Shadow}, cfg.Capacity)
	assert.Equal(t, 8, cfg.Tiers["T2"].InFlight)

	assertFaults(t, "mode: enforce"+naming, "2: accounts.keys[0].tier", "2: accounts.keys[0].quotas", "3: routes[0].unmetered", "4: guards[0].when.tier")
	assertFaults(t, "mode: enforce\nvisitor_secrets: [{env: SHORT}]\ncapacity: {wait: 2m}\ntiers: {T2: {in_flight: 0}}",
		"2: visitor_secrets[0] is 7 bytes long", "3: capacity.wait is ", "3: capacity.in_flight is missing", "4: tiers.T2.in_flight is 0")
}

func TestRefusalPage(t *testing.T) {
	saved := func(content string) string {
		path := filepath.Join(t.TempDir(), "busy.html")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return "'" + path + "'"
	}
	const policy, page = "mode: enforce\nrefusal_page: ", "<h1>{{.Title}}</h1>"
	for _, given := range []string{saved(page), "{file: " + saved("\ufeff"+page) + "}"} {
		cfg, faults := load(t, policy+given)
		require.Empty(t, faults)
		assert.Equal(t, page, cfg.RefusalPage)
	}
	for given, want := range map[string]string{
		"missing.html": "name a readable file", "<h1>Busy</h1>": "put the page in a file", "{env: PAGE}": "put the page in a file",
		saved("\n"): "is empty", saved("caf\xe9"): "UTF-8", saved("{{.Titel}}"): "Titel",
	} {
		_, faults := load(t, policy+given)
		require.Len(t, faults, 1, given)
		assert.Regexp(t, "^2: refusal_page .*"+want, faults[0])
	}
}

func TestAutoAsPeopleTypeIt(t *testing.T) {
	secret := strings.Repeat("k", 32)
	t.Setenv("PASS_KEY", secret)
	for _, auto := range []string{"auto", "Auto", "AUTO", `"auto"`} {
		cfg, faults := load(t, "mode: enforce\ncapacity: {in_flight: "+auto+"}\nvisitor_secrets: "+auto)
		require.Empty(t, faults, auto)
		assert.Equal(t, middleware.AutoInFlight, cfg.Capacity.InFlight, auto)
		assert.Equal(t, []string{middleware.AutoSecret}, cfg.VisitorSecrets, auto)
	}

	cfg, faults := load(t, "mode: enforce\nvisitor_secrets: [{env: PASS_KEY}, auto]")
	require.Empty(t, faults)
	assert.Equal(t, []string{secret, middleware.AutoSecret}, cfg.VisitorSecrets)

	for _, line := range []string{"capacity: {in_flight: automatic}", "capacity: {in_flight: -1}", "visitor_secrets: automatic"} {
		_, faults := load(t, "mode: enforce\n"+line)
		require.Len(t, faults, 1, line)
		assert.Contains(t, faults[0], "write auto", line)
	}
}
