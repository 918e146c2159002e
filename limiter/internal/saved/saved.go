// Package saved is what the memory store hands to the file store, and takes back.
package saved

import "github.com/botbudget/botbudget/limiter/internal/calendar"

// A Class says why a record is worth keeping, and so how many of its kind are.
type Class uint8

// The classes. Their numbers are in the state file.
const (
	// Vouched is for what callers cannot multiply: an account's or the policy's own.
	Vouched Class = 1
	// Penalty is a stranger's block or debt.
	Penalty Class = 2
	// Stranger is a stranger's calendar quota.
	Stranger Class = 3
	// Operators is a block of the block list. Its record has only an Owner and times.
	Operators Class = 4
)

// A Record is one bucket, or the block on one. Times are microseconds since 1970.
type Record struct {
	Owner, Name string
	IsBlock     bool
	Class       Class
	// At, Spent and Carry are the level, and Ends is when it may be forgotten. A record
	// that ends at At is to be deleted.
	At, Spent, Carry, Ends int64

	// Payer is set for a bucket that has a statement, and then so are the rest.
	Payer    string
	Quota    int64
	Monthly  bool
	Previous calendar.Span
}
