package ledger

import (
	"context"
	"time"

	"github.com/botbudget/botbudget/limiter"
)

// A ticket can be used once, on any replica. A store has only buckets, so an owner's tickets
// are the tokens that its bucket lacks, and one more. Giving a token back then shows in one
// step whether there was a ticket, since only that leaves the bucket short.

// mostTickets bounds one owner's, and each lapses within an hour of the one before.
const mostTickets = 64

// Issue gives owner a ticket.
func (l *Ledger) Issue(ctx context.Context, owner string) {
	if l.moveTickets(ctx, owner, 1) == 1 {
		l.moveTickets(ctx, owner, 1)
	}
}

// Redeem uses one of owner's tickets, and reports whether there was one.
func (l *Ledger) Redeem(ctx context.Context, owner string) bool {
	lacking := l.moveTickets(ctx, owner, -1)
	if wasLast := lacking == 1; wasLast {
		l.moveTickets(ctx, owner, -1)
	}
	return lacking > 0
}

// moveTickets returns what the bucket then lacks, or zero if nobody can say.
func (l *Ledger) moveTickets(ctx context.Context, owner string, by int64) int64 {
	buckets := []limiter.Bucket{{Owner: owner, Name: "*tickets", Quota: mostTickets, Window: mostTickets * time.Hour, Cost: by}}
	reply := l.enter(ctx, Primary, l.now(), buckets, true)
	if reply.Book != Primary {
		reply = l.enter(ctx, Fallback, l.now(), buckets, true)
	}
	if len(reply.Buckets) == 0 {
		return 0
	}
	return mostTickets - reply.Buckets[0].Remaining
}
