package limits

import (
	"cmp"
	"strings"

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
	// ByOrg says that Key is the organisation alone.
	ByOrg bool
	// Siblings is the plan's limits that are shared and keyed alike, this one among them.
	Siblings []*Compiled
	// Own says that a bucket stands for one caller, under however many passes. Such a
	// bucket takes debt, and is kept while the store fails.
	Own bool
	// SigningHelps reports that a signed request would have more to spend.
	SigningHelps bool

	// bucket is its name in the store. A route's own limits have their own.
	bucket string
	// ofAccount is its name for a caller that the application vouches for.
	ofAccount string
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
	Label: "retry", Own: true, bucket: "*retry", ofAccount: "*retry",
}

// BucketName returns the limit's name in the store.
func (c *Compiled) BucketName() string { return c.ofAccount }

// ParseBucketName undoes BucketName.
func ParseBucketName(bucket string) (route, guard, name string) {
	bucket, _, _ = strings.Cut(bucket, "@")
	owner, name, hasOwner := strings.Cut(bucket, "/")
	if !hasOwner {
		return "", "", bucket
	}
	if guard, isGuard := strings.CutPrefix(owner, guardPrefix); isGuard {
		return "", guard, name
	}
	return owner, "", name
}

const guardPrefix = "guard:"

// nameForAccounts keeps a bill whole when an account changes tier. Tiers share the buckets of
// a name, but tokens are not calls, and a shorter limit would wear a month's figure away.
// monthly holds the names of the policy's monthly buckets.
func (c *Compiled) nameForAccounts(monthly map[string]bool) string {
	name := c.bucket
	if c.Unit == UnitTokens {
		name += "@tokens"
	}
	if monthly[c.bucket] && c.Resets != limiter.Monthly {
		name += "@short" + string(c.Resets)
	}
	return name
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
