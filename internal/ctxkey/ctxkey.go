// Package ctxkey holds the context keys that several packages share.
package ctxkey

// Identity is the key of the request's *identity.Identity.
type Identity struct{}
