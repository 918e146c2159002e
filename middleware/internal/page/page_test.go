package page

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
)

func TestOnlyANavigationThatPrefersHTMLIsOne(t *testing.T) {
	const browser = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
	for given, want := range map[[2]string]bool{
		{browser, "navigate"}: true, {browser, "same-origin"}: true, {browser, ""}: true,
		{"application/json;q=0.5, text/html", ""}: true,
		{browser, "cors"}:                         false, {"*/*", ""}: false, {"", ""}: false, {"text/html;q=0", ""}: false,
		{"text/html, application/json", ""}: false, {"application/problem+json, text/html;q=0.9", ""}: false,
	} {
		r := &http.Request{Header: http.Header{"Accept": {given[0]}}}
		if given[1] != "" {
			r.Header.Set("Sec-Fetch-Mode", given[1])
		}
		require.Equal(t, want, IsNavigation(r), given)
	}
}

func FuzzSameURL(f *testing.F) {
	for _, target := range []string{"/", "/a/b", "/a/b/", "/p?a=1&b=%20;c", "/p?", "//evil.example/x", "/a:b", `/\evil.example`, "/a%2Fb?x=/y"} {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) {
		asked, err := url.ParseRequestURI(target)
		if err != nil || target[0] != '/' {
			t.Skip()
		}
		asked.Scheme, asked.Host = "https", "example.com"
		same, err := asked.Parse(SameURL(&http.Request{RequestURI: target, URL: asked}))
		require.NoError(t, err)
		require.Equal(t, "example.com", same.Host)
		if strings.Contains(asked.Path, "/.") || strings.Contains(target, "#") {
			return
		}
		require.Equal(t, asked.RawQuery, same.RawQuery)
		// Unlike a browser, net/url turns %2F into a slash in a path that it has to escape anew.
		losesSlash := strings.Count(asked.EscapedPath(), "/") != strings.Count(cmp.Or(asked.RawPath, asked.Path), "/")
		if !losesSlash {
			require.Equal(t, asked.Path, same.Path)
		}
	})
}

func FuzzDeparture(f *testing.F) {
	f.Add("https://example.com/a?b=c;d", "none", "for=x&reloads=-1")
	f.Fuzz(func(t *testing.T, referer, site, forged string) {
		first, reload := httptest.NewRequest(http.MethodGet, "/p", nil), httptest.NewRequest(http.MethodGet, "/p", nil)
		first.Header = http.Header{"Referer": {referer}, "Sec-Fetch-Site": {site}}
		reload.Header.Set("Referer", "http://example.com/p")
		require.GreaterOrEqual(t, DepartureOf(reload, forged).Reloads, 0)

		note := Departure{}.Next(first)
		require.NotRegexp(t, `[^!-~]|[",;\\]`, note, "it must fit a cookie")
		departure := DepartureOf(reload, note)
		require.Equal(t, 1, departure.Reloads)
		departure.Restore(reload.Header)
		require.Contains(t, []string{referer, ""}, reload.Referer())
	})
}

func TestThePageSaysWhatToDo(t *testing.T) {
	p := NewPrinter(new(fault.List), nil, "")
	for facts, want := range map[Facts]string{
		{Status: 503, Wait: 2, Reloads: true}:    "reload by itself",
		{Status: 503, Wait: 2, CookiesOff: true}: "Allow cookies",
		{Status: 429, Wait: 91, Sent: true}:      "do not go back. Wait 2 minutes, then use",
		{Sent: true, SignupURL: "/"}:             `<a href="/" target="_blank">`,
		{Status: 413, Sent: true}:                "was not saved",
		{Status: 403, CookiesOff: true}:          "Allow cookies for this site, then",
		{Status: 429, Wait: 3}:                   "do not send it again",
		{Status: 429, Wait: 1}:                   "Wait 1 second,",
		{Status: 403, SignupURL: `/"><script>`}:  "Get an account",
	} {
		html := string(p.Page(facts))
		require.Contains(t, html, want)
		require.NotRegexp(t, `<script|src=|url\(`, strings.TrimSuffix(html, reloadScript))
	}
}

func TestThePageTellsTheTrueCause(t *testing.T) {
	per := func(per limits.Per, unit limits.Unit) *limits.Compiled {
		return &limits.Compiled{Limit: limits.Limit{Per: per, Unit: unit}}
	}
	of := func(reason refusal.Reason, l *limits.Compiled) refusal.Facts {
		return refusal.Facts{Cause: refusal.Cause{Reason: reason, Limit: l}}
	}
	own, byValue := per(limits.PerCaller, limits.UnitCost), &limits.Compiled{Key: new(keyed.Key)}
	account, outage := of(refusal.Quota, own), of(refusal.Retry, own)
	account.HasAccount, outage.AfterOutage = true, true
	for want, facts := range map[string]refusal.Facts{
		"from you or from others":   of(refusal.Quota, own),
		"Your account has used":     account,
		"You share a limit":         of(refusal.Quota, per(limits.PerNetwork, limits.UnitCost)),
		"more requests like this":   of(refusal.Quota, byValue),
		"attempts like this one":    of(refusal.Quota, per(limits.PerCaller, limits.UnitFailures)),
		"than it can serve":         of(refusal.Quota, per(limits.PerAll, limits.UnitCost)),
		"can serve just now":        of(refusal.OverCapacity, nil),
		"have blocked you":          of(refusal.Blocked, nil),
		"limits was crossed":        of(refusal.Blocked, own),
		"waiting will not help":     of(refusal.CostTooHigh, own),
		"has failed many times":     of(refusal.Retry, own),
		"needs a pause":             outage,
		"have not finished":         of(refusal.TooManyInFlight, nil),
		"could not look up":         of(refusal.LookupFailed, nil),
		"rules do not allow":        of(refusal.GuardDenied, nil),
		"do not allow this request": of(refusal.KindDenied, nil),
		"larger than this site":     of(refusal.TooLarge, nil),
		"not in the form that this": of(refusal.Ambiguous, nil),
	} {
		require.Contains(t, FactsOf(&refusal.Notice{Facts: facts}, &http.Request{Method: http.MethodGet}).Message(), want)
	}

	long := refusal.Notice{Facts: account, At: time.Unix(1_800_000_000, 0), Wait: 179670 * time.Second}
	require.Contains(t, FactsOf(&long, &http.Request{Method: http.MethodGet}).Advice(), "Wait until 17 January 2027, 09:55 UTC (about 50 hours),")
}

func TestAnOperatorsTemplateIsCheckedAndFallsBack(t *testing.T) {
	for _, source := range []string{"{{", "{{.Nothing}}", "{{if .CookiesOff}}{{.Nothing}}{{end}}"} {
		var faults fault.List
		NewPrinter(&faults, fault.At("RefusalPage"), source)
		require.Error(t, faults.Err(), source)
	}
	p := NewPrinter(new(fault.List), nil, "{{.Wait}}{{if eq .Status 400}}{{.Nothing}}{{end}}")
	require.Equal(t, "7", string(p.Page(Facts{Status: 429, Wait: 7})))
	require.Contains(t, string(p.Page(Facts{Status: 400})), "<h1>")
}
