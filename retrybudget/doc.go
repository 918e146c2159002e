// Package retrybudget decides which requests are retries, and how many of them
// a caller may make.
//
// A request is a retry if a client's header says so, if the caller's same
// request failed in the last ten minutes, or if the caller's last 50 answers
// from one [Endpoint] all failed with a status below 500.
//
// A 5xx, 408, 423 or 429 is the service's own failure. A retry of one does not
// count if it comes 5 s or more after the answer ended. Each first attempt that fails so,
// or gets no answer, pays for five retries that come sooner.
//
// A failure under a status of success may be the service's or the caller's, so a
// run of them is given 50 such pauses. Any run may move to another session, by
// Mcp-Session-Id, 20 times.
//
// Each first attempt that is served earns its caller a fraction of a retry, which
// lasts for up to ten minutes. A retry spends that credit or, failing that, needs
// a token from a floor of [FloorQuota] per [FloorWindow]. Credit is local, since
// ratios add up across replicas. The floor is not, so the [Tracker] only says
// when it is needed and leaves it to a shared store.
//
// Package middleware does all of this for its callers.
//
// # What is a retry
//
// The headers are X-Stainless-Retry-Count, Amz-Sdk-Request, X-Envoy-Attempt-Count,
// X-Goog-Api-Client, Grpc-Previous-Rpc-Attempts and Retry-Attempt. Such a retry is not counted
// if the caller waited out a spent quota's Retry-After. A repeat or a loop counts even then,
// or a loop that is always at its quota would never be stopped. A repeat that succeeds gets
// its retry back.
//
// The same request has the same method, host and target and, with a body, Idempotency-Key. An
// endpoint is a path with its ids collapsed, so all GraphQL operations share one. In MCP it is
// the operation, and a repeat has the same arguments. For an RPC it is the whole path. An RPC's
// messages are hashed only as the handler reads them, so it is no repeat. Instead, a run of the
// service's own failures is a loop if each repeats a message that has failed five times.
//
// # What is a failure
//
// Besides the statuses that the manual lists, these errors are no failures, since they ask for
// another request: OAuth's authorization_pending and slow_down, and GraphQL's
// PersistedQueryNotFound and PersistedQueryNotSupported. Nor is a JSON error of null, false, 0
// or nothing, a partial GraphQL result, or a refusal by the middleware itself. An event fails
// if it is named error, has such an error, or has a type of error or response.failed.
//
// The five retries that the service's failure pays for last 30 to 60 s, and one request gets ten
// at most. Retries with no header get them only when several requests have failed.
package retrybudget
