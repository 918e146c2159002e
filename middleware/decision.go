package middleware

import (
	"time"

	"github.com/botbudget/botbudget/identity"
	"github.com/botbudget/botbudget/internal/cachestatus"
	"github.com/botbudget/botbudget/middleware/internal/refusal"
	"github.com/botbudget/botbudget/retrybudget"
)

// A Decision is the whole record of one request. Logs, metrics and reports all
// derive from it, so that they count alike.
type Decision struct {
	_ struct{}

	// Time is when the request was decided.
	Time time.Time
	// Identity is who the request was metered as.
	Identity identity.Identity
	// Route names the request's route class; "default" if none matched.
	Route string
	// Operation is an MCP request's method, with the name of a tool or a prompt, such
	// as "tools/call:search". It is the caller's text, of at most 513 bytes.
	Operation string
	// Guards names the guards that applied, in order, with commas between them.
	// Guard is the one that exempted, denied or limited the request, if any.
	Guards, Guard string
	Outcome       Outcome
	// KnownGood is what Config.KnownGood said.
	KnownGood bool
	// Network is the hosting network of a metered anonymous caller, if any.
	Network string

	// Reason says why the request was, or would have been, refused.
	Reason Reason
	// Limit names the limit that refused, the one with the longest wait, and Per
	// says who shares it. Both are empty if the Reason is not a limit.
	Limit string
	Per   Per
	// Wait is how long until the request would be admitted. It is zero if it
	// was admitted, or never can be.
	Wait time.Duration

	// Priority is the caller's class, if the request was under Config.Capacity.
	// Queued is how long it waited for a slot, before Time.
	Priority Priority
	Queued   time.Duration

	// Retry is why the request counted as a retry, or empty.
	Retry retrybudget.Cause

	// Estimate is the cost that was asked of the budget up front.
	Estimate int64
	// Cost is what the request was charged in the end: zero unless the Outcome is
	// OutcomeAllowed, or limits that are enforced served what shadow mode would not.
	Cost int64
	// Tokens is what a language model's answer came to, or what the handler reported.
	Tokens int64
	// Status is the status that the caller got, or the one that its gRPC status
	// stands for. It is 500 if the handler
	// panicked before it sent one, and 499 if the caller left before a failure.
	Status int
	// Failed reports that the handler's answer was a failure: by its status, by
	// its body, or by MarkFailed. A refusal is not one, even by another
	// Middleware further in.
	Failed bool
	// ErrorBody reports a failure dressed as a success: a 2xx whose JSON has an
	// "error". Agents retry these for ever, so the route is worth fixing.
	ErrorBody bool
	// Endpoint is the method and the path with its ids collapsed, or else the
	// Operation, for a request that failed or was a retry. It is the caller's text.
	Endpoint string
	// Cache is what a cache behind the middleware said, or empty.
	Cache CacheResult

	// Degraded reports that the Store did not answer, so that the fallback
	// decided.
	Degraded bool
	// StoreLatency is the time spent waiting for Config.Store, over all of the
	// request's calls. It is zero for a store in this process's memory.
	StoreLatency time.Duration

	// arguments is a hash of the Operation's, by which the log tells repeats.
	arguments uint64
	// call is the log's word for the request's protocol.
	call string
	// lookupFailed lets replay blame the service, under whichever policy.
	lookupFailed bool
}

// An Outcome is what became of a request.
type Outcome string

const (
	// OutcomeAllowed means that the request was charged and served.
	OutcomeAllowed Outcome = "allowed"
	// OutcomeUnmetered means that the caller's tier has no limits on the route.
	OutcomeUnmetered Outcome = "unmetered"
	// OutcomeExempt means that nobody has limits on the route, or that a guard
	// lifts them.
	OutcomeExempt Outcome = "exempt"
	// OutcomeRefused means that the request did not reach the handler.
	OutcomeRefused Outcome = "refused"
	// OutcomeWouldRefuse means that only shadow mode let the request be served.
	// It was not charged.
	OutcomeWouldRefuse Outcome = "would-refuse"
)

// A Reason is the cause of a refusal. Callers see it as the error's code.
type Reason = refusal.Reason

const (
	// ReasonQuota means that a limit has too little left.
	ReasonQuota = refusal.Quota
	// ReasonBlocked means that the caller crossed a limit that has a Block or, if
	// there is no Limit, that [Middleware.Block] was called.
	ReasonBlocked = refusal.Blocked
	// ReasonHeld means that a limit has enough left, but requests in flight hold it.
	ReasonHeld = refusal.Held
	// ReasonCostTooHigh means that the estimate is above a limit's whole quota.
	ReasonCostTooHigh = refusal.CostTooHigh
	// ReasonRetry means that the request is a retry, and the caller has made too
	// many. Its Limit is "retry".
	ReasonRetry = refusal.Retry
	// ReasonDenied means that the route is closed to the caller's kind.
	ReasonDenied = refusal.KindDenied
	// ReasonGuardDenied means that a guard denies the request.
	ReasonGuardDenied = refusal.GuardDenied
	// ReasonSignIn means that a guard requires an account, or that the request was refused and
	// has a bearer token which is not valid. Its status is 401.
	ReasonSignIn = refusal.SignIn
	// ReasonPassRequired means that a guard requires a pass, and the caller has no proof at all.
	ReasonPassRequired = refusal.PassRequired
	// ReasonTooLarge means that the body must be read, and is too large for that.
	ReasonTooLarge = refusal.TooLarge
	// ReasonAmbiguous means that the request does not say clearly what it must be
	// charged to.
	ReasonAmbiguous = refusal.Ambiguous
	// ReasonOverCapacity means that the request was shed, for want of a slot or of
	// memory for its body.
	ReasonOverCapacity = refusal.OverCapacity
	// ReasonTooManyInFlight means that the caller is at its tier's InFlight, or that its
	// other bodies take up its share of memory.
	ReasonTooManyInFlight = refusal.TooManyInFlight
	// ReasonLookupFailed means that Config.Account or one of Config.Resolvers failed, and
	// that the request was then refused for something that an account might be spared.
	ReasonLookupFailed = refusal.LookupFailed
)

// A CacheResult says whether a cache spared the origin. It is read from the
// response's Cache-Status, or from the fields that common caches send in its place.
type CacheResult = cachestatus.Result

// The results that a cache can report.
const (
	CacheHit  = cachestatus.Hit
	CacheMiss = cachestatus.Miss
)
