// Package embedded marks the stores of this module that decide in this process's memory. The
// middleware uses that memory directly, with no deadline and no fallback.
package embedded

import "github.com/botbudget/botbudget/limiter"

// A Mark is embedded in such a store.
type Mark struct {
	store limiter.Store
	parts Parts
}

// Parts is what the middleware needs of it.
type Parts struct {
	Memory *limiter.Memory
	// Unsaved returns why changes are not being saved, or nil.
	Unsaved func() error
}

// For returns the mark of store, which must be a pointer.
func For(store limiter.Store, parts Parts) Mark { return Mark{store, parts} }

func (m Mark) embeddedMark() Mark { return m }

// PartsOf reports false for a type that embeds a marked store, because it may have a Take
// of its own.
func PartsOf(store limiter.Store) (Parts, bool) {
	marked, ok := store.(interface{ embeddedMark() Mark })
	if !ok || marked.embeddedMark().store != store {
		return Parts{}, false
	}
	return marked.embeddedMark().parts, true
}
