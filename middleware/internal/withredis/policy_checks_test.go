package withredis

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
)

const twentyAMinute = "tiers: {T2: {limits: [{name: minute, quota: 20, window: 1m}]}}\n"

const twentyADay = "tiers: {account: {limits: [{name: day, quota: 20, resets: day}]}}\n"

// policyChecks are things that operators ask for. Each holds abuse to its limit, and
// serves all that is within it.
var policyChecks = map[string]func(*testing.T, *fleet){
	"a route's limit also counts toward the plan": func(t *testing.T, f *fleet) {
		f.load(twentyADay + `guards: [{name: export, when: {path: /export}, limits: [{name: minute, quota: 3, window: 1m}]}]`)
		assert.Equal(t, 3, f.as("ann", 30, "/export"))
		assert.Equal(t, 17, f.as("ann", 30, "/"), "refusals cost the plan nothing")
		served := 0
		for range 30 {
			served += f.as("bob", 3, "/export")
			f.clock.Step(time.Minute)
		}
		assert.Equal(t, 20, served)
	},
	"so many a month": func(t *testing.T, f *fleet) {
		f.load(`tiers: {account: {limits: [{name: month, quota: 100, resets: month}]}}`)
		served := 0
		for day := 3; day <= 31; day++ {
			f.stepTo(time.March, day, 0)
			served += f.as("ann", 10, "/")
		}
		assert.Equal(t, 100, served)
		f.stepTo(time.April, 1, -time.Millisecond)
		assert.Zero(t, f.as("ann", 1, "/"))
		f.stepTo(time.April, 1, 0)
		assert.Equal(t, 100, f.as("ann", 120, "/"))
	},
	"five wrong passwords for one email": func(t *testing.T, f *fleet) {
		f.load(`
tiers: {T2: {limits: [{name: minute, quota: 100, window: 1m}]}}
guards: [{name: logins, when: {path: /login}, limits: [{name: tries, quota: 5, window: 10m, by: "form:email", unit: failures}]}]`)
		assert.Equal(t, 5, f.sendEach(100, func(i int) (string, string) {
			return "/login?email=victim&password=wrong", fmt.Sprint("192.0.2.", i)
		}))
		assert.Equal(t, 50, f.sendEach(50, func(i int) (string, string) { return fmt.Sprint("/login?email=staff", i), alice }))
		for range 10 {
			assert.Equal(t, 1, f.send(1, "/login?email=ann", bob), "a right password costs no try")
		}
	},
	"a team shares a quota, and one customer gets more": func(t *testing.T, f *fleet) {
		f.load(twentyADay + `guards: [{name: team, limits: [{name: team, quota: 60, resets: month, by: org}]}]`)
		assert.Equal(t, 50, f.as("big acme", 70, "/"))
		assert.Equal(t, 10, f.as("ann acme", 30, "/"))
		assert.Equal(t, 20, f.as("bob globex", 30, "/"))
		assert.Equal(t, 10, f.as("ann", 30, "/"), "the team's refusals cost its member nothing")
	},
	"an office, AI crawlers, blame pages and filters": func(t *testing.T, f *fleet) {
		f.load(twentyAMinute + `
routes:
  - {name: blame, when: {path: "/*/*/blame/**"}, cost: 10}
  - {name: facets, match: ["GET /search"], when: {query: {filter: "*"}}, cost: 5}
  - {name: docs, match: [/docs/]}
guards:
  - {name: office, when: {addr: [198.51.100.0/24]}, exempt: true}
  - {name: no-ai, when: {kind: ai-crawler}, deny: true}`)
		for i, c := range []struct {
			target string
			served int
		}{{"/a/b/blame/main/x.go", 2}, {"/a/b/tree/blame", 20}, {"/search?filter=x", 4}, {"/search?q=x", 20}, {"/docs/a", 20}} {
			assert.Equal(t, c.served, f.send(30, c.target, fmt.Sprint("192.0.2.", i)), c.target)
			assert.Equal(t, 30, f.send(30, c.target, "198.51.100.9"), c.target)
			assert.Zero(t, f.send(3, c.target, bob, "User-Agent", "GPTBot/1.2"), c.target)
		}
	},
	"read, reset and block a customer": func(t *testing.T, f *fleet) {
		f.load(twentyADay)
		require.Equal(t, 20, f.as("ann", 30, "/"))
		m, ann := f.replicas[0], identity.Identity{Tier: identity.TierAccount, Source: identity.SourceAccount, Caller: "account:ann"}
		usage, err := m.Usage(t.Context(), ann)
		require.NoError(t, err)
		assert.Equal(t, "day 0 15h0m0s", fmt.Sprint(usage.Limits[0].Name, " ", usage.Limits[0].Remaining, " ", usage.Limits[0].Reset))
		require.NoError(t, m.Reset(t.Context(), ann))
		f.clock.Step(time.Second) // the other replica remembers its refusal
		assert.Equal(t, 5, f.as("ann", 5, "/"))
		require.NoError(t, m.Block(t.Context(), ann, time.Hour))
		require.Eventually(t, func() bool {
			usage, err := f.replicas[1].Usage(t.Context(), ann)
			return err == nil && usage.BlockedFor > 0
		}, 20*time.Second, 20*time.Millisecond)
		assert.Zero(t, f.as("ann", 4, "/"))
		assert.Equal(t, 20, f.as("bob", 20, "/"))
		f.clock.Step(time.Hour + time.Minute)
		assert.Equal(t, 15, f.as("ann", 30, "/"))
	},
	"a hold outlasts its period, and gives back nothing more": func(t *testing.T, f *fleet) {
		for i, period := range []string{"day", "month"} {
			f.load(`guards: [{name: g, limits: [{name: ` + period + `, quota: 3, unit: failures, resets: ` + period + `}]}]`)
			f.stepTo(time.April+time.Month(i), 1, -time.Second)
			f.during = func() {
				f.during = nil
				f.clock.Step(2 * time.Second)
				assert.Equal(t, 2, f.as("ann", 5, "/?password=wrong"), period)
			}
			assert.Equal(t, 1, f.as("ann", 1, "/"), period)
			assert.Equal(t, 1, f.as("ann", 5, "/?password=wrong"), period)
		}
	},
	"one bucket for all tiers": func(t *testing.T, f *fleet) {
		f.load(twentyAMinute + `guards: [{name: g, when: {path: /render}, limits: [{name: n, quota: 8, window: 1h, per: all}]}]`)
		assert.Equal(t, 5, f.as("ann", 5, "/render"))
		assert.Equal(t, 3, f.send(5, "/render", bob))
		assert.Equal(t, 17, f.send(30, "/", bob))
	},
	"forty limits are all or none, and a reload keeps what they spent": func(t *testing.T, f *fleet) {
		const last = "\n  - {name: last, when: {path: /a}, limits: [{name: n, quota: 2, window: 1h, per: all}]}"
		f.load("guards:" + manyGuards(40) + last)
		served := 0
		for range 12 {
			served += f.as("ann", 1, "/a")
		}
		assert.Equal(t, 2, served)
		f.load("guards:" + last + manyGuards(39))
		assert.Zero(t, f.as("ann", 1, "/a"))
		for range 12 {
			served += f.as("ann", 1, "/")
		}
		assert.Equal(t, 10, served)
	},
}
