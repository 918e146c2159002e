package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/botbudget/botbudget/client"
)

const (
	maxPages     = 10_000 // ever queued in one run
	maxPageBytes = 1 << 20
	maxLinkBytes = 2048
)

// An ending says why a run stopped. A run that was turned away must not look
// like one that found nothing.
type ending string

const (
	completed  ending = "completed"
	exhausted  ending = "frontier exhausted"
	outOfTime  ending = "out of time"
	challenged ending = "challenged"
)

type page struct {
	Items []string `json:"items"`
	Links []string `json:"links"`
}

// A crawl is one run over one site.
type crawl struct {
	http       *http.Client
	site       *url.URL
	strategies []*strategy
	queued     map[string]bool
	items      map[string]bool
	failures   int
}

func newCrawl(transport http.RoundTripper, site *url.URL) *crawl {
	c := &crawl{
		// A redirect could lead off the site.
		http:   &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		site:   site,
		queued: map[string]bool{},
		items:  map[string]bool{},
	}
	for _, name := range []string{"catalog", "search", "archive"} {
		s := &strategy{name: name}
		c.enqueue(s, "/"+name+"/1")
		c.strategies = append(c.strategies, s)
	}
	return c
}

// run visits pages until it has goal items, or cannot go on.
func (c *crawl) run(ctx context.Context, goal int) ending {
	for len(c.items) < goal {
		s := pick(c.strategies)
		if s == nil {
			return exhausted
		}
		p, err := c.fetch(ctx, s.frontier[0])
		stop, stopped := errors.AsType[*client.Error](err)
		switch {
		case stopped && stop.Reason == client.ReasonStoodDown:
			return challenged
		case stopped && stop.Reason == client.ReasonDeadline, err != nil && ctx.Err() != nil:
			return outOfTime
		}
		s.calls++
		link := s.frontier[0]
		s.frontier = s.frontier[1:]
		if err != nil {
			c.failures++
			if stopped || errors.Is(err, errRefused) {
				s.frontier = append(s.frontier, link) // the page is not at fault
			}
			continue
		}
		c.record(s, p)
	}
	return completed
}

// record credits s only with items that are new.
func (c *crawl) record(s *strategy, p page) {
	for _, item := range p.Items {
		if !c.items[item] {
			c.items[item] = true
			s.items++
		}
	}
	for _, link := range p.Links {
		c.enqueue(s, link)
	}
}

func (c *crawl) enqueue(s *strategy, link string) {
	u, err := c.site.Parse(link)
	if err != nil || len(link) > maxLinkBytes || u.Scheme != c.site.Scheme || u.Host != c.site.Host {
		return
	}
	u.Fragment = ""
	if target := u.String(); !c.queued[target] && len(c.queued) < maxPages {
		c.queued[target] = true
		s.frontier = append(s.frontier, target)
	}
}

var errRefused = errors.New("refused")

func (c *crawl) fetch(ctx context.Context, link string) (page, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil {
		return page{}, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return page{}, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		var p page
		err := json.NewDecoder(io.LimitReader(resp.Body, maxPageBytes)).Decode(&p)
		return p, err
	case http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return page{}, errRefused
	}
	return page{}, fmt.Errorf("status %d", resp.StatusCode)
}
