package limits

import (
	"net/http"
	"slices"

	"github.com/botbudget/botbudget/limiter"
)

// An Item is a limit as one request is under it.
type Item struct {
	*Limit
	// Owner is whose bucket the request pays into.
	Owner string
	// Fixed is what the request costs here, if that is not its own cost.
	Fixed int64
	// Shadow says that a refusal by this limit is not carried out.
	Shadow bool
}

// Amount returns what a request of the given cost takes from the bucket.
func (it *Item) Amount(cost int64) int64 {
	if it.Fixed > 0 {
		cost = it.Fixed
	}
	return it.Charge(cost)
}

// Owed returns what a request has cost the bucket, once it is answered.
func (it *Item) Owed(cost int64, status int, failed bool) int64 {
	if it.Unit == UnitFailures && !failed && status < http.StatusBadRequest && !slices.Contains(it.Statuses, status) {
		return 0
	}
	return it.Amount(cost)
}

// Bucket returns the item's bucket, with an amount to take.
func (it *Item) Bucket(amount int64) (b limiter.Bucket) {
	it.Fill(&b, amount)
	return b
}

// Fill is Bucket in place.
func (it *Item) Fill(b *limiter.Bucket, amount int64) {
	b.Owner, b.Name, b.Cost, b.Debt = it.Owner, it.bucket, amount, it.Per.IsOneParty()
	b.Quota, b.Window, b.Block, b.Period = it.Quota, it.Window, it.Block, limiter.Period(it.Resets)
}

// SameBucket reports whether two items pay into one bucket.
func (it *Item) SameBucket(other *Item) bool {
	return it.bucket == other.bucket && it.Owner == other.Owner
}
