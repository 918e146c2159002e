package limits

import (
	"cmp"

	"github.com/botbudget/botbudget/limiter"
	"github.com/botbudget/botbudget/middleware/internal/keyed"
	"github.com/botbudget/botbudget/problem"
	"github.com/botbudget/botbudget/retrybudget"
)

// Compiled is a Limit in its place in a [Plan]. It never changes.
type Compiled struct {
	Limit
	// Label is its name in RateLimit fields, where no two may be alike.
	Label string
	// Route or Guard names what it belongs to, unless it is the tier's.
	Route, Guard string
	// Key is By and ByFunc, compiled. It is nil if they are not set.
	Key *keyed.Key
	// Siblings is the plan's limits that are shared and keyed alike, this one among them.
	Siblings []*Compiled
	// Own says that a bucket stands for one caller, under however many passes. Such a
	// bucket takes debt, and is kept while the store fails.
	Own bool
	// SigningHelps reports that a signed request would have more to spend.
	SigningHelps bool

	// bucket is its name in the store. A route's own limits have their own.
	bucket string
	// everyone owns the bucket, if the limit is PerAll.
	everyone string
	// byAddress marks the twin of a domain limit that the client address pays.
	byAddress bool
	// visitorsOnly says that anonymous callers are not under it.
	visitorsOnly bool
}

// RetryFloor holds the retries that a caller may make without credit.
var RetryFloor = &Compiled{
	Limit: Limit{
		Name: "retry", Quota: retrybudget.FloorQuota, Window: retrybudget.FloorWindow,
		Per: PerCaller, Unit: UnitRequests,
	},
	Label: "retry", Own: true, bucket: "*retry",
}

// Bucket returns an owner's bucket of the limit, with an amount to take from it.
func (c *Compiled) Bucket(owner string, amount int64) limiter.Bucket {
	return limiter.Bucket{
		Owner: owner, Name: c.bucket, Cost: amount, Debt: c.Own,
		Quota: c.Quota, Window: c.Window, Period: c.Resets, Block: c.Block,
	}
}

// Policy returns the limit as a member of RateLimit-Policy. Months differ in length,
// so they have no window.
func (c *Compiled) Policy() problem.Policy {
	p := problem.Policy{Name: c.Label, Quota: c.Quota, Window: c.Window}
	if c.Resets == limiter.Daily {
		p.Window = day
	}
	return p
}

// StaysWithAddress reports whether a visitor pays into the bucket of its address.
func (c *Compiled) StaysWithAddress() bool { return c.punishes() && !c.visitorsOnly }

func (c *Compiled) countedBy() string {
	if c.Key == nil {
		return ""
	}
	return c.Key.String()
}

// fullName is what an account's own quota calls the limit.
func (c *Compiled) fullName() string {
	if owner := cmp.Or(c.Route, c.Guard); owner != "" {
		return owner + "/" + c.Name
	}
	return c.Name
}
