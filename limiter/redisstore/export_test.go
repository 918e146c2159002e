package redisstore

// TrustNow makes s use Request.Now in place of Redis's clock. Its keys then
// never expire. Call it before the first Take.
func (s *Store) TrustNow() { s.trustNow = true }

// Key returns the key that holds owner's buckets.
func (s *Store) Key(owner string) string { return s.key(owner) }
