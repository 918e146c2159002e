package middleware_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware"
	"github.com/botbudget/botbudget/problem"
)

func gated(cfg middleware.Config) middleware.Config {
	cfg.Guards = []middleware.Guard{{Name: "gate", When: middleware.Condition{Path: []string{"/commit/**"}}, Require: middleware.RequirePass}}
	return withPasses(cfg)
}

func sentWith(r *http.Request, fields ...string) *http.Request {
	for i := 0; i < len(fields); i += 2 {
		r.Header.Set(fields[i], fields[i+1])
	}
	return r
}

func TestTheGateTellsAProgramHowToGetIn(t *testing.T) {
	g := newRig(t, gated(middleware.Config{Origins: []string{origin}, Account: func(r *http.Request) (middleware.Account, error) {
		return middleware.Account{ID: r.Header.Get("Key")}, nil
	}}), serveHTML)
	got := g.get("/commit/1", client, "User-Agent", "curl/8")
	assert.Equal(t, http.StatusForbidden, got.Code)
	assert.Equal(t, "pass-required", got.problem(t).Error.Code)
	assert.Regexp(t, "API key.*Web Bot Auth are let in", got.problem(t).NextStep)
	assert.Empty(t, got.Header()["Set-Cookie"])
	assert.Equal(t, http.StatusForbidden, g.get("/commit/1.css", client).Code)
	assert.Equal(t, http.StatusOK, g.get("/commit/1", client, "Key", "ann").Code)
	assert.Equal(t, http.StatusOK, g.get("/other", client).Code)
}

func TestAGateNeedsPasses(t *testing.T) {
	cfg := gated(middleware.Config{Mode: middleware.Enforce})
	cfg.VisitorSecrets = nil
	require.ErrorContains(t, cfg.Validate(), "visitor_secrets: auto")
}

func TestABrowserComesBackWithTheRequestThatItMade(t *testing.T) {
	for name, c := range map[string]struct {
		site, referer string
		firstStatus   int
	}{
		"typed":            {"none", "", http.StatusForbidden},
		"a link here":      {"same-origin", "https://example.com/log?a=b;c", http.StatusForbidden},
		"a link elsewhere": {"cross-site", "https://other.example/", http.StatusTemporaryRedirect},
		"a sibling's link": {"same-site", "https://www.example.com/", http.StatusTemporaryRedirect},
		"over plain HTTP":  {"", "http://other.example/", http.StatusTemporaryRedirect},
	} {
		t.Run(name, func(t *testing.T) {
			var seen []string
			cfg := gated(middleware.Config{})
			cfg.RefusalBody = func(*http.Request, problem.Details) (string, []byte) { return "text/plain", []byte("no") }
			g := newRig(t, cfg, func(_ http.ResponseWriter, r *http.Request) {
				seen = []string{r.URL.RequestURI(), r.Header.Get("Sec-Fetch-Site"), r.Referer(), r.Header.Get("Cookie")}
			})
			first := sentWith(navigation("/commit/1?sig=a%2Fb", client, ""), "Referer", c.referer)
			if c.site != "" {
				first.Header.Set("Sec-Fetch-Site", c.site)
			}
			got := g.do(first)
			assert.Equal(t, []int{c.firstStatus, c.firstStatus}, []int{got.Code, got.Status})

			got, loads := g.followFrom(first, true, 2*time.Second)
			assert.Equal(t, []int{http.StatusOK, 2}, []int{got.Code, loads})
			assert.Equal(t, []string{"/commit/1?sig=a%2Fb", c.site, c.referer, ""}, seen)

			got, loads = g.followFrom(first, false, 2*time.Second)
			assert.Less(t, loads, 7)
			assert.Contains(t, got.Body.String(), "allow cookies")
			assert.Equal(t, c.firstStatus == http.StatusForbidden, strings.Contains(got.Body.String(), `href=""`),
				"a link would pass off another site's request as this one's")
		})
	}
}

func TestAWithheldPassIsNotReplaced(t *testing.T) {
	g := newRig(t, withPasses(middleware.Config{}), serveHTML)
	post := sentWith(navigation("/callback", client, ""), "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	post.Method = http.MethodPost
	frame := sentWith(navigation("/embed", client, ""), "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe")
	plainPost := navigation("/callback", client, "")
	plainPost.Method = http.MethodPost
	for _, r := range []*http.Request{post, frame, plainPost} {
		got := g.do(r)
		assert.Equal(t, http.StatusOK, got.Code)
		assert.Empty(t, got.Header()["Set-Cookie"])
	}
}

func TestThePageThatAsksForASignInDoesNotReload(t *testing.T) {
	g := newRig(t, withPasses(middleware.Config{Guards: []middleware.Guard{{Name: "members", Require: middleware.RequireAccount}}}), nil)
	got, loads := g.follow(true)
	assert.Equal(t, []int{http.StatusUnauthorized, 1}, []int{got.Code, loads})
}

func TestUsageSaysWhatEachGuardRequiresOfACaller(t *testing.T) {
	cfg := gated(middleware.Config{Account: func(*http.Request) (middleware.Account, error) { return middleware.Account{}, nil }})
	cfg.Guards = append(cfg.Guards, middleware.Guard{
		Name: "members", When: middleware.Condition{Path: []string{"/api/**"}}, Require: middleware.RequireAccount,
	})
	g := newRig(t, cfg, nil)
	for name, want := range map[string][]string{
		"192.0.2.1":   {"guard gate, which requires a pass", "guard members, which requires an account"},
		"visitor:abc": {"guard members, which requires an account"},
		"account:ann": nil,
	} {
		id, err := g.m.Caller(name)
		require.NoError(t, err)
		usage, err := g.m.Usage(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, want, usage.Unlisted, name)
	}
}
