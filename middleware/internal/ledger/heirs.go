package ledger

// Stores hold state under names that were folded, so that several IDs may have had one. Such
// a name goes for good to the first ID that claims it, its heir, which so keeps its state
// and shares it with replicas that still fold. Every other ID has a name of its own.
//
// A claim is two buckets that are emptied together: one for the name, and one for its heir.

import (
	"context"
	"encoding/hex"
	"strings"
	"sync"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

const (
	// An answer is asked for again after this long, which also renews the claim.
	answerLife = time.Hour
	// A guess stands in while the store fails.
	guessLife  = time.Second
	maxAnswers = 1 << 16
)

// A claimant is an ID that may be the heir of a folded name.
type claimant struct{ folded, id string }

// buckets returns the name's bucket and the claimant's. Debt lets a renewal empty them
// for a second window.
func (c claimant) buckets(cost int64) []limiter.Bucket {
	name := limiter.Bucket{
		Owner: "*heir:" + digest(c.folded), Name: "claimed",
		Quota: 1, Window: limiter.MaxWindow, Cost: cost, Debt: true,
	}
	heir := name
	heir.Name = "by:" + digest(c.id)
	return []limiter.Bucket{name, heir}
}

func digest(text string) string {
	id := limiter.BlockIDOf(text)
	return hex.EncodeToString(id[:])
}

// claim returns whether c is the heir, having made it so if there was none. It keeps the
// name claimed for a window more, so that no ID in use ever changes its name.
func (c claimant) claim(take func(buckets []limiter.Bucket, adjust bool) (limiter.Result, bool)) (inherits, answered bool) {
	buckets := c.buckets(1)
	res, answered := take(buckets, false)
	if !answered || res.Allowed {
		return answered, answered
	}
	inherits = res.Buckets[1].Wait > 0
	if !inherits {
		buckets = buckets[:1]
	}
	if res.Buckets[len(buckets)-1].Reset < limiter.MaxWindow {
		take(buckets, true)
	}
	return inherits, true
}

// Inherits reports whether id's state is under the folded name, and claims that if nobody
// has. This process's memory has no such state. While the store fails, the last answer
// stands; without one, id inherits unless another is known to.
func (l *Ledger) Inherits(ctx context.Context, now time.Time, folded, id string) bool {
	if l.remote == nil {
		return false
	}
	c := claimant{folded, id}
	last, known := l.heirs.get(c)
	if known && now.Before(last.until) {
		return last.inherits
	}
	inherits, answered := c.claim(func(buckets []limiter.Bucket, adjust bool) (limiter.Result, bool) {
		reply := l.enter(ctx, Primary, now, buckets, adjust)
		return reply.Result, reply.Book == Primary
	})
	next := heirAnswer{inherits, now.Add(answerLife)}
	if !answered {
		_, hasHeir := l.heirs.get(claimant{folded: folded})
		next = heirAnswer{last.inherits || !known && !hasHeir, now.Add(guessLife)}
	}
	l.heirs.put(c, next)
	return next.inherits
}

// Claim is Inherits for an operator, who gets an error in place of a guess.
func (l *Ledger) Claim(ctx context.Context, now time.Time, folded, id string) (inherits bool, err error) {
	if l.remote == nil {
		return false, nil
	}
	err = operate(ctx, func(ctx context.Context) (err error) {
		inherits, _ = claimant{folded, id}.claim(func(buckets []limiter.Bucket, adjust bool) (res limiter.Result, _ bool) {
			res, err = checkedTake(ctx, l.remote, limiter.Request{Now: now, Buckets: buckets, Adjust: adjust})
			return res, err == nil
		})
		return err
	})
	return inherits, err
}

// WouldInherit is Claim that changes nothing, so that a mistyped ID takes nobody's state.
func (l *Ledger) WouldInherit(ctx context.Context, now time.Time, folded, id string) (bool, error) {
	if l.remote == nil {
		return false, nil
	}
	states, err := l.Read(ctx, now, claimant{folded, id}.buckets(0))
	if err != nil {
		return false, err
	}
	unclaimed, isHeir := states[0].Remaining > 0, states[1].Remaining == 0
	return unclaimed || isHeir, nil
}

type heirAnswer struct {
	inherits bool
	until    time.Time
}

// heirAnswers remembers maxAnswers at most. A claimant without an id says that the name has an heir.
type heirAnswers struct {
	mu      sync.RWMutex
	answers map[claimant]heirAnswer
}

func (h *heirAnswers) get(c claimant) (heirAnswer, bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	answer, known := h.answers[c]
	return answer, known
}

func (h *heirAnswers) put(c claimant, answer heirAnswer) {
	c = claimant{strings.Clone(c.folded), strings.Clone(c.id)} // they may be parts of a request
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.answers == nil {
		h.answers = map[claimant]heirAnswer{}
	}
	for other := range h.answers {
		if len(h.answers)+2 <= maxAnswers {
			break
		}
		delete(h.answers, other)
	}
	h.answers[c] = answer
	h.answers[claimant{folded: c.folded}] = answer
}
