// Package cachepolicy shapes requests for an HTTP cache behind the middleware,
// and answers for one in front of it.
package cachepolicy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/fault"
	"github.com/botbudget/botbudget/problem"
)

// Requests is how a tier may use a cache behind the middleware.
type Requests struct {
	_ [0]func()

	// IgnoreNoCache drops the request directives that bypass a cache: no-cache,
	// no-store, max-age and min-fresh, and Pragma.
	IgnoreNoCache bool
	// DropQueryParams drops these parameters from the query. A name that ends in
	// "*" is a prefix.
	DropQueryParams []string
	// MaxStale asks the cache for an answer that is stale by up to this long,
	// unless the request has a max-stale of its own.
	MaxStale time.Duration
	// HitCost is the most that a cache hit costs. Nil means as much as a miss.
	HitCost *int64
}

// Answers is a route's default Cache-Control.
type Answers struct {
	_ [0]func()

	// SMaxAge is how long shared caches may reuse the answer.
	SMaxAge time.Duration
	// StaleWhileRevalidate is how long after that they may serve it while they
	// fetch a new one.
	StaleWhileRevalidate time.Duration
}

// Over returns a with its zero fields taken from base.
func Over(a, base Answers) Answers {
	a.SMaxAge = cmp.Or(a.SMaxAge, base.SMaxAge)
	a.StaleWhileRevalidate = cmp.Or(a.StaleWhileRevalidate, base.StaleWhileRevalidate)
	return a
}

// A Plan is the cache policy of one tier on one route.
type Plan struct {
	// HitCost is the most that a cache hit costs.
	HitCost int64

	ignoreNoCache bool
	dropParams    []string
	maxStale      string // a request directive, or empty
	defaults      string // a Cache-Control value, or empty
}

// New returns the plan that req and ans describe.
func New(req Requests, ans Answers) Plan {
	p := Plan{
		HitCost:       *cmp.Or(req.HitCost, new(int64(limiter.MaxQuota))),
		ignoreNoCache: req.IgnoreNoCache,
		dropParams:    slices.Clone(req.DropQueryParams),
	}
	if req.MaxStale > 0 {
		p.maxStale = "max-stale=" + seconds(req.MaxStale)
	}
	if ans.SMaxAge > 0 {
		p.defaults = "s-maxage=" + seconds(ans.SMaxAge)
		if ans.StaleWhileRevalidate > 0 {
			p.defaults += ", stale-while-revalidate=" + seconds(ans.StaleWhileRevalidate)
		}
	}
	return p
}

func seconds(span time.Duration) string { return strconv.FormatInt(problem.Seconds(span), 10) }

// CheckRequests records the faults of r.
func CheckRequests(faults *fault.List, at fault.Path, r Requests) {
	checkSpan(faults, at.Field("MaxStale"), r.MaxStale)
	if r.HitCost != nil && *r.HitCost < 0 {
		faults.Add(at.Field("HitCost"), fault.Number(*r.HitCost), "use 0 or more")
	}
	for i, name := range r.DropQueryParams {
		if name == "" || strings.ContainsAny(strings.TrimSuffix(name, "*"), "*=&?") {
			faults.Add(at.Field("DropQueryParams").Index(i), fault.Text(name), "use a parameter's name, or a prefix such as utm_*")
		}
	}
}

// CheckAnswers records the faults of a, whose zero fields stand for those of base.
func CheckAnswers(faults *fault.List, at fault.Path, a, base Answers) {
	checkSpan(faults, at.Field("SMaxAge"), a.SMaxAge)
	checkSpan(faults, at.Field("StaleWhileRevalidate"), a.StaleWhileRevalidate)
	if a.StaleWhileRevalidate > 0 && Over(a, base).SMaxAge == 0 {
		faults.Add(at.Field("SMaxAge"), "0s", "say how long an answer is fresh before it may be served stale")
	}
}

func checkSpan(faults *fault.List, at fault.Path, span time.Duration) {
	if span != 0 && (span < time.Second || span > limiter.MaxWindow) {
		faults.Add(at, span.String(), "use a duration from 1s to 366 days, or leave it out")
	}
}
