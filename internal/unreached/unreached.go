// Package unreached lets the proxy tell the middleware that the service never saw a request,
// so that nobody is billed for it.
package unreached

import (
	"context"
	"sync/atomic"
)

// Key is what a request's context has its *atomic.Bool under.
type Key struct{}

// Mark says so of the request with this context.
func Mark(ctx context.Context) {
	if flag, ok := ctx.Value(Key{}).(*atomic.Bool); ok {
		flag.Store(true)
	}
}
