package middleware

import "github.com/botbudget/botbudget/middleware/internal/cachepolicy"

// CachePolicy is how a tier may use the HTTP cache that stands behind the
// middleware. It changes GET and HEAD requests, in shadow mode too.
//
//	IgnoreNoCache   bool          // drop the directives that bypass a cache
//	DropQueryParams []string      // names, or prefixes that end in "*"
//	MaxStale        time.Duration // ask for an answer that is this stale at most
//	HitCost         *int64        // the most that a cache hit costs
type CachePolicy = cachepolicy.Requests

// CacheDefaults is the Cache-Control of a route's 200 answers to GET, for a
// shared cache in front of the middleware. It is never used if the handler sets
// Cache-Control, Expires or a cookie, or if the request carries credentials: Authorization,
// Cookie, X-Api-Key, Api-Key, or any that a resolver recognised. Nor is it for a 200 whose first
// write is an error body; for other errors, call [MarkFailed] before writing.
//
//	SMaxAge              time.Duration // how long shared caches may reuse the answer
//	StaleWhileRevalidate time.Duration // and serve it after that, while they fetch anew
type CacheDefaults = cachepolicy.Answers
