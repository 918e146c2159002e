// Package generations follows more keys than fit in memory, by summing up and
// forgetting those that have been idle for longest.
package generations

// A Table holds two generations of records. What it forgets depends only on the
// order of the keys, so a replay gives the same report each time.
type Table[K comparable, V any] struct {
	size          int
	sumUp         func(map[K]*V)
	recent, older map[K]*V
	forgot        bool
}

// New returns a Table that keeps an idle key until size others have appeared, and
// so holds up to twice size. sumUp is given each generation before it is forgotten.
func New[K comparable, V any](size int, sumUp func(map[K]*V)) *Table[K, V] {
	return &Table[K, V]{size: size, sumUp: sumUp, recent: map[K]*V{}}
}

// Use returns key's record, which is zero if the key is new, and marks it as recent.
func (t *Table[K, V]) Use(key K) *V {
	if record := t.recent[key]; record != nil {
		return record
	}
	record := t.older[key]
	if record == nil {
		record = new(V)
	}
	delete(t.older, key)
	if len(t.recent) >= t.size {
		t.forgot = t.forgot || len(t.older) > 0
		t.sumUp(t.older)
		t.older = t.recent
		t.recent = map[K]*V{}
	}
	t.recent[key] = record
	return record
}

// Peek returns key's record, or nil, and changes nothing.
func (t *Table[K, V]) Peek(key K) *V {
	if record := t.recent[key]; record != nil {
		return record
	}
	return t.older[key]
}

// Finish sums up the records that are left. Peek still finds them.
func (t *Table[K, V]) Finish() {
	t.sumUp(t.older)
	t.sumUp(t.recent)
}

// Forgot reports whether any record has been forgotten.
func (t *Table[K, V]) Forgot() bool { return t.forgot }
