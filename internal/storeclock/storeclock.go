// Package storeclock lets this module's tests step the clock of a store that
// otherwise follows its server's.
package storeclock

// A Choice is embedded in such a store. The zero Choice is the server's clock.
type Choice struct{ trustNow bool }

type chooser interface{ choice() *Choice }

func (c *Choice) choice() *Choice { return c }

// TrustNow makes store use the time that each call gives it. Its keys then never
// expire. Call it before the store's first use.
func TrustNow(store chooser) { store.choice().trustNow = true }

// TrustsNow reports whether [TrustNow] was called for store.
func TrustsNow(store chooser) bool { return store.choice().trustNow }
