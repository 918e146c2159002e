package ledger

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// maxStrangers bounds the tallies of buckets that have no payer. Callers can make those up.
const maxStrangers = 1 << 16

type bucketName struct{ owner, name string }

func nameOf(b *limiter.Bucket) bucketName { return bucketName{b.Owner, b.Name} }

func isBilled(b *limiter.Bucket) bool { return b.Billing.Day != 0 }

// A tally is what this process knows of a calendar quota in a remote store.
type tally struct {
	// bucket has no cost and no hold.
	bucket limiter.Bucket
	watch  Watcher
	// seen is the store's last figure, for the period that lasts until then.
	seen  int64
	until time.Time
	// This process numbers the tokens that it spends, under sender. The store has
	// confirmed those up to confirmed.
	sender           uint64
	total, confirmed int64
	// inFallback says that the fallback has the figure, and must get what is added to it.
	inFallback bool
}

func (t *tally) figure(now time.Time) int64 {
	unconfirmed := t.total - t.confirmed
	if now.Before(t.until) {
		return t.seen + unconfirmed
	}
	return unconfirmed
}

// numbered returns b as an adjustment for all that is unconfirmed.
func (t *tally) numbered(b limiter.Bucket) limiter.Bucket {
	b.Cost = t.total - t.confirmed
	if b.Cost > 0 {
		b.Billing.Sender, b.Billing.From = t.sender, t.confirmed
	}
	return b
}

// tallies lets a replica go on from the last figures while the store is away, and add what
// it served afterwards. A nil tallies keeps none.
type tallies struct {
	fallback *limiter.Memory // may be nil
	stop     func()

	mu                sync.Mutex
	payers, strangers map[bucketName]*tally
	// behind holds those with tokens that no call is bringing to the store.
	behind map[bucketName]*tally
}

func newTallies(fallback *limiter.Memory) *tallies {
	return &tallies{
		fallback: fallback,
		payers:   map[bucketName]*tally{}, strangers: map[bucketName]*tally{}, behind: map[bucketName]*tally{},
	}
}

func anyBilled(buckets []limiter.Bucket) bool {
	return slices.ContainsFunc(buckets, func(b limiter.Bucket) bool { return isBilled(&b) })
}

// of returns b's tally, which it adds if there is none. It needs the lock.
func (ts *tallies) of(b *limiter.Bucket, now time.Time) *tally {
	table := ts.payers
	if b.Payer == "" {
		table = ts.strangers
	}
	t := table[nameOf(b)]
	if t == nil {
		ts.makeRoom(table, b.Payer == "" && len(table) >= maxStrangers, now)
		t = &tally{sender: rand.Uint64() | 1} //nolint:gosec // It only has to be unique.
		table[nameOf(b)] = t
	}
	t.bucket = *b
	t.bucket.Cost, t.bucket.Hold = 0, limiter.Hold{}
	t.bucket.Billing = limiter.Billing{Day: b.Billing.Day}
	return t
}

// makeRoom looks at two tallies. It drops them if the table is full, or if they say nothing.
func (ts *tallies) makeRoom(table map[bucketName]*tally, full bool, now time.Time) {
	looked := 0
	for name, t := range table {
		if full || t.figure(now) == 0 {
			delete(table, name)
			delete(ts.behind, name)
		}
		looked++
		if looked == 2 {
			return
		}
	}
}

// see takes in the store's answer to a charge or an adjustment.
func (ts *tallies) see(now time.Time, buckets []limiter.Bucket, states []limiter.State) {
	if ts == nil || !anyBilled(buckets) {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for i := range states {
		b := &buckets[i]
		if !isBilled(b) {
			continue
		}
		t := ts.of(b, now)
		t.seen, t.until, t.inFallback = states[i].Spent, now.Add(states[i].Reset), false
		if b.Billing.Sender == t.sender {
			t.confirmed = max(t.confirmed, b.Billing.From+b.Cost)
		}
		if t.confirmed == t.total {
			delete(ts.behind, nameOf(b))
		}
	}
}

// prepareFallback gives the fallback the figures that it lacks.
func (ts *tallies) prepareFallback(now time.Time, buckets []limiter.Bucket) {
	if ts == nil || ts.fallback == nil || !anyBilled(buckets) {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for i := range buckets {
		if !isBilled(&buckets[i]) {
			continue
		}
		if t := ts.of(&buckets[i], now); !t.inFallback {
			t.inFallback = true
			_ = ts.fallback.Reset(context.Background(), now, []limiter.Bucket{t.bucket})
			ts.addToFallback(now, t, t.figure(now))
		}
	}
}

func (ts *tallies) addToFallback(now time.Time, t *tally, cost int64) {
	b := t.bucket
	b.Cost = cost
	// The bucket was valid when it was charged.
	_, _ = ts.fallback.Take(context.Background(), limiter.Request{Now: now, Buckets: []limiter.Bucket{b}, Adjust: true})
}

// spend counts the costs of an adjustment, and returns it as the store is to get it.
func (ts *tallies) spend(now time.Time, buckets []limiter.Bucket, watchers []Watcher) []limiter.Bucket {
	numbered := slices.Clone(buckets)
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for i := range buckets {
		b := &buckets[i]
		if !isBilled(b) || b.Cost < 0 { // a refund is not numbered, and so not sent again
			continue
		}
		t := ts.of(b, now)
		if t.confirmed == t.total && t.total > limiter.MaxQuota {
			*t = tally{bucket: t.bucket, seen: t.seen, until: t.until, sender: t.sender + 2}
		}
		t.total = min(t.total+b.Cost, limiter.MaxSpent)
		if watchers != nil {
			t.watch = watchers[i]
		}
		if t.inFallback {
			ts.addToFallback(now, t, b.Cost)
		}
		numbered[i] = t.numbered(*b)
	}
	return numbered
}

// fallBehind notes that the store has not confirmed an adjustment.
func (ts *tallies) fallBehind(now time.Time, buckets []limiter.Bucket) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for i := range buckets {
		if b := &buckets[i]; isBilled(b) && b.Cost > 0 {
			ts.behind[nameOf(b)] = ts.of(b, now)
		}
	}
}

// arrears is an adjustment that the store has missed.
type arrears struct {
	buckets  []limiter.Bucket
	watchers []Watcher
}

func (a *arrears) add(t *tally) {
	a.buckets, a.watchers = append(a.buckets, t.numbered(t.bucket)), append(a.watchers, t.watch)
}

func (ts *tallies) arrearsOf(buckets []limiter.Bucket) (a arrears) {
	if ts == nil || !anyBilled(buckets) {
		return a
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for i := range buckets {
		if t := ts.behind[nameOf(&buckets[i])]; t != nil {
			a.add(t)
		}
	}
	return a
}

// allArrears keeps the buckets apart, so that one which fails holds up no other.
func (ts *tallies) allArrears() []arrears {
	if ts == nil {
		return nil
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	all := make([]arrears, 0, len(ts.behind))
	for _, t := range ts.behind {
		var a arrears
		a.add(t)
		all = append(all, a)
	}
	return all
}

// forget is for buckets that are being reset.
func (ts *tallies) forget(buckets []limiter.Bucket) {
	if ts == nil {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for i := range buckets {
		name := nameOf(&buckets[i])
		delete(ts.payers, name)
		delete(ts.strangers, name)
		delete(ts.behind, name)
	}
}
