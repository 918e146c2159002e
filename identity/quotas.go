package identity

import (
	"iter"
	"maps"
	"slices"
	"unique"
)

// Quotas replace the quotas of one caller's limits. They never change, and two
// that hold the same are equal. The zero Quotas replaces none.
type Quotas struct {
	first unique.Handle[quota]
}

// A quota begins a list, sorted by name. Equal lists share their memory, so comparing
// two takes one step.
type quota struct {
	name   string
	amount int64
	rest   unique.Handle[quota]
}

// NewQuotas takes quotas by the name of a limit of the caller's tier, such as
// "day". The limit of a route or a guard is named after it: "export/day". A quota
// below 1, or a name that no limit has, replaces nothing. The middleware logs such a name.
func NewQuotas(byName map[string]int64) Quotas {
	var q Quotas
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(byName))) {
		if amount := byName[name]; amount > 0 {
			q.first = unique.Make(quota{name, amount, q.first})
		}
	}
	return q
}

// All yields each name with its quota, in the order of the names.
func (q Quotas) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for left := q; left != (Quotas{}); {
			next := left.first.Value()
			if !yield(next.name, next.amount) {
				return
			}
			left.first = next.rest
		}
	}
}
