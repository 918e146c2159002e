package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/botbudget/botbudget/middleware"
)

const (
	readers, articles = 20, 10
	// Readers, then tools, newcomers and scrapers have addresses of their own.
	firstTool, firstNewcomer, firstScraper = 500, 1000, 1_000_000
	// headStart is how long before the swarm the readers first came.
	headStart = 10 * time.Second
)

// A swarm asks for commit pages, each once.
type swarm struct {
	perSecond float64
	// oldPasses is how many passes it has that are as old as the readers'. With none, each request
	// comes from a new address.
	oldPasses int
	// frontPage has every other request go to a page that readers use.
	keepsCookies, frontPage bool
	userAgent               string
	patience                time.Duration
	// inProcess spares the machine the sockets.
	inProcess bool
}

// A schedule starts requests when they are due, whether or not earlier ones have ended.
type schedule struct {
	sync.WaitGroup
	start, end time.Time
	streams    uint64
}

// poisson starts a seeded stream of calls at random times.
func (s *schedule) poisson(perSecond float64, call func(n int, due time.Time)) {
	s.streams++
	random := rand.New(rand.NewPCG(1, s.streams)) //nolint:gosec // runs must repeat
	s.Go(func() {
		for n, next := 0, s.start; perSecond > 0; n++ {
			due := next.Add(time.Duration(random.ExpFloat64() * float64(time.Second) / perSecond))
			if next = due; due.After(s.end) {
				return
			}
			time.Sleep(time.Until(due))
			s.Go(func() { call(n, due) })
		}
	})
}

// measure runs the swarm against each of the run's policies, side by side.
func (s swarm) measure(r *run) error {
	results, errs := make([]*result, len(r.slots)), make([]error, len(r.slots))
	var all sync.WaitGroup
	for i, slots := range r.slots {
		all.Go(func() { results[i], errs[i] = s.against(slots, r.duration) })
	}
	all.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for i, slots := range r.slots {
		fmt.Println("  in_flight:", slotsName(slots))
		results[i].print()
	}
	return nil
}

type result struct {
	pages, swarmed, newcomers, tools, crawls, scrapes tally
	busy                                              float64
	slots, goroutines                                 []int
}

func (r *result) print() {
	report("readers", "%v", &r.pages)
	report("readers on commits", "%v", &r.swarmed)
	report("newcomers", "%v", &r.newcomers)
	report("tools", "%v", &r.tools)
	report("a listed crawler", "%v", &r.crawls)
	report("swarm", "%s", r.scrapes.share())
	report("origin busy", "%.1f%%", 100*r.busy)
	report("slots", "%v", r.slots)
	report("goroutines", "%v", r.goroutines)
}

func (s swarm) against(slots int, duration time.Duration) (*result, error) {
	m, err := middleware.New(protectedPolicy(slots))
	if err != nil {
		return nil, err
	}
	defer func() { _ = m.Close() }()
	site := &origin{working: make(chan struct{}, workers)}
	server := httptest.NewServer(m.Handler(site))
	defer server.Close()
	// The swarm has its own connections, so that nobody waits for one of them.
	people := link{server.URL, &http.Transport{MaxIdleConnsPerHost: 256}}
	scrapers := link{server.URL, &http.Transport{MaxIdleConnsPerHost: 2048}}
	if s.inProcess {
		scrapers = directLink(server.Config.Handler)
	}
	regulars, collected := withPasses(people, 0, readers), withPasses(scrapers, firstScraper, s.oldPasses)
	time.Sleep(headStart)

	r, busyBefore := new(result), site.busy.Load()
	all := &schedule{start: time.Now(), end: time.Now().Add(duration)}
	r.startEveryoneElse(all, people, regulars)
	all.poisson(s.perSecond, func(n int, due time.Time) {
		scraper := &caller{link: scrapers, addr: home(firstScraper + n), userAgent: s.userAgent, keepsCookies: s.keepsCookies, patience: s.patience}
		if s.oldPasses > 0 {
			scraper = collected[n%s.oldPasses]
		}
		if s.frontPage && n%2 == 0 {
			r.scrapes.add(due, scraper.navigate(page, "0"))
		} else {
			r.scrapes.add(due, scraper.navigate(commit, strconv.Itoa(n)))
		}
	})
	const samples = 10
	for n := range samples {
		time.Sleep(time.Until(all.start.Add(duration * time.Duration(n+1) / samples)))
		r.slots, r.goroutines = append(r.slots, m.Load().Slots), append(r.goroutines, runtime.NumGoroutine())
	}
	r.busy = float64(site.busy.Load()-busyBefore) / float64(workers*time.Since(all.start))
	all.Wait()
	return r, nil
}

// withPasses returns browsers that have each read an article.
func withPasses(site link, first, count int) (browsers []*caller) {
	for n := range count {
		browser := &caller{link: site, addr: home(first + n), keepsCookies: true}
		browser.view(page, strconv.Itoa(n%articles))
		browsers = append(browsers, browser)
	}
	return browsers
}

var tools = []struct{ userAgent, method, name string }{
	{git, http.MethodGet, "repo.git/info/refs?service=git-upload-pack"},
	{"FreshRSS/1.26", http.MethodGet, "feed"},
	{"GitHub-Hookshot/1", http.MethodPost, "hook"},
	{"kube-probe/1.33", http.MethodGet, "health"},
}

func (r *result) startEveryoneElse(all *schedule, site link, regulars []*caller) {
	article := func(n int) string { return strconv.Itoa(n / 3 % articles) }
	all.poisson(5.7, func(n int, due time.Time) { r.pages.add(due, regulars[n%readers].view(page, article(n))) })
	all.poisson(1, func(n int, due time.Time) {
		r.swarmed.add(due, regulars[n%readers].view(commit, fmt.Sprint("read-", n)))
	})
	all.poisson(1.4, func(n int, due time.Time) {
		newcomer := &caller{link: site, addr: home(firstNewcomer + n), keepsCookies: true}
		r.newcomers.add(due, newcomer.view(page, article(n)))
	})
	all.poisson(4, func(n int, due time.Time) {
		tool := tools[n%len(tools)]
		served, _ := (&caller{link: site, addr: home(firstTool + n%len(tools)), userAgent: tool.userAgent}).send(tool.method, fetch, tool.name)
		r.tools.add(due, served)
	})
	crawler := &caller{link: site, addr: crawlerAddr, userAgent: "ExampleBot/2.0"}
	all.poisson(1, func(n int, due time.Time) { r.crawls.add(due, crawler.get(page, fmt.Sprint("crawled-", n))) })
}
