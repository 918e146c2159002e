package middleware

import "time"

// CachePolicy is how a tier may use the HTTP cache that stands behind the
// middleware. It changes GET and HEAD requests, in shadow mode too.
type CachePolicy struct {
	_ [0]func()

	// IgnoreNoCache drops the request directives that bypass a cache: no-cache,
	// no-store, max-age and min-fresh, and Pragma.
	IgnoreNoCache bool
	// DropQueryParams drops these parameters from the query. A name that ends in
	// "*" is a prefix.
	DropQueryParams []string
	// MaxStale asks the cache for an answer that is stale by up to this long,
	// unless the request has a max-stale of its own.
	MaxStale time.Duration
	// HitCost is the most that a cache hit costs. Nil means as much as a miss.
	HitCost *int64
}

// CacheDefaults is the Cache-Control of a route's 200 answers to GET, for a
// shared cache in front of the middleware. It is never used if the handler sets
// Cache-Control, Expires or a cookie, or if the request carries credentials.
type CacheDefaults struct {
	_ [0]func()

	// SMaxAge is how long shared caches may reuse the answer.
	SMaxAge time.Duration
	// StaleWhileRevalidate is how long after that they may serve it while they
	// fetch a new one.
	StaleWhileRevalidate time.Duration
}
