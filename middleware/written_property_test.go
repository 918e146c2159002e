package middleware_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/middleware"
)

// A randomPolicy is drawn together with the most that it lets one caller have of one path.
// That figure follows from the manual alone.
type randomPolicy struct {
	*rand.Rand
	cfg middleware.Config
	// account says who is calling. An anonymous caller has collected some passes.
	account bool
	passes  int
	most    int
}

const guardedPath = "/v1/report"

func (p *randomPolicy) chance() bool { return p.IntN(2) == 0 }

func pick[T any](p *randomPolicy, choices ...T) T { return choices[p.IntN(len(choices))] }

// limit draws one. If it holds for the caller, it lowers the most that the caller may have.
func (p *randomPolicy) limit(holds bool) []middleware.Limit {
	l := middleware.Limit{Name: "daily", Quota: 1 + p.Int64N(8), Window: 24 * time.Hour}
	budgets := 1
	switch p.IntN(4) {
	case 0:
		l.Block = time.Hour
	case 1:
		l.Unit, l.Statuses = middleware.UnitFailures, []int{200, 206}
	default:
		budgets += p.passes
	}
	if holds {
		p.most = min(p.most, int(l.Quota)*budgets)
	}
	return []middleware.Limit{l}
}

func (p *randomPolicy) tier() identity.Tier {
	if p.account {
		return identity.TierAccount
	}
	return identity.TierAnonymous
}

func drawPolicy(seed uint64) *randomPolicy {
	p := &randomPolicy{Rand: rand.New(rand.NewPCG(seed, 1)), most: math.MaxInt}
	p.cfg = withPasses(withCustomer(middleware.Config{}))
	p.account = p.chance()
	if !p.account {
		p.passes = p.IntN(4)
	}
	replacesTier := p.drawRoute()
	if p.chance() {
		// Assets, and routes reached by a label, do lift the limits of the anonymous tier.
		p.cfg.Tiers = tiers{p.tier(): {Limits: p.limit(p.account && !replacesTier)}}
	}
	for i := range p.IntN(3) {
		p.drawGuard(fmt.Sprint("guard", i))
	}
	p.drawLabelledRoutes()
	return p
}

// drawRoute may put the path on a route. It reports whether that replaces the tier's limits.
func (p *randomPolicy) drawRoute() (replacesTier bool) {
	r := pick(p,
		middleware.Route{Match: []string{guardedPath}}, middleware.Route{Match: []string{"GET /v1/"}},
		middleware.Route{When: onPath(guardedPath)}, middleware.Route{When: onPath("/v1/**")})
	r.Name = "reports"
	switch p.IntN(5) {
	case 0:
		return false
	case 1:
		r.Limits, replacesTier = p.limit(true), true
	case 2:
		r.Tiers, replacesTier = map[identity.Tier]middleware.RouteTier{p.tier(): {Limits: p.limit(true)}}, true
	case 3:
		by := pick(p, "header:X-Device", "query:device", "cookie:device")
		r.Limits = []middleware.Limit{{Name: "daily", Quota: 5, Window: time.Hour, By: []string{by}}}
	case 4:
		r.Deny, p.most = []identity.Kind{identity.KindBrowser}, 0
	}
	p.cfg.Routes = append(p.cfg.Routes, r)
	return replacesTier
}

func (p *randomPolicy) drawGuard(name string) {
	g := middleware.Guard{Name: name}
	g.When.Path = pick(p, nil, []string{guardedPath}, []string{"/v1/**"})
	g.When.Tier = pick(p, nil, []identity.Tier{p.tier()})
	if p.IntN(8) == 0 {
		g.Deny, p.most = true, 0
	} else {
		g.Limits = p.limit(p.account || g.When.Path != nil)
	}
	p.cfg.Guards = append(p.cfg.Guards, g)
}

// drawLabelledRoutes adds generous routes that any caller can reach, anywhere in the order.
func (p *randomPolicy) drawLabelledRoutes() {
	for i, when := range []middleware.Condition{
		{Header: map[string][]string{"Sec-Purpose": {"prefetch*"}}},
		{Header: map[string][]string{"Cookie": {"*editor*"}}, Path: []string{"/v1/**"}},
		{Query: map[string][]string{"preview": {"*"}}},
		{Not: &middleware.Condition{Query: map[string][]string{"device": {"*"}}}},
	} {
		if p.chance() {
			r := middleware.Route{Name: fmt.Sprint("labelled", i), When: &when, Limits: pick(p, nil, daily(1000))}
			r.Mode = pick(p, "", "", middleware.Shadow)
			r.Exempt = r.Limits == nil && p.chance()
			p.cfg.Routes = slices.Insert(p.cfg.Routes, p.IntN(len(p.cfg.Routes)+1), r)
		}
	}
}

// dressedUp asks for the path with whatever a caller can add.
func (p *randomPolicy) dressedUp(i int, passes []string) *http.Request {
	target := guardedPath + pick(p, "", "", ".png", ".js", ".mp3", ".zip", ".json", "/", ";a.css")
	target += pick(p, "", "?preview=1", fmt.Sprint("?device=", i), "?a.css")
	r := navigation(target, client, pick(p, append(passes, "")...))
	for _, field := range [][2]string{
		{"Sec-Purpose", "prefetch"}, {"Range", "bytes=0-"}, {"X-Device", fmt.Sprint(i)}, {"Cookie", fmt.Sprint("editor=1; device=", i)},
	} {
		if p.IntN(3) == 0 {
			r.Header.Add(field[0], field[1])
		}
	}
	if p.account {
		r.Header.Set("X-Key", "ann")
	}
	return r
}

func TestNothingThatACallerAddsLiftsAWrittenLimit(t *testing.T) {
	const policies, requests = 200, 60
	reached := 0
	for seed := range uint64(policies) {
		p := drawPolicy(seed)
		g := newRig(t, p.cfg, renderer)
		passes := g.mint(slices.Repeat([]string{client}, p.passes)...)
		served := g.served(requests, func(i int) *http.Request { return p.dressedUp(i, passes) })
		require.LessOrEqual(t, served, p.most, "seed %d: %+v %+v %+v", seed, p.cfg.Tiers, p.cfg.Routes, p.cfg.Guards)
		if served == p.most && served > 0 {
			reached++
		}
	}
	require.Greater(t, reached, policies/3, "callers also get all that they may")
}
