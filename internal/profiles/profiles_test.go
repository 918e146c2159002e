package profiles_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/middleware/configfile"
)

// measure returns how many of a workload's requests a profile refuses: as printed, and with every
// option on. With -v it logs those, and the figure for the defaults.
func measure(t *testing.T, profile, name string, w *workload) []int {
	t.Helper()
	defaults, printed, allOn := variants(t, profile)
	refused := []int{w.refused(t, printed), w.refused(t, allOn)}
	if testing.Verbose() {
		t.Logf("| `%s` | %s | %d | %d | %d | %d |", profile, name, len(w.requests), w.refused(t, defaults), refused[0], refused[1])
	}
	return refused
}

func TestLegitimateUseIsNeverRefused(t *testing.T) {
	for _, tc := range []struct {
		policies, name string // "defaults" or profiles
		fill           func(*workload)
	}{
		{"defaults website api forge", "Webhooks", webhooks},
		{"defaults website api mcp forge", "Uptime checks", uptimeChecks},
		{"defaults website", "A reader of a wiki", wikiReader},
		{"defaults website forge", "An office", officeReaders},
		{"defaults website", "Signing in", secondFactors("/wp-login.php", "log")},
		{"website api", "Signing in", secondFactors("/login", "username")},
		{"forge", "Signing in", secondFactors("/users/sign_in", "user%5Blogin%5D")},
		{"defaults website api", "Signing in from home", signIns},
		{"defaults website", "Prefetching", prefetching},
		{"defaults website api", "A single-page app", singlePageApp},
		{"defaults website forge", "A feed reader", feedReader},
		{"defaults website", "Video", video},
		{"defaults website", "WordPress's admin", wordPressAdmin},
		{"defaults api", "An SDK", sdk},
		{"defaults api", "An SDK in parallel", parallelSDK},
		{"defaults mcp", "Parallel agents", parallelAgents},
		{"defaults mcp", "MCP sessions", mcpSessions},
		{"defaults forge", "One person's clone", oneClone},
		{"forge", "Clones and CI", clonesAndCI},
		{"forge", "CI runners", runners},
		{"defaults forge", "Code review", codeReview},
	} {
		w := build(tc.fill)
		for policy := range strings.FieldsSeq(tc.policies) {
			t.Run(policy+"/"+tc.name, func(t *testing.T) {
				if policy == "defaults" {
					defaults, _, _ := variants(t, "mcp")
					assert.Zero(t, w.refused(t, defaults), len(w.requests))
					return
				}
				assert.Equal(t, []int{0, 0}, measure(t, policy, tc.name, w))
			})
		}
	}
}

func TestAbuseIsStopped(t *testing.T) {
	for _, tc := range []struct {
		profile, name string
		fill          func(*workload)
		mostServed    int // the tightest quota, and what it regains in the time
	}{
		{"website", "A scraper", scraper, 3000},
		{"website", "A scraper that keeps its pass", keepingCookies(scraper), 6000},
		{"website", "A scraper that sends `Sec-Purpose`", asPrefetch, 2250},
		{"website", "A scraper that forges WordPress's cookie", asEditor, 4500},
		{"website", "A scraper that takes turns with both prefetch headers", inTurn(scraper, asPrefetch, asNext), 7500},
		{"website", "A flood of `/webhook`", asWebhook, 4500},
		{"website", "Guessing at `wp-login.php`", wpGuessing, 100},
		{"website", "The same, at `wp-login.php/webhook`", wpAsWebhook, 100},
		{"website", "Guessing one name, spread", spread("POST /wp-login.php", "log=admin&pwd=#", page, form...), 60},
		{"website", "The same, where a wrong password redirects", spread("POST /login", "email=ann&password=#", redirect, form...), 100},
		{"website", "The same, where it gets 200", spread("POST /accounts/login/", "username=ann&password=#", page, form...), 100},
		{"website", "The same, at `user[email]`", spread("POST /users/sign_in", "user%5Bemail%5D=ann&user%5Bpassword%5D=#", page, form...), 100},
		{"website", "Guessing at `xmlrpc.php`", flood(chrome, "POST //xmlrpc.php", "<methodCall/>", xmlFault), 120},
		{"website", "Guessing at `xmlrpc.php`, spread", spread("POST /xmlrpc.php", "<methodCall/>", xmlFault), 600},
		{"api", "A scraper", flood("python-requests/2.32.3", "GET /v1/items/#", "", data), 7500},
		{"api", "A retry loop", retryLoop, 50},
		{"api", "Guessing one email, spread", spread("POST /api/login", `{"email":"ann@example.com","password":"#"}`, denied, "Content-Type", "application/json"), 60},
		{"mcp", "A loop on a failing tool", toolLoop, 50},
		{"forge", "Crawling blame, commits and archives", historyCrawls, 750},
		{"forge", "Crawling blame as git", flood(gitAgent, "GET /team/app/blame/commit/#/info/refs", "", page), 0},
		{"forge", "Cloning without pause", flood(gitAgent, privateClone[2], "#", binary), 4500},
		{"forge", "Guessing through git", flood(gitAgent, privateClone[0], "", denied, "Authorization", "Basic eDp4"), 200},
		{"forge", "Guessing one name, spread", spread("POST /user/login", "user_name=root&password=#", page, form...), 60},
		{"forge", "The same on GitLab", spread("POST /users/sign_in", "user%5Blogin%5D=root&user%5Bpassword%5D=#", page, form...), 60},
	} {
		t.Run(tc.profile+"/"+tc.name, func(t *testing.T) {
			w := build(tc.fill)
			for _, refused := range measure(t, tc.profile, tc.name, w) {
				assert.LessOrEqual(t, len(w.requests)-refused, tc.mostServed)
				assert.Equal(t, tc.mostServed > 0, refused < len(w.requests), "a budget serves some")
			}
		})
	}
}

func TestOnlyAnAddressEarnsAnExemption(t *testing.T) {
	for _, profile := range []string{"website", "api", "mcp", "forge"} {
		_, _, cfg := variants(t, profile)
		for _, rule := range start(t, cfg, new(testenv.Clock)).Rules() {
			if rule.Route != "robots" && rule.Tier != identity.TierInternal {
				assert.NotEmpty(t, rule.Limits, "%s: %s for %s", profile, rule.Route, rule.Tier)
			}
		}
		for _, g := range cfg.Guards {
			assert.True(t, !g.Exempt || len(g.When.Addr) > 0, g.Name)
		}
	}
}

func TestGoProgramsGetWhatIsPrinted(t *testing.T) {
	for _, profile := range []string{"website", "api", "mcp", "forge"} {
		_, printed, _ := variants(t, profile)
		got, err := configfile.Profile(profile)
		require.NoError(t, err)
		assert.Equal(t, middleware.Shadow, got.Mode)
		got.Mode = middleware.Enforce
		assert.Equal(t, printed, got)
	}
	_, err := configfile.Profile("blog")
	assert.ErrorContains(t, err, "use one of website, api, mcp, forge")
}

func TestTheMCPProfileSlowsALoopThatSucceeds(t *testing.T) {
	_, cfg, _ := variants(t, "mcp")
	for _, session := range []string{"", "one"} {
		clock, ran := new(testenv.Clock), 0
		h := start(t, cfg, clock).Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { ran++ }))
		for range 1500 {
			r := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(rpc("tools/call", `{"name":"status"}`)))
			if session != "" {
				r.Header.Set("Mcp-Session-Id", session)
			}
			h.ServeHTTP(httptest.NewRecorder(), r)
			clock.Step(400 * time.Millisecond)
		}
		assert.Equal(t, 63, ran, "in session %q", session)
	}
}

func TestTheGateIsOnCostlyPagesAlone(t *testing.T) {
	for profile, targets := range map[string]map[string]bool{
		"forge": {
			"/o/r/commit/1a": true, "/o/r/blame/branch/main/a.patch": true, "/o/r/blame/branch/main/a.css": true, "/o/r/commits/branch/main?format=atom": true,
			"/g/s/r/-/commits/main": true, "/pub/linux.git/commit/?id=1a": true, "/pub/linux.git/log/?ofs=200": true, "/tool/diff/a.c?id=1a": true,
			"/o/r": false, "/o/r.git/info/refs?service=git-upload-pack": false, "/o/log/info/refs": false, "/o/r.rss": false,
			"/o/r/commit/1a.patch": false, "/g/s/r/-/commits/main?format=atom": false, "/api/v1/repos/o/r/commits": false,
			"/pub/linux.git/atom/?h=main": false, "/pub/linux.git/patch/?id=1a": false, "/pub/linux.git/plain/a.c?id=1a": false, "/o/r/archive/v1.tar.gz": false,
		},
		"website": {
			"/w/index.php?title=A&diff=2&oldid=1": true, "/index.php?title=A&action=history": true, "/w/index.php?search=a": true,
			"/wiki/Special:Diff/2": true, "/doku.php?id=a&do=diff": true, "/a?do=revisions": true, "/doku.php?do=search&q=a": true,
			"/wiki/A": false, "/w/index.php?title=A&action=history&feed=atom": false, "/w/api.php?action=opensearch&search=a": false,
			"/api/items?search=a": false, "/doku.php?id=a": false, "/feed.php": false,
		},
	} {
		_, printed, _ := variants(t, profile)
		m := start(t, printed, new(testenv.Clock))
		for target, gated := range targets {
			a := m.Admit(httptest.NewRequest(http.MethodGet, target, nil))
			a.Done(middleware.Answer{})
			assert.Equal(t, gated, a.Decision().Reason == middleware.ReasonPassRequired, target)
		}
	}
}
