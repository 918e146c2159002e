// Package limiter defines the [Store] that holds budgets, and provides one that
// lives in memory.
//
// A budget is a token bucket. It starts full, holds at most its quota, and
// refills evenly, a quota every window. Limits travel with each request, so a
// store needs no configuration and a policy can change while it runs.
//
// # Rules
//
// Every Store follows these rules, and package limitertest checks them.
//
//   - A request is charged to all of its buckets or to none.
//   - A refusal changes nothing, except that it may start a block. In particular
//     it loses no partial refill.
//   - A wait is exact. The same request is admitted after it and not a
//     microsecond sooner, unless others spend from the same buckets.
//   - A cost above the quota waits [Never]. A cost of 0 is admitted unless the
//     bucket is blocked or in debt.
//   - A bucket with a Block starts one when it lacks tokens for a cost that could
//     fit. The block lasts its whole time, even if the bucket refills or is
//     refunded, and requests during it do not extend it. A request that gives
//     the bucket no Block neither sees nor ends it.
//   - An adjustment never refuses, never starts a block and never fills above
//     the quota. It stops at empty, or with Debt at one quota below empty.
//   - A request from before a bucket's last change is decided as if made at that
//     change.
//   - When a bucket's quota or window changes, what was spent stays spent, up to
//     a debt of one new quota, and refills at the new rate from the bucket's last
//     change. A store may forget a bucket once it is full under the old limit.
//
// [Memory] and package redisstore also keep a wait true when the clock is set
// back. If a bucket refuses a request from up to 10 seconds before its last
// change, or up to a period before for a daily or monthly one, the wait includes
// the difference. Past that, the refusal moves the
// bucket and its block to the request's time, and it refills from there. Memory
// follows the monotonic reading of a time that has one, which is never set back.
//
// The arithmetic is in whole tokens and microseconds with the remainder carried,
// so it does not drift and all stores reach the same decisions.
//
// # Optional interfaces
//
// Store will never gain a method. A store may add any of these, as Memory and packages
// filestore and redisstore all do. Without one, the middleware does as follows:
//
//   - [PeriodStore]: a policy with a calendar quota is an error.
//   - [HoldStore]: an estimate is charged and then corrected, and stays spent if the process dies.
//   - [BillingStore]: months begin on the first, debt is one quota at most, a policy with
//     NotifyAt is an error, and Statements fails with [errors.ErrUnsupported].
//   - [Resetter], [BlockList]: resetting or blocking a caller fails in the same way.
//   - [BlockNamer]: blocked callers are listed by hash.
//   - [SecretStore]: the policy needs a secret of its own for passes.
//
// One call holds at most 32 buckets. A request with more takes several, and is refunded if any
// of them refuses or fails. After an error, a panic or a missed deadline, the middleware's
// fallback decides the request. A cost is settled in the store that reserved it, or not at all.
package limiter
