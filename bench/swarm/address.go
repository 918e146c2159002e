package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/testenv"
	"github.com/botbudget/botbudget/middleware"
)

const sharedAddr = "203.0.113.7"

// stepped calls use with a site that answers at once, on a clock that use steps.
func stepped(cfg middleware.Config, use func(link, *testenv.Clock)) error {
	clock := new(testenv.Clock)
	cfg.Now = clock.Now
	m, err := middleware.New(cfg)
	if err != nil {
		return err
	}
	use(directLink(m.Handler(http.HandlerFunc(answer))), clock)
	return m.Close()
}

// office has each person load a page and its parts once a minute, for a working day.
// All arrive in the first minute, with no cookie. Nobody reloads a refused page.
func office(*run) error {
	const people, minutes = 50, 8 * 60
	names := map[resource]string{asset: "a.css", fetch: "comments"}
	day := func(site link, clock *testenv.Clock) {
		var staff [people]caller
		for n := range staff {
			staff[n] = caller{link: site, addr: sharedAddr, keepsCookies: true}
		}
		counts := map[resource]*tally{page: {}, asset: {}, fetch: {}}
		from := 1
		for minute := 1; minute <= minutes; minute++ {
			for n := range staff {
				if counts[page].add(time.Now(), staff[n].get(page, "1")) {
					for _, part := range []resource{asset, asset, asset, asset, fetch, fetch} {
						counts[part].add(time.Now(), staff[n].get(part, names[part]))
					}
				}
				clock.Step(time.Minute / people)
			}
			if minute == 1 || minute%120 == 0 {
				report(fmt.Sprintf("  minutes %d to %d", from, minute), "pages %s; assets %s; fetch calls %s", counts[page].share(), counts[asset].share(), counts[fetch].share())
				from, counts = minute+1, map[resource]*tally{page: {}, asset: {}, fetch: {}}
			}
		}
	}
	fmt.Println("  the default policy")
	if err := stepped(defaultPolicy(), day); err != nil {
		return err
	}
	fmt.Println("  passes")
	return stepped(protectedPolicy(workers), day)
}

// mint asks for a new pass each second, and uses each of its last 100 once a second.
func mint(*run) error {
	const seconds, held = 3600, 100
	cfg := protectedPolicy(workers)
	allowed := map[identity.Tier]int{}
	cfg.Observe = func(_ *http.Request, d middleware.Decision) {
		if d.Outcome == middleware.OutcomeAllowed {
			allowed[d.Identity.Tier]++
		}
	}
	return stepped(cfg, func(site link, clock *testenv.Clock) {
		var spenders []*caller
		var minted, asked int
		for second := 1; second <= seconds; second++ {
			minter := &caller{link: site, addr: sharedAddr, keepsCookies: true}
			if minter.get(page, "1"); minter.cookie.Load() != nil {
				minted++
				spenders = append(spenders[max(len(spenders)+1-held, 0):], minter)
			}
			for _, spender := range spenders {
				spender.get(page, "1")
			}
			asked += 1 + len(spenders)
			if clock.Step(time.Second); second == seconds/60 || second == seconds {
				report("after "+(time.Duration(second)*time.Second).String(), "%d passes, %d requests: %d served as visitors, %d as the address",
					minted, asked, allowed[identity.TierVisitor], allowed[identity.TierAnonymous])
			}
		}
	})
}
