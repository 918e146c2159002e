// Package marks tells when spending reaches a share of a calendar quota: once for each mark,
// bucket and period, whichever replica sees it.
package marks

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/ledger"
	"github.com/botbudget/botbudget/middleware/internal/limits"
	"github.com/botbudget/botbudget/middleware/internal/memo"
	"github.com/botbudget/botbudget/middleware/internal/outbox"
)

const (
	day     = 24 * time.Hour
	million = 1_000_000
	// remembered bounds the marks that this process knows to be taken care of. One that it
	// has forgotten costs a call to the store.
	remembered = 1 << 16
)

// A Crossing is a mark that was reached.
type Crossing struct {
	// ID is the same on every replica.
	ID    string
	At    time.Time
	Limit *limits.Compiled
	// Caller's request reached it. Payer is the bucket's, if it has one.
	Caller, Payer string
	Mark          float64
	Spent         int64
	PeriodEnd     time.Time
}

// A mark is one of a bucket's, in one period.
type mark struct {
	owner, name string
	perMillion  int64
	periodEnd   int64
}

// Config configures [New].
type Config struct {
	Ledger *ledger.Ledger
	Outbox *outbox.Outbox
	// Send is called again later if it fails.
	Send func(context.Context, Crossing) error
	Log  *slog.Logger
	Now  func() time.Time
}

// A Watch is safe for concurrent use.
type Watch struct {
	cfg Config

	mu    sync.Mutex
	known *memo.Table[mark, bool] // nil until a mark is reached
}

// New returns a Watch that has seen nothing.
func New(cfg Config) *Watch { return &Watch{cfg: cfg} }

// Watcher returns what checks b once its cost is recorded, or nil if nothing needs to.
func (w *Watch) Watcher(l *limits.Compiled, payer *limits.Payer, b *limiter.Bucket) ledger.Watcher {
	if len(l.NotifyAt) == 0 {
		return nil
	}
	caller, bucket := payer.Caller, *b
	return func(state limiter.State) {
		if state.Blocked {
			return // its Reset may not be the period's end, and the next request will tell
		}
		now := w.cfg.Now()
		for _, share := range l.NotifyAt {
			w.check(&bucket, Crossing{
				At: now, Limit: l, Caller: caller, Payer: bucket.Payer,
				Mark: share, Spent: state.Spent, PeriodEnd: now.Add(state.Reset).Round(day).UTC(),
			})
		}
	}
}

func (w *Watch) check(b *limiter.Bucket, c Crossing) {
	m := mark{b.Owner, b.Name, int64(math.Round(c.Mark * million)), c.PeriodEnd.Unix()}
	if c.Spent*million < b.Quota*m.perMillion {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.known == nil {
		w.known = memo.New[mark, bool](remembered)
	}
	if _, known := w.known.Get(m); known {
		return
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d", m.owner, m.name, m.perMillion, m.periodEnd))
	c.ID = "evt_" + hex.EncodeToString(sum[:12])
	// If the outbox is full, the bucket's next request tries again.
	if w.cfg.Outbox.Add(&delivery{cfg: &w.cfg, crossing: c, claim: claimOf(b, c.ID), id: rand.Text()}) {
		w.known.Put(m, true)
	}
}

// claimOf returns a bucket that only one replica can take from, until the period is over.
func claimOf(b *limiter.Bucket, id string) limiter.Bucket {
	claim := limiter.Bucket{Owner: b.Owner, Payer: b.Payer, Name: "*" + id, Quota: 1, Cost: 1, Window: 2 * day}
	if b.Period == limiter.Monthly {
		claim.Window = 32 * day
	}
	return claim
}

// A delivery claims a crossing, and then sends it.
type delivery struct {
	cfg      *Config
	crossing Crossing
	claim    limiter.Bucket
	// id tells this delivery from other replicas' of the same crossing.
	id              string
	claimed, warned bool
}

func (d *delivery) Try(ctx context.Context) error {
	if !d.claimed {
		won, err := d.cfg.Ledger.Win(ctx, d.claim, d.id)
		if !won {
			return err
		}
		d.claimed = true
	}
	return d.cfg.Send(ctx, d.crossing)
}

func (d *delivery) Failed(err error, last bool) {
	c := &d.crossing
	about := []any{"id", c.ID, "caller", c.Caller, "limit", c.Limit.Label, "mark", c.Mark, "error", err}
	switch {
	case last:
		d.cfg.Log.Error("botbudget: an event was not delivered, and is given up", about...)
		if d.claimed {
			// The next process can then send it. If the store fails too, only the log has it.
			_ = d.cfg.Ledger.Concede(context.Background(), d.claim)
		}
	case !d.warned:
		d.warned = true
		d.cfg.Log.Warn("botbudget: an event was not delivered, and will be tried again", about...)
	}
}
