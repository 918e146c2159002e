package retrybudget

// ways is how many slots a key can be in.
const ways = 8

// A table is a set-associative cache from hashes to values. It is allocated on
// first use and never grows: a new key displaces the least valuable of its set.
type table[V any] struct {
	size int
	sets []set[V]
	// weigh says what each value of a set is worth.
	weigh func(values *[ways]V, now moment) [ways]int64
}

type set[V any] struct {
	keys   [ways]uint64
	values [ways]V
}

// set uses the key's high bits, since the low ones chose the shard.
func (t *table[V]) set(key uint64) *set[V] { return &t.sets[(key>>32)*uint64(len(t.sets))>>32] }

func (t *table[V]) find(key uint64) *V {
	if t.sets == nil {
		return nil
	}
	s := t.set(key)
	for i := range s.keys {
		if s.keys[i] == key {
			return &s.values[i]
		}
	}
	return nil
}

func (t *table[V]) findOrAdd(key uint64, now moment) *V {
	if v := t.find(key); v != nil {
		return v
	}
	if t.sets == nil {
		t.sets = make([]set[V], t.size/ways)
	}
	s := t.set(key)
	worths := t.weigh(&s.values, now)
	victim, least := 0, worths[0]
	for i := 1; i < ways; i++ {
		if worths[i] < least {
			victim, least = i, worths[i]
		}
	}
	var zero V
	s.keys[victim], s.values[victim] = key, zero
	return &s.values[victim]
}
