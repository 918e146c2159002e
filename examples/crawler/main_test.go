package main

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachEnding(t *testing.T) {
	for want, o := range map[string]options{
		"completed: ":                   {goal: 20, pages: 50, rate: 5000, limit: time.Minute},
		"frontier exhausted: 21 items":  {goal: 99, pages: 3, rate: 5000, limit: time.Minute},
		"out of time: 5 items":          {goal: 99, pages: 50, rate: 0.01, limit: 10 * time.Second},
		"challenged: 0 items, 5 failed": {goal: 99, pages: 50, rate: 5000, limit: time.Minute, challenge: true},
	} {
		var out strings.Builder
		require.NoError(t, run(t.Context(), o, &out))
		assert.Contains(t, out.String(), want)
	}
}

func TestANewStrategyGetsTheAverageScore(t *testing.T) {
	assert.Equal(t, []float64{4, 2, 3}, scores([]*strategy{{calls: 50, items: 200}, {calls: 100, items: 200}, {calls: 49, items: 4900}}))
	assert.Equal(t, []float64{0, 0}, scores([]*strategy{{calls: 1, items: 9}, {}}))
}

func TestShares(t *testing.T) {
	for _, c := range []struct{ scores, want []float64 }{
		{[]float64{5, 3, 2}, []float64{0.5, 0.3, 0.2}},
		{[]float64{1, 1, 0}, []float64{0.45, 0.45, 0.1}},
		{[]float64{100, 0, 0}, []float64{0.6, 0.2, 0.2}},
		{[]float64{0, 0}, []float64{0.5, 0.5}},
		{[]float64{7}, []float64{1}},
	} {
		assert.InDeltaSlice(t, c.want, shares(c.scores), 1e-6)
	}
}

func TestPickFollowsTheShares(t *testing.T) {
	left := []string{"page"}
	all := []*strategy{
		{name: "rich", calls: 50, items: 900, frontier: left},
		{name: "fair", calls: 50, items: 100, frontier: left},
		{name: "poor", calls: 50, frontier: left},
		{name: "done", calls: 50, items: 5000},
	}
	turns := map[string]int{}
	for range 1000 {
		turns[pick(all).name]++
	}
	assert.Equal(t, map[string]int{"rich": 600, "fair": 300, "poor": 100}, turns)
}

func TestOnlyNewItemsAndLinksOnTheSiteCount(t *testing.T) {
	c, s := newCrawl(nil, &url.URL{Scheme: "http", Host: "site.test"}), &strategy{}
	c.record(s, page{Items: []string{"a", "a"}, Links: []string{"/x", "/x#top", "//other.test/", "%"}})
	assert.Equal(t, &strategy{items: 1, frontier: []string{"http://site.test/x"}}, s)
}
