// Package punctual marks the stores of this module whose Take returns as soon as
// its context ends. The middleware needs no goroutine to hold those to a deadline.
package punctual

// A Mark is embedded in a punctual store.
type Mark struct{ store any }

// For returns the mark of store, which must be a pointer.
func For(store any) Mark { return Mark{store} }

func (m Mark) marked() any { return m.store }

// Is reports whether store is marked. A type that embeds a marked store is not,
// because it may have a Take of its own.
func Is(store any) bool {
	m, ok := store.(interface{ marked() any })
	return ok && m.marked() == store
}
