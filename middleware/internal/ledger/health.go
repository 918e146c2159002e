package ledger

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/shard"
)

const (
	// A shard is skipped after maxStrikes with no answer between them, so one that
	// fails a share of its calls keeps the rest. An error is one strike. A timeout
	// holds requests up, so it is timeoutStrikes, but only once for all the calls
	// that waited together.
	maxStrikes     = 16
	timeoutStrikes = 4
	// probeInterval is how often one request tries a shard that is skipped.
	probeInterval = time.Second
	// logInterval separates reports of a store that fails on and off.
	logInterval = 10 * time.Second
)

// health decides which shards of a remote store are worth asking.
type health struct {
	log      *slog.Logger
	fallback string
	shards   shard.Map

	// answered has the shards that ever did, and failing those that have not since
	// their last failure. They change under mu, which a healthy call never takes.
	answered, failing atomic.Uint64

	mu       sync.Mutex
	records  [shard.Max]record
	reported bool // a failure is in the log, and its end is not
	lastLog  time.Time
}

// A record is one shard's run of failures.
type record struct {
	strikes  int
	struckAt time.Time // on the real clock
	lastTry  time.Time // on the requests' clock
}

func (r *record) skipped() bool { return r.strikes >= maxStrikes }

// An attempt is one call to the store.
type attempt struct {
	shards     shard.Set
	now, began time.Time // on the requests' clock, and on the real one
	probe      bool
	changes    uint64 // see refusals.mark
}

// admit reports whether to make the call, which may be the probe of its shards.
func (h *health) admit(a *attempt) bool {
	doubtful := a.shards & shard.Set(h.failing.Load())
	if doubtful == 0 {
		return true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for n := range doubtful.All() {
		if r := &h.records[n]; r.skipped() {
			if a.now.Sub(r.lastTry).Abs() < probeInterval {
				return false
			}
			a.probe = true
		}
	}
	for n := range doubtful.All() {
		h.records[n].lastTry = a.now
	}
	return true
}

func (h *health) succeeded(a attempt) {
	if a.shards&shard.Set(h.failing.Load()|^h.answered.Load()) == 0 {
		return
	}
	h.mu.Lock()
	h.answered.Or(uint64(a.shards))
	for n := range a.shards.All() {
		// Only a probe ends an outage: any other answer may predate it.
		if r := &h.records[n]; a.probe || !r.skipped() {
			*r = record{}
			h.failing.And(^uint64(shard.Numbered(n)))
		}
	}
	over := h.reported && !h.degraded()
	h.reported = h.reported && !over
	h.mu.Unlock()
	if over {
		h.log.Info("botbudget: the store answers again")
	}
}

// storeIsBack ends an outage without a request. Of several shards, it is not known which
// one answered.
func (h *health) storeIsBack() {
	if h.shards.Known() == shard.Only {
		h.succeeded(attempt{shards: shard.Only, probe: true})
	}
}

func (h *health) failed(a attempt, err error) {
	blamed := shard.Blamed(err, a.shards)
	outage := false
	h.mu.Lock()
	now := time.Now()
	h.failing.Or(uint64(blamed))
	for n := range blamed.All() {
		r := &h.records[n]
		switch {
		case r.skipped():
			continue
		case shard.Set(h.answered.Load())&shard.Numbered(n) == 0:
			r.strikes = maxStrikes
		case !errors.Is(err, context.DeadlineExceeded):
			r.strikes++
		case !a.began.Before(r.struckAt):
			r.strikes += timeoutStrikes
			r.struckAt = now
		}
		r.lastTry = a.now
		outage = outage || r.skipped()
	}
	report := !h.reported && (outage || now.Sub(h.lastLog) >= logInterval)
	if report {
		h.reported = true
		h.lastLog = now
	}
	h.mu.Unlock()
	if report {
		h.log.Error("botbudget: the store failed, and the fallback decides what it does not answer", "fallback", h.fallback, "error", err)
	}
}

func (h *health) degraded() bool {
	known := h.shards.Known()
	return known == 0 || known&shard.Set(h.failing.Load()) != 0
}
