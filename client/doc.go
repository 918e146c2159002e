// Package client is the caller's side of a budget: an [net/http.RoundTripper]
// that says who it is, signs its requests, and slows down before it is told to.
//
// Each origin has a pace of its own. Every good answer adds a little to it,
// a refusal halves it once for all the requests then in flight, and RateLimit
// fields cap it. A refusal is retried
// only if that is safe and the origin has not advised against it. Otherwise
// it is returned whole, like any other response. When there is no response to
// return, an [*Error] says why.
//
// # Pace
//
// A good answer adds 0.05 requests a second. RateLimit fields, current or legacy, cap the
// pace until their reset. If they describe a token bucket, as botbudget's do, the cap is its
// refill rate plus what remains, with up to 16 requests in reserve. Otherwise what remains is
// spread over the reset. Each request is taken to cost what the last did, by the field's c
// parameter, or else 1. A legacy reset may be seconds, a Unix time, a date, or a span such as 1m30s.
//
// A challenge is an answer with "Cf-Mitigated: challenge", "X-Vercel-Mitigated: challenge" or
// X-Amzn-Waf-Action, or a 403 that names no wait and no spent limit. It is never retried.
//
// # Retries
//
// A retry carries Retry-Attempt, from 1. It needs an idempotent method or an Idempotency-Key,
// a body that GetBody can rewind, and an answer without "X-Should-Retry: false", an
// agent_action of REFUSE or a wait above 300 s. A 5xx other than 503 is retried only with
// "X-Should-Retry: true". A redirect from https to http is followed unsigned.
//
// "go test -v -run AnHour ./client" prints how much of a budget it uses in a simulated hour.
//
// # Limits
//
//   - A pause or a cap that one answer asks for: 300 s.
//   - The slowest pace: one request in 300 s.
//   - Five challenges in a row stop all requests to an origin for 10 minutes.
//   - Retries to an origin: 10 at once, then one for every 10 first attempts.
//   - A problem body is read up to 64 KiB, for up to 2 s.
//   - Origins remembered: [Config.MaxOrigins].
package client
