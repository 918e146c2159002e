// Package limitertest checks that a [limiter.Store] follows the rules in the
// overview of package limiter.
package limitertest

import (
	"crypto/rand"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// Run checks one rule in each subtest, on a store from newStore. A failure
// states the rule that was broken.
//
// The suite never sleeps. It steps Request.Now from the present, so a store that
// has its own clock must be set to trust Request.Now instead. Owners are unique
// to each subtest, so the stores may share a database that is not empty.
//
// The rules of each optional interface are skipped for a store that lacks it. Those of
// [limiter.BlockList] fill the list, so nothing else may use it meanwhile.
func Run(t *testing.T, newStore func(t *testing.T) limiter.Store) {
	t.Helper()
	required := slices.Concat(takeRules(), blockRules(), adjustRules(), storeRules())
	for _, r := range slices.Concat(required, periodRules(), holdRules(), billingRules(), resetRules(), secretRules(), blockListRules()) {
		t.Run(r.name, func(t *testing.T) {
			r.check(&trial{
				t:     t,
				rule:  r.text,
				store: newStore(t),
				owner: "limitertest:" + rand.Text(),
				now:   time.Now().Truncate(time.Microsecond),
			})
		})
	}
}

type rule struct {
	name, text string
	check      func(*trial)
}

// trial is one rule being checked on one store.
type trial struct {
	t     *testing.T
	rule  string
	store limiter.Store
	owner string
	now   time.Time
}

const (
	tick = time.Microsecond
	day  = 24 * time.Hour
)

func (c *trial) failf(format string, args ...any) {
	c.t.Helper()
	c.t.Fatalf("broken rule: %s\n"+format, append([]any{c.rule}, args...)...)
}

func (c *trial) step(d time.Duration) { c.now = c.now.Add(d) }

// bucket returns a bucket of the trial's owner that costs 1.
func (c *trial) bucket(name string, quota int64, window time.Duration) limiter.Bucket {
	return limiter.Bucket{Owner: c.owner, Name: name, Quota: quota, Window: window, Cost: 1}
}

func costing(cost int64, b limiter.Bucket) limiter.Bucket {
	b.Cost = cost
	return b
}

// optional returns the trial's store as an S, or skips the rule.
func optional[S limiter.Store](c *trial) S {
	s, ok := c.store.(S)
	if !ok {
		c.t.Skipf("the store is no %v", reflect.TypeFor[S]())
	}
	return s
}

func (c *trial) send(adjust bool, buckets []limiter.Bucket) limiter.Result {
	c.t.Helper()
	sent := slices.Clone(buckets)
	res, err := c.store.Take(c.t.Context(), limiter.Request{Now: c.now, Buckets: sent, Adjust: adjust})
	switch {
	case err != nil:
		c.failf("Take(%+v) failed: %v", buckets, err)
	case !slices.Equal(sent, buckets):
		c.t.Fatalf("broken rule: a Store must not change Request.Buckets\n got %+v\nwant %+v", sent, buckets)
	case len(res.Buckets) != len(buckets):
		c.t.Fatalf("broken rule: a Result has one State for each bucket\ngot %d for %d", len(res.Buckets), len(buckets))
	}
	clear(sent) // upsets a store that kept the slice
	return res
}

func (c *trial) take(buckets ...limiter.Bucket) limiter.Result {
	c.t.Helper()
	return c.send(false, buckets)
}

func (c *trial) expect(allowed, adjust bool, buckets []limiter.Bucket) outcome {
	c.t.Helper()
	res := c.send(adjust, buckets)
	if res.Allowed != allowed {
		c.failf("Allowed is %t, want %t\nrequest %+v\n states %+v", res.Allowed, allowed, buckets, res.Buckets)
	}
	return outcome{c, res.Buckets}
}

func (c *trial) admits(buckets ...limiter.Bucket) outcome {
	c.t.Helper()
	return c.expect(true, false, buckets)
}

func (c *trial) refuses(buckets ...limiter.Bucket) outcome {
	c.t.Helper()
	return c.expect(false, false, buckets)
}

func (c *trial) adjusts(buckets ...limiter.Bucket) outcome {
	c.t.Helper()
	return c.expect(true, true, buckets)
}

// admitsAfter checks that wait, and nothing shorter, gets b admitted.
func (c *trial) admitsAfter(wait time.Duration, b limiter.Bucket) {
	c.t.Helper()
	c.step(wait - tick)
	c.refuses(b)
	c.step(tick)
	c.admits(b)
}

type outcome struct {
	trial  *trial
	states []limiter.State
}

func (o outcome) leaving(want ...limiter.State) {
	o.trial.t.Helper()
	got := slices.Clone(o.states)
	for i := range got {
		got[i].Lease = 0 // it is the store's to choose
	}
	if !slices.Equal(got, want) {
		o.trial.failf(" got %+v\nwant %+v", got, want)
	}
}
