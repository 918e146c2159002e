package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/robots"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/tape"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

const oldChrome = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/78.0.3904.108 Safari/537.36"

// suggest replays log, and again under the written policy, which must do what was promised.
func suggest(t *testing.T, cfg Config, log string) (before, after *Report) {
	t.Helper()
	cfg.Thorough, cfg.Window = true, 24*time.Hour
	before = run(t, cfg, log)
	path := filepath.Join(t.TempDir(), "better.yaml")
	require.NoError(t, before.WriteSuggested("", path))
	var err error
	cfg.Policy, err = configfile.Load(path)
	require.NoError(t, err)
	cfg.Thorough = false
	after = run(t, cfg, log)
	assert.Equal(t, before.Advice.Together.MoreRefused, after.Refused-before.Refused)
	assert.LessOrEqual(t, after.People.Refused, before.People.Refused)
	return before, after
}

func textOf(t *testing.T, r *Report) string {
	t.Helper()
	var text strings.Builder
	require.NoError(t, r.WriteText(&text))
	return strings.Join(strings.Fields(text.String()), " ")
}

func changeKinds(r *Report) (kinds []string) {
	for _, c := range r.Advice.Changes {
		kinds = append(kinds, c.Kind)
	}
	return kinds
}

func every(gap time.Duration, n int, client, request string, status int, userAgent string) string {
	var log strings.Builder
	for i := range n {
		log.WriteString(line(time.Duration(i)*gap, client, request, status, userAgent))
	}
	return log.String()
}

func readers(n int, assets bool) (log string) {
	for i := range n {
		client := fmt.Sprint("192.0.2.", i+1)
		if log += every(time.Minute, 12, client, "GET /wiki/page", 200, firefox); assets {
			log += line(0, client, "GET /site.css", 200, firefox)
		}
	}
	return log
}

func TestAdviceOnPublicLogs(t *testing.T) {
	read := func(name string) string {
		log, err := os.ReadFile(testenv.Data(t, name))
		require.NoError(t, err)
		return string(log)
	}
	before, after := suggest(t, Config{}, read("logs/site-2025.log"))
	assert.GreaterOrEqual(t, after.Refused, 2*before.Refused)
	assert.Positive(t, before.People.Requests)
	assert.Nil(t, before.Swarm)

	before, after = suggest(t, Config{}, read("logs/blog-2015.log"))
	assert.Zero(t, after.Refused)
	assert.Nil(t, before.Swarm)
	for _, s := range before.Suggestions {
		assert.Zero(t, s.Quota, s.Window)
	}
}

func TestGuessesAreStoppedBesideAReaderAtTheSameAddress(t *testing.T) {
	for _, tc := range []struct {
		request string
		status  int
	}{{"POST //xmlrpc.php", 200}, {"POST /blog/wp-login.php", 200}, {"POST /api/login?next=1", 401}, {"POST /jobs/run", 403}} {
		before, after := suggest(t, Config{}, readers(5, true)+every(5*time.Second, 300, "192.0.2.1", tc.request, tc.status, oldChrome))
		assert.EqualValues(t, 5, before.People.Clients, tc)
		assert.Len(t, before.Advice.Changes, 1, tc)
		assert.Greater(t, after.Refused, max(before.Refused, 240), tc)
	}
}

func TestARuleThatWouldRefuseAPersonIsDropped(t *testing.T) {
	log := readers(5, true) + every(4*time.Second, 300, "192.0.2.1", "POST /login", 401, "curl/8") +
		strings.Repeat(line(10*time.Minute, "192.0.2.1", "POST /login", 302, firefox), 3)
	before, _ := suggest(t, Config{}, log)
	assert.Empty(t, before.Advice.Changes)
	require.Len(t, before.Advice.Dropped, 1)
	assert.Positive(t, before.Advice.Dropped[0].Effect.MorePeopleRefused)
}

func TestRefusalsOfPeopleAreCountedApart(t *testing.T) {
	r := run(t, tight(), burst(1, "192.0.2.1", "GET /a.css", 200, firefox)+burst(23, "192.0.2.1", "GET /", 200, firefox)+
		burst(50, "192.0.2.2", "GET /", 200, firefox))
	assert.EqualValues(t, 33, r.Refused)
	assert.EqualValues(t, 3, r.People.Refused)
	assert.Contains(t, textOf(t, r), "Yes. It would refuse 3 of the 24 requests")
	assert.Equal(t, "ip:192.0.2.2", r.Costliest[0].Name)
	assert.Contains(t, textOf(t, r), "One address, ip:192.0.2.2, sent most of the log")
}

func TestAnExpensivePathIsLimitedUnlessItsNameIsAPattern(t *testing.T) {
	for section, want := range map[string][]string{"/export": {"expensive-path"}, "/**": nil, "/a,b]": nil} {
		heavy := strings.ReplaceAll(every(5*time.Second, 200, "198.51.100.1", "GET "+section+"/1", 200, oldChrome), " 512 ", " 5000000 ")
		before, _ := suggest(t, Config{}, readers(20, true)+heavy)
		assert.Equal(t, want, changeKinds(before), section)
	}
}

func TestCrawlersThatIgnoreRobots(t *testing.T) {
	log := readers(5, true) + every(10*time.Second, 60, "198.51.100.1", "GET /private/a", 200, ahrefs) +
		every(10*time.Second, 60, "198.51.100.2", "GET /private/a", 200, googlebot) + every(time.Minute, 60, "198.51.100.3", "GET /private/a", 200, "curl/8")
	before, after := suggest(t, Config{Robots: robots.Parse("User-agent: *\nDisallow: /private\n")}, log)
	assert.Equal(t, []string{"robots", "robots"}, changeKinds(before))
	assert.EqualValues(t, 60, after.RefusedByKind["seo-bot"])
	assert.Less(t, after.RefusedByKind["search-bot"], int64(31), "slowed, not denied")
	assert.Zero(t, after.RefusedByKind["tool"])
}

func TestASwarmIsNamed(t *testing.T) {
	for assets, addresses := range map[bool]int{true: 100_000, false: 2000} {
		var log strings.Builder
		log.WriteString(readers(100, assets))
		for i := range addresses {
			at := time.Duration(i) * (25 * time.Hour / time.Duration(addresses))
			log.WriteString(line(at, fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255), fmt.Sprintf("GET /o%d/r/blame/%[1]d", i), 200, oldChrome))
		}
		before, after := suggest(t, Config{}, log.String())
		require.NotNil(t, before.Swarm)
		assert.Equal(t, []SwarmPath{{"/*/*/blame/**", int64(addresses)}}, before.Swarm.Paths)
		assert.EqualValues(t, 100, before.People.Clients)
		assert.Equal(t, []string{"swarm", "gate"}, changeKinds(before))
		assert.Equal(t, "guards:\n  - name: gate\n    when: {path: [\"/*/*/blame/**\"]}\n    require: pass\n", before.Advice.Changes[1].YAML)
		assert.Regexp(t, "a swarm.*cannot show the effect of this", textOf(t, before))
		for _, s := range before.Suggestions {
			assert.Zero(t, s.Quota, s.Window)
		}
		assert.Empty(t, after.Advice.Changes)
	}
}

func TestAPlainReplayTriesChangesOnTheBusiestStretch(t *testing.T) {
	quiet := every(time.Minute, tape.StretchRequests, "192.0.2.1", "GET /", 200, "curl/8")
	attack := strings.Repeat(line(tape.StretchRequests*time.Minute, "192.0.2.2", "POST /xmlrpc.php", 200, "curl/8"), tape.StretchRequests)
	r := run(t, Config{}, quiet+attack)
	assert.EqualValues(t, tape.StretchRequests, r.Advice.Requests)
	assert.Equal(t, []string{"login"}, changeKinds(r))
	assert.Contains(t, textOf(t, r), "20,000 requests only")
}

func TestAdviceSaysWhatHoldsBehindForwardAuth(t *testing.T) {
	var office strings.Builder
	for i := range 700 {
		browser := fmt.Sprint(firefox, i)
		office.WriteString(line(time.Duration(i)*time.Second, "192.0.2.99", "GET /site.css", 200, browser))
		office.WriteString(line(time.Duration(i)*time.Second, "192.0.2.99", "POST /login", 302, browser))
	}
	roomy := middleware.Config{Tiers: map[identity.Tier]middleware.Tier{
		identity.TierAnonymous: {Limits: []middleware.Limit{{Name: "minute", Quota: 1000, Window: time.Minute}}},
	}}
	for _, tc := range []struct{ request, others, limits, says string }{
		{"POST /xmlrpc.php", "", "[{name: tries, quota: 10, window: 15m}]", ""},
		{"POST /login", "", "{name: attempts, quota: 50, window: 15m}]", "only the limit attempts holds"},
		{"POST /login", office.String(), "[{name: tries, quota: 10, window: 15m, unit: failures, statuses: [200]}]", "this rule does nothing"},
	} {
		r := run(t, Config{Policy: roomy, Window: time.Hour}, readers(5, true)+tc.others+every(5*time.Second, 300, "198.51.100.1", tc.request, 200, oldChrome))
		require.Len(t, r.Advice.Changes, 1, tc.limits)
		assert.Contains(t, r.Advice.Changes[0].YAML, tc.limits)
		if tc.says == "" {
			assert.NotContains(t, textOf(t, r), "Behind botbudget auth")
		} else {
			assert.Contains(t, textOf(t, r), "Behind botbudget auth "+tc.says)
		}
	}

	_, after := suggest(t, Config{}, readers(5, true)+every(5*time.Second, 300, "198.51.100.1", "POST /jobs/run", 403, oldChrome))
	assert.Contains(t, textOf(t, after), "Your policy has them in: guard failing.")
}
