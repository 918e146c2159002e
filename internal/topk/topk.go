// Package topk finds the heaviest keys of a stream in bounded memory, with the
// Space-Saving algorithm of Metwally, Agrawal and El Abbadi.
package topk

import (
	"cmp"
	"container/heap"
	"slices"
	"strings"
)

// An Entry is one key that a [Sketch] holds. The key's true weight is from
// Count-Overcount to Count.
type Entry[V any] struct {
	Key              string
	Count, Overcount int64
	// Value covers only the time since the key last entered the Sketch.
	Value V
}

// A Sketch holds every key that has more than 1/capacity of the total weight,
// and is exact until it has seen more keys than its capacity. The user bounds
// the length of keys. It is not safe for concurrent use.
type Sketch[V any] struct {
	capacity int
	byKey    map[string]*node[V]
	lightest minHeap[V]
	missed   int64
}

// New returns a Sketch that holds capacity keys, and at least one.
func New[V any](capacity int) *Sketch[V] {
	return &Sketch[V]{capacity: max(capacity, 1), byKey: map[string]*node[V]{}}
}

// Add adds a weight, which must not be negative, to key in O(log capacity). It
// returns the key's payload, which is zero if the key was not held. The pointer
// is valid until the next Add.
func (s *Sketch[V]) Add(key string, weight int64) *V {
	n, held := s.byKey[key]
	if !held {
		key = strings.Clone(key) // it may be a small part of a large string
		if len(s.lightest) < s.capacity {
			n = &node[V]{Entry: Entry[V]{Key: key}}
			heap.Push(&s.lightest, n)
		} else {
			n = s.lightest[0]
			delete(s.byKey, n.Key)
			s.missed = n.Count
			n.Entry = Entry[V]{Key: key, Count: n.Count, Overcount: n.Count}
		}
		s.byKey[key] = n
	}
	n.Count += weight
	heap.Fix(&s.lightest, n.index)
	return &n.Value
}

// Get returns the entry of key, if it is held.
func (s *Sketch[V]) Get(key string) (Entry[V], bool) {
	if n, held := s.byKey[key]; held {
		return n.Entry, true
	}
	return Entry[V]{}, false
}

// Len returns how many keys are held.
func (s *Sketch[V]) Len() int { return len(s.lightest) }

// MaxOvercount bounds both every Overcount and the weight of any key that is
// not held. Zero means that the counts are exact.
func (s *Sketch[V]) MaxOvercount() int64 { return s.missed }

// Entries returns a copy of every entry, in no order.
func (s *Sketch[V]) Entries() []Entry[V] {
	entries := make([]Entry[V], len(s.lightest))
	for i, n := range s.lightest {
		entries[i] = n.Entry
	}
	return entries
}

// Top returns the n entries with the most certain weight, Count-Overcount,
// heaviest first and then by key.
func (s *Sketch[V]) Top(n int) []Entry[V] {
	entries := s.Entries()
	slices.SortFunc(entries, func(a, b Entry[V]) int {
		return cmp.Or(cmp.Compare(b.Count-b.Overcount, a.Count-a.Overcount), strings.Compare(a.Key, b.Key))
	})
	return entries[:min(n, len(entries))]
}

type node[V any] struct {
	Entry[V]
	index int
}

type minHeap[V any] []*node[V]

func (h minHeap[V]) Len() int           { return len(h) }
func (h minHeap[V]) Less(i, j int) bool { return h[i].Count < h[j].Count }

func (h minHeap[V]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *minHeap[V]) Push(x any) {
	n := x.(*node[V])
	n.index = len(*h)
	*h = append(*h, n)
}

func (h *minHeap[V]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
