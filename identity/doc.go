// Package identity learns who is calling and puts the caller in a [Tier].
//
// A [Chain] asks each [Resolver] in turn and takes the first match. It always
// ends in a tier: a caller that proves nothing is metered by its address.
// Identity never refuses a request, and it is not authorisation.
//
// Package middleware builds the chain from its Config. Most programs need only
// [FromContext], to read the result in a handler, and [Resolver], to recognise
// callers of their own.
package identity
