// Package bounded keeps a map whose keys callers choose from growing without end.
package bounded

// Put sets m[key]. If the key is new and m already holds most entries, it takes
// the place of an arbitrary one, so that a caller cannot choose whom to push out.
func Put[K comparable, V any](m map[K]V, most int, key K, value V) {
	_, known := m[key]
	if !known && len(m) >= most {
		for victim := range m {
			delete(m, victim)
			break
		}
	}
	m[key] = value
}
