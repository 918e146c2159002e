// Package memo keeps recent results that are costly to work out and quick to look up.
package memo

import (
	"hash/maphash"
	"sync/atomic"
)

// A Table has a fixed number of places. Each key has one, and displaces whatever is
// there. It is safe for concurrent use, and takes no lock.
type Table[K comparable, V any] struct {
	seed maphash.Seed
	size int
	// places is nil until the first Put, since every collection would scan it.
	places atomic.Pointer[[]atomic.Pointer[entry[K, V]]]
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

// New returns an empty Table with the given number of places.
func New[K comparable, V any](places int) *Table[K, V] {
	return &Table[K, V]{seed: maphash.MakeSeed(), size: places}
}

// Get returns the value that is kept under key, if there is one.
func (t *Table[K, V]) Get(key K) (value V, found bool) {
	if t.places.Load() == nil {
		return value, false
	}
	if e := t.place(key).Load(); e != nil && e.key == key {
		return e.value, true
	}
	return value, false
}

// Put keeps value under key. Nobody may change it afterwards.
func (t *Table[K, V]) Put(key K, value V) {
	if t.places.Load() == nil {
		t.places.CompareAndSwap(nil, new(make([]atomic.Pointer[entry[K, V]], t.size)))
	}
	t.place(key).Store(&entry[K, V]{key, value})
}

func (t *Table[K, V]) place(key K) *atomic.Pointer[entry[K, V]] {
	places := *t.places.Load()
	return &places[maphash.Comparable(t.seed, key)%uint64(len(places))]
}
