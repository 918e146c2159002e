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
// run of them is given 50 such pauses. Any run may move to another session 20 times.
//
// Each first attempt that is served earns its caller a fraction of a retry, which
// lasts for up to ten minutes. A retry spends that credit or, failing that, needs
// a token from a floor of [FloorQuota] per [FloorWindow]. Credit is local, since
// ratios add up across replicas. The floor is not, so the [Tracker] only says
// when it is needed and leaves it to a shared store.
//
// Package middleware does all of this for its callers.
package retrybudget
