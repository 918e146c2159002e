package caddybudget_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/internal/testenv/redistest"
	"github.com/botbudget/botbudget/limiter/filestore"
)

const plainSite = "http://$A {\nrespond ok\n" + logged + "}\n"

// monthly is a policy that needs a state file.
func monthly(n int) string {
	return fmt.Sprintf("mode: enforce\ntiers:\n  T2: {limits: [{name: calls, quota: %d, resets: month}]}\n", n)
}

// limitsOf spends one request to learn what the limits are, and what is left of them.
func limitsOf(t *testing.T, addr string) string {
	t.Helper()
	h := get(t, addr+"/").Header
	return h.Get("RateLimit-Policy") + " " + h.Get("RateLimit")
}

func TestBudgetsSurviveReloadsAndRestarts(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", monthly(10))
	s.start(plainSite)
	assert.Regexp(t, "q=10.*r=9", limitsOf(t, s.a))
	files, _ := filepath.Glob(s.dir + "/data/caddy/botbudget/policy-*.db")
	assert.Len(t, files, 1, "the state is in Caddy's data folder")

	s.succeeds("validate")
	s.succeeds("reload", "--force")
	assert.Regexp(t, "q=10.*r=8", limitsOf(t, s.a))

	s.write("policy.yaml", monthly(20))
	s.succeeds("reload")
	assert.Regexp(t, "q=20.*r=17", limitsOf(t, s.a), "only the policy changed")

	s.configure("http://$A {\nrespond ok\nbotbudget policy.yaml {\ndecision_log other\nadmin $B\n}\n}")
	s.succeeds("reload")
	assert.Regexp(t, "q=20.*r=16", limitsOf(t, s.a), "the block changed")
	s.line("other", 1)
	assert.Contains(t, get(t, s.b+"/healthz").text, `"store":"file"`)
	_, err := net.Dial("tcp", s.admin)
	assert.Error(t, err, "the old admin address is closed")

	require.NoError(t, os.Rename(s.dir+"/other", s.dir+"/rotated"))
	s.succeeds("reload", "--force")
	get(t, s.a+"/")
	s.line("other", 1)

	s.stop()
	s.start(plainSite)
	assert.Regexp(t, "q=20.*r=14", limitsOf(t, s.a))
}

func TestAPolicyThatAPlaceholderNamesIsReloaded(t *testing.T) {
	s := newServer(t)
	s.env = append(s.env, "POLICY="+s.dir+"/policy.yaml")
	s.write("policy.yaml", monthly(10))
	s.start("http://$A {\nrespond ok\nbotbudget {env.POLICY}\n}")
	s.write("policy.yaml", monthly(20))
	s.succeeds("reload")
	assert.Contains(t, limitsOf(t, s.a), "q=20")
}

func TestAPassSurvivesAReload(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", "mode: enforce\nvisitor_secrets: auto\nguards: [{name: gate, when: {path: [/page]}, require: pass}]\n")
	s.start("http://$A {\nbotbudget policy.yaml {\nstate off\n}\n" + origin(t, echoes) + "}")
	// A link from another site gets a pass that counts at once.
	link := []string{
		"User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0", "Accept", "text/html",
		"Accept-Language", "en", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document", "Sec-Fetch-Site", "cross-site",
	}
	sentBack := get(t, s.a+"/page", link...)
	require.Equal(t, http.StatusTemporaryRedirect, sentBack.StatusCode)
	cookies := "own=1"
	for _, c := range sentBack.Cookies() {
		cookies += "; " + c.Name + "=" + c.Value
	}

	s.succeeds("reload", "--force")
	h := get(t, s.a+"/page", append(link, "Cookie", cookies)...).echo(t).Header
	assert.Equal(t, "visitor", h.Get("Botbudget-Tier"))
	assert.Equal(t, "own=1", h.Get("Cookie"))
}

func TestAFailedReloadLeavesTheOldPolicy(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", quota(100))
	s.start(plainSite)
	taken, err := net.Listen("tcp", s.b)
	require.NoError(t, err)
	defer taken.Close()

	left := 100
	for _, tc := range []struct{ policy, sites, says string }{
		{"mode: strict\n", plainSite, "policy.yaml:1"},
		{quota(50) + "max_callers: 5000\n", plainSite, "cannot be reloaded"},
		{quota(50), plainSite + "http://$B {\nrespond ok\n}", "address already in use"},
		{quota(50), "http://$A {\nbotbudget policy.yaml {\nadmin $B\n}\n}", "address already in use"},
		{quota(50), "http://$A {\nbotbudget policy.yaml {\ndecision_log no/folder\n}\n}", "decision_log"},
	} {
		s.write("policy.yaml", tc.policy)
		s.configure(tc.sites)
		assert.Contains(t, s.fails("reload"), tc.says)
		left--
		assert.Regexp(t, fmt.Sprintf("q=100.*r=%d", left), limitsOf(t, s.a), tc.says)
		assert.Contains(t, get(t, s.admin+"/healthz").text, `"policy_reload_failed":true`, tc.says)

		s.write("policy.yaml", quota(100))
		s.configure(plainSite)
		s.succeeds("reload")
		assert.Contains(t, get(t, s.admin+"/healthz").text, `"policy_reload_failed":false`, tc.says)
	}
	s.line("decisions", 5)
}

func TestSitesShareAPolicyAndPoliciesDoNotCollide(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", monthly(2))
	s.write("other/policy.yaml", monthly(2))
	s.start("http://$B {\nbotbudget ./policy.yaml\n}\n" + plainSite)
	assert.Equal(t, http.StatusOK, get(t, s.a+"/").StatusCode)
	assert.Equal(t, []int{200, 429}, statuses(t, 2, s.b+"/"))

	s.configure("http://$B {\nbotbudget other/policy.yaml\n}\n" + plainSite)
	s.succeeds("reload")
	assert.Equal(t, []int{200, 200, 429}, statuses(t, 3, s.b+"/"))
	assert.Equal(t, http.StatusTooManyRequests, get(t, s.a+"/").StatusCode)
}

func TestAStateFileIsHeldWhileItIsNamed(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", monthly(2))
	s.write("renamed.yaml", monthly(2))
	s.start("http://$A {\nbotbudget policy.yaml {\nstate kept.db\n}\n}")
	get(t, s.a+"/")

	s.configure("http://$A {\nbotbudget renamed.yaml {\nstate kept.db\n}\n}")
	s.succeeds("reload")
	assert.Equal(t, []int{200, 429}, statuses(t, 2, s.a+"/"))
	_, err := filestore.Open(s.dir + "/kept.db")
	require.ErrorContains(t, err, "locked")

	s.configure("http://$A {\nrespond ok\n}")
	s.succeeds("reload")
	store, err := filestore.Open(s.dir + "/kept.db")
	require.NoError(t, err)
	assert.NoError(t, store.Close())
}

func TestACalendarQuotaNeedsAStateFile(t *testing.T) {
	s := newServer(t)
	s.write("policy.yaml", monthly(2))
	s.write("data/caddy/botbudget", "not a folder")
	s.configure(plainSite)
	assert.Regexp(t, "calendar quota.*Give state FILE", s.fails("run"))

	s.write("policy.yaml", quota(2))
	s.start(plainSite)
	assert.Contains(t, get(t, s.admin+"/healthz").text, "state_fault")
	s.write("policy.yaml", monthly(2))
	assert.Contains(t, s.fails("reload"), "calendar quota")
}

func TestReplicasShareRedis(t *testing.T) {
	redis := redistest.Start(t)
	var replicas []*server
	for range 2 {
		s := newServer(t)
		s.write("policy.yaml", quota(3)+"store_timeout: 5s\n")
		s.env = append(s.env, "REDIS="+redis.URL())
		s.start("http://$A {\nbotbudget policy.yaml {\nredis {env.REDIS}\n}\n}")
		replicas = append(replicas, s)
	}
	assert.Equal(t, []int{200, 200}, statuses(t, 2, replicas[0].a+"/"))
	assert.Equal(t, []int{200, 429}, statuses(t, 2, replicas[1].a+"/"))
}
