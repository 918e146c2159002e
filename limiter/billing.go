package limiter

import (
	"context"
	"time"
)

// MaxSpent is the most that a bucket records.
const MaxSpent = 2 * MaxQuota

// BillingStore is a [Store] whose daily and monthly buckets are exact enough to bill by.
// Its Take honours Bucket.Payer and Bucket.Billing. Any other store must be sent only the
// zero Billing, and may ignore Payer.
type BillingStore interface {
	PeriodStore
	HoldStore
	// Statements lists, in any order, each bucket with a Billing and a Payer that has spent
	// something in the current period or the one before. A store never drops such a
	// bucket to make room. A shared store uses its own clock in place of now.
	Statements(ctx context.Context, now time.Time) ([]Statement, error)
}

// Billing makes a Daily or Monthly bucket exact: an adjustment records all of its cost, up
// to MaxSpent, whatever the quota and Debt are, and State.Spent reports the sum.
type Billing struct {
	// Day, from 1 to 31, is the day on which a month begins; a shorter month uses its last.
	// A bucket that has spent anything takes up another Day when its period ends. Zero
	// turns billing off, so a Daily bucket gives 1.
	Day int
	// Sender, if not zero, makes an adjustment safe to send again. The sender numbers the
	// tokens that it adds to the bucket, and this adjustment is for those after From, up
	// to From + Cost. Only those past the highest that the store has had are added. The
	// store remembers that number for at least an hour.
	Sender uint64
	From   int64
}

// senderMemory is how long a store remembers a Billing.Sender.
const senderMemory = time.Hour

// A Statement is what one bucket has spent.
type Statement struct {
	_ struct{}

	// Payer, Name and Quota are the bucket's, as of a recent request.
	Payer, Name string
	Quota       int64
	// Previous is zero if nothing was spent in the period before Current.
	Current, Previous Spend
}

// A Spend is the tokens that were spent in one period. Its times are in UTC.
type Spend struct {
	From, Until time.Time
	Spent       int64
}

// Statements implements [BillingStore].
func (m *Memory) Statements(_ context.Context, now time.Time) ([]Statement, error) {
	var all []Statement
	for i := range m.tables {
		all = m.tables[i].appendStatements(all, now.UnixMicro())
	}
	return all, nil
}

func (t *table) appendStatements(all []Statement, wall int64) []Statement {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range t.books {
		for ; b != nil; b = b.next {
			current, previous := b.asOf(wall)
			if current.Spent > 0 || previous.Spent > 0 {
				all = append(all, Statement{
					Payer: b.payer, Name: b.name, Quota: b.quota,
					Current: Spend(current.InTime()), Previous: Spend(previous.InTime()),
				})
			}
		}
	}
	return all
}
