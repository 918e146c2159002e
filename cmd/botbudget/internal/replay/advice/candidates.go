package advice

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/paths"
	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/topk"
	"github.com/botbudget/botbudget/middleware"
)

const (
	// perKind bounds the candidates of each kind, and so the replays.
	perKind = 3

	minLogins, minFailures, minExpensive, minTrespasses = 20, 100, 50, 10
	// attemptsPerFailure leaves room for an office that signs in at one address.
	attemptsPerFailure = 5
	// An expensive section's pages take this many times the others' time or bytes,
	// a fifth of the whole, and at least slowPage or largePage each.
	expensiveFactor = 5
	slowPage        = 200 * time.Millisecond
	largePage       = 1 << 20
)

// A candidate is a guard that may help, in forms from the best to the last resort.
type candidate struct {
	kind, why string
	forms     []middleware.Guard
}

func (e *evidence) candidates() (all []candidate) {
	for _, kind := range [][]candidate{e.logins(), e.failingPaths(), e.expensivePaths(), e.crawlers()} {
		all = append(all, kind[:min(len(kind), perKind)]...)
	}
	return all
}

// limited returns a guard for each quota.
func limited(name string, when middleware.Condition, limit middleware.Limit, quotas ...int64) (forms []middleware.Guard) {
	for _, limit.Quota = range quotas {
		forms = append(forms, middleware.Guard{Name: name, When: when, Limits: []middleware.Limit{limit}})
	}
	return forms
}

func postsTo(path string) middleware.Condition {
	return middleware.Condition{Method: []string{http.MethodPost}, Path: []string{path}}
}

func (e *evidence) logins() (found []candidate) {
	for _, p := range e.posts.Top(tracked) {
		if p.Value.all < minLogins || !paths.IsLogin(p.Key) {
			continue
		}
		tries := middleware.Limit{Name: "tries", Window: 15 * time.Minute, Unit: middleware.UnitFailures}
		why := fmt.Sprintf("%s takes passwords, and got %d POSTs.", p.Key, p.Value.all)
		switch {
		case paths.IsXMLRPC(p.Key):
			tries.Unit = ""
			why += " It answers 200 to a wrong one, so every call counts. If you use Jetpack or WordPress's app, exempt their addresses."
		case paths.FailsWith200(p.Key):
			tries.Statuses = []int{http.StatusOK}
			why += " It answers 200 to a wrong one, so that counts as a failure."
		case p.Value.failed*10 < p.Value.all:
			tries.Statuses = []int{http.StatusOK}
			why += " Few were answered with an error, so 200 counts as a failure too. Leave out statuses if 200 means success there."
		default:
			why += fmt.Sprintf(" %d failed.", p.Value.failed)
		}
		found = append(found, candidate{"login", why, withAttempts(limited("logins", postsTo(p.Key), tries, 10, 60))})
	}
	return found
}

// withAttempts puts first, for each form that counts failures, one that also bounds all
// attempts, since only that holds behind forward-auth.
func withAttempts(forms []middleware.Guard) (all []middleware.Guard) {
	for _, form := range forms {
		if tries := form.Limits[0]; countsFailures(tries) {
			form.Limits = []middleware.Limit{tries, {Name: "attempts", Quota: attemptsPerFailure * tries.Quota, Window: tries.Window}}
			all = append(all, form)
		}
	}
	return append(all, forms...)
}

func (e *evidence) failingPaths() (found []candidate) {
	for _, p := range e.posts.Top(tracked) {
		if n := p.Value.unauthorised; n < minFailures || n*10 < p.Value.all*9 || paths.IsLogin(p.Key) {
			continue
		}
		why := fmt.Sprintf("%s answered 401 or 403 to %d of %d POSTs. Only failures count. The caller may be a job of your own and no abuse: if so, mend the job instead.",
			p.Key, p.Value.unauthorised, p.Value.all)
		limit := middleware.Limit{Name: "failures", Window: 15 * time.Minute, Unit: middleware.UnitFailures}
		found = append(found, candidate{"failing-path", why, limited("failing", postsTo(p.Key), limit, 20, 100)})
	}
	return found
}

func (e *evidence) expensivePaths() (found []candidate) {
	// Time is the better measure, where the log has it.
	weigh, least, what := func(l load) float64 { return float64(l.time) }, float64(slowPage), "time spent on"
	if e.pages.time == 0 {
		weigh, least, what = func(l load) float64 { return float64(l.bytes) }, largePage, "bytes of"
	}
	sections := e.sections.Top(tracked)
	slices.SortStableFunc(sections, func(a, b topk.Entry[load]) int { return cmp.Compare(weigh(b.Value), weigh(a.Value)) })
	for _, s := range sections {
		own, all, n := weigh(s.Value), weigh(e.pages), s.Value.requests
		others := (all - own) / float64(max(e.pages.requests-n, 1))
		if s.Key == paths.Other || n < minExpensive || own*5 < all || own/float64(n) < max(least, expensiveFactor*others) {
			continue
		}
		why := fmt.Sprintf("%s has %.0f%% of the %s pages, in %d of %d requests.", s.Key, 100*own/all, what, n, e.pages.requests)
		when := middleware.Condition{Path: []string{s.Key}, Tier: []identity.Tier{identity.TierAnonymous}}
		limit := middleware.Limit{Name: "pages", Window: 10 * time.Minute}
		found = append(found, candidate{"expensive-path", why, limited("expensive", when, limit, 30, 100)})
	}
	return found
}

func (e *evidence) crawlers() (found []candidate) {
	for _, bot := range e.trespassers.Top(tracked) {
		n, kind, lower := bot.Count-bot.Overcount, bot.Value, strings.ToLower(bot.Key)
		// Tools and people's agents are not bound by robots.txt, and a guessed name may be any word.
		crawls := kind == identity.KindAICrawler || kind == identity.KindSEOBot || kind == identity.KindSearchBot ||
			kind == identity.KindOtherBot && len(lower) > len("spider") &&
				(strings.Contains(lower, "bot") || strings.Contains(lower, "spider") || strings.Contains(lower, "crawl"))
		if n < minTrespasses || !crawls {
			continue
		}
		why := fmt.Sprintf("%s made %d requests that robots.txt disallows.", bot.Key, n)
		when := middleware.Condition{Header: map[string][]string{"User-Agent": {"*" + bot.Key + "*"}}, Kind: []identity.Kind{kind}}
		forms := []middleware.Guard{{Name: "ignores-robots", When: when, Deny: true}}
		if kind == identity.KindSearchBot {
			why += " Others borrow a search engine's name, so this only slows callers that cannot prove it."
			when.Tier = []identity.Tier{identity.TierAnonymous}
			forms = limited("ignores-robots", when, middleware.Limit{Name: "pages", Window: time.Hour}, 30)
		}
		found = append(found, candidate{"robots", why, forms})
	}
	return found
}
