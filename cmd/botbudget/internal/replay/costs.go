package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/botbudget/botbudget/cmd/botbudget/internal/accesslog"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/paths"
	"github.com/botbudget/botbudget/cmd/botbudget/internal/replay/people"
)

// minSwarm is the fewest addresses that make a swarm.
const minSwarm = 1000

// Usage is what requests took, refused or not. Seconds is zero if the log has no times.
type Usage struct {
	Requests int64   `json:"requests"`
	Refused  int64   `json:"refused"`
	Bytes    int64   `json:"bytes"`
	Seconds  float64 `json:"seconds"`
}

func (u *Usage) add(entry *accesslog.Entry, refused bool) {
	u.Requests, u.Bytes, u.Seconds = u.Requests+1, u.Bytes+entry.Bytes, u.Seconds+float64(entry.Duration)/float64(time.Second)
	if refused {
		u.Refused++
	}
}

// A Spender is a caller, or all the anonymous callers that give one bot's name.
type Spender struct {
	Name string `json:"name"`
	Usage
}

// costliest sorts by time, where the log has it, and then by requests.
func costliest(all []Spender) []Spender {
	slices.SortFunc(all, func(a, b Spender) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Name, b.Name))
	})
	return all[:min(len(all), listed)]
}

// People counts the clients that look like people, and those too brief to tell.
type People struct {
	Clients        int64 `json:"clients"`
	Requests       int64 `json:"requests"`
	Refused        int64 `json:"refused"`
	UnsureRequests int64 `json:"unsure_requests"`
	UnsureRefused  int64 `json:"unsure_refused"`
	// HasAssets is false if the log has too few to judge by.
	HasAssets bool   `json:"has_assets"`
	Method    string `json:"method"`
}

func peopleOf(c *people.Census) People {
	sure, unsure := c.Counts[people.Person], c.Counts[people.Unsure]
	return People{sure.Clients, sure.Requests, sure.Refused, unsure.Requests, unsure.Refused, c.HasAssets(), people.Method}
}

// A Swarm is many addresses that name a browser, make three requests at most and load no asset.
type Swarm struct {
	Addresses int64 `json:"addresses"`
	Requests  int64 `json:"requests"`
	Refused   int64 `json:"refused"`
	// Paths counts the addresses by where each went first.
	Paths []SwarmPath `json:"paths"`
}

// A SwarmPath is a part of the site that a swarm goes to.
type SwarmPath struct {
	Path      string `json:"path"`
	Addresses int64  `json:"addresses"`
}

// swarmOf returns nil unless lone addresses are many, and twice as many as people.
func swarmOf(c *people.Census) *Swarm {
	if c.Lone.Clients < max(minSwarm, 2*c.Counts[people.Person].Clients) {
		return nil
	}
	s := &Swarm{Addresses: c.Lone.Clients, Requests: c.Lone.Requests, Refused: c.Lone.Refused}
	for _, e := range c.LoneSections.Top(listed) {
		s.Paths = append(s.Paths, SwarmPath{e.Key, e.Count - e.Overcount})
	}
	return s
}

// mainPaths returns the parts of the site that a tenth of the swarm goes to. It takes nil for none.
func (s *Swarm) mainPaths() (globs []string) {
	if s == nil {
		return nil
	}
	for _, p := range s.Paths {
		if p.Path != paths.Other && p.Path != "/" && 10*p.Addresses >= s.Addresses {
			globs = append(globs, p.Path)
		}
	}
	return globs
}
