package retrybudget

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// The floor: the retries that a caller may make without any credit.
const (
	FloorQuota  = 10
	FloorWindow = 10 * time.Minute
)

// RunLength is how many failures in a row make an endpoint's next request a retry.
const RunLength = 50

const (
	// memory is how long a failure or a refusal is remembered.
	memory = 10 * time.Minute

	// calm is the pause after which a repeat of the service's own failure stops counting.
	calm = 5 * time.Second
	// backoffMemory is how long such a failure explains a marked retry whose
	// request cannot be recognised, and the longest that it pays for backoff.
	backoffMemory = time.Minute

	shardCount        = 16
	defaultMaxCallers = 8192
	failuresPerCaller = 8
)

// A Cause is why a request counts as a retry. It is empty for a first attempt.
type Cause string

const (
	// CauseDeclared means that the client marked the request as a retry.
	CauseDeclared Cause = "declared"
	// CauseRepeat means that the same request failed a short while ago.
	CauseRepeat Cause = "repeat"
	// CauseLoop means that the endpoint keeps failing for this caller.
	CauseLoop Cause = "loop"
)

// Config configures a [Tracker].
type Config struct {
	_ [0]func()

	// MaxCallers is how many callers' credit is held, with room for eight times
	// as many recent failures. At the cap, callers with the least credit and the
	// oldest, shortest runs of failures are forgotten first. Zero means 8,192.
	MaxCallers int
}

// A Tracker remembers recent failures and credit, as seeded hashes in tables of
// a fixed size. It starts no goroutine and is safe for concurrent use.
type Tracker struct {
	seed   maphash.Seed
	shards [shardCount]shard
}

type shard struct {
	mu      sync.Mutex
	callers table[callerState]
	runs    table[run]
	// quietAt is the moment when the last failure that the shard knows of is
	// forgotten. It is written under mu.
	quietAt atomic.Int64
}

func (s *shard) isQuiet(now moment) bool { return now >= moment(s.quietAt.Load()) }

// New returns an empty Tracker.
func New(cfg Config) *Tracker {
	t := &Tracker{seed: maphash.MakeSeed()}
	perShard := max(cmp.Or(cfg.MaxCallers, defaultMaxCallers)/shardCount, ways)
	for i := range t.shards {
		t.shards[i].callers = table[callerState]{size: perShard, weigh: weighCallers}
		t.shards[i].runs = table[run]{size: perShard * failuresPerCaller, weigh: weighRuns}
	}
	return t
}

// Served records how the service answered an attempt that was admitted, at the time when
// the answer ended. A first attempt earns ratio, from 0 to 1, of a retry.
func (t *Tracker) Served(a *Attempt, r *Request, answer Answer, ratio float64, now time.Time) {
	at := momentOf(now)
	s := t.shard(a)
	s.mu.Lock()
	defer s.mu.Unlock()

	s.reward(a, answer, ratio, at)
	if answer.Failed {
		s.quietAt.Store(max(s.quietAt.Load(), int64(at.add(memory))))
	}
	if !s.isQuiet(at) {
		t.recordRuns(a, *r, answer, at)
	}
}

// Unanswered records that an attempt that was admitted got no answer from the service, as
// when its client timed out. That is no failure, but clients retry it like one.
func (t *Tracker) Unanswered(a *Attempt, now time.Time) {
	s := t.shard(a)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowBackoff(a, momentOf(now))
}

// reward gives the caller what an answer earns it.
func (s *shard) reward(a *Attempt, answer Answer, ratio float64, now moment) {
	if answer.fault() == servicesFault {
		s.allowBackoff(a, now)
	}
	// The caller put right what was wrong, such as a missing token or payment.
	corrected := a.Cause == CauseRepeat && a.Early == 0 && a.payment != excused && !answer.Failed
	switch {
	case a.Cause == "" && ratio > 0:
		s.callers.findOrAdd(a.caller, now).credit.earn(int32(min(ratio, 1)*wholeRetry+0.5), creditPeriod(now))
	case corrected:
		s.callers.findOrAdd(a.caller, now).credit.earn(wholeRetry, creditPeriod(now))
	}
}

// allowBackoff pays for the retries of a first attempt. A retry earns none, or it would
// pay for the next.
func (s *shard) allowBackoff(a *Attempt, now moment) {
	if a.Cause == "" && a.payment == unpaid {
		s.callers.findOrAdd(a.caller, now).backoff.earn(backoffPerFailure, backoffPeriod(now))
	}
}

// recordRuns adds the answer to the runs of its request and of its endpoint.
func (t *Tracker) recordRuns(a *Attempt, r Request, answer Answer, now moment) {
	s := t.shard(a)
	var failure run
	if answer.Failed {
		failure = run{beganAt: a.beganAt, endedAt: now, length: 1, fault: answer.fault(), session: r.sessionKey(t.seed)}
	}
	learnedLate := answer.Arguments != 0 && r.Arguments == 0 && !r.Repeatable && r.Operation != ""
	if learnedLate {
		r.Arguments = answer.Arguments
	}
	unseenRepeat := false
	if key, ok := r.repeatKey(t.seed, a.caller); ok {
		s.record(key, failure, now)
		same := s.run(key, now)
		unseenRepeat = learnedLate && same != nil && same.length > retriesPerFailure
	}
	// The service's own outage must not make new requests look like a loop.
	if answer.Status >= http.StatusInternalServerError && !unseenRepeat {
		failure.length = 0
	}
	s.record(r.endpointKey(t.seed, a.caller), failure, now)
}

func (t *Tracker) shard(a *Attempt) *shard { return &t.shards[a.caller%shardCount] }

// run returns the run under key, unless it is forgotten. No run has the key zero.
func (s *shard) run(key uint64, now moment) *run {
	if key == 0 {
		return nil
	}
	if r := s.runs.find(key); r != nil && now < r.endedAt.add(memory) {
		return r
	}
	return nil
}

// record adds a failure to the run under key. The zero run is a success, which
// ends the run and leaves the time of its last failure.
func (s *shard) record(key uint64, failure run, now moment) {
	r := s.run(key, now)
	switch {
	case failure.fault == noFault:
		if r != nil {
			r.length = 0
		}
	case r == nil:
		*s.runs.findOrAdd(key, now) = failure
	default:
		*r = r.followedBy(failure)
	}
}
