package directory

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/signature"
)

const (
	staleFor       = 24 * time.Hour
	refetchUnknown = time.Minute
)

// An entry is what the cache knows of one URL. Cache.mu guards all but used.
type entry struct {
	url  string
	pool *pool
	used atomic.Int64 // Unix time at which it last gave a key or was fetched

	loaded     bool // set came from a good fetch, though it may be empty
	set        Set
	unknownKey error
	etag       string
	lifetime   time.Duration // as last stated, for a 304 that states none
	freshUntil time.Time

	fetching  chan struct{} // non-nil during a fetch, and closed at its end
	attempted time.Time
	failure   error // of the last fetch
	failures  int   // in a row
	retryAt   time.Time
}

// host returns the authority of the entry's URL, which is normalised.
func (e *entry) host() string {
	host, _, _ := strings.Cut(strings.TrimPrefix(e.url, "https://"), "/")
	return host
}

func (e *entry) usable(now time.Time) bool {
	return e.loaded && now.Before(e.freshUntil.Add(staleFor))
}

// firstSight reports whether a request should wait for the fetch in flight. A
// directory that has failed is not waited for again.
func (e *entry) firstSight(now time.Time) bool {
	return e.fetching != nil && e.failure == nil && !e.usable(now)
}

// due reports whether a request that found this key, or nil, calls for a fetch.
// An expired key does, because some signers keep a key and extend its life.
func (e *entry) due(now time.Time, found *signature.Key) bool {
	switch {
	case e.fetching != nil || now.Before(e.retryAt):
		return false
	case !e.loaded || !now.Before(e.freshUntil):
		return true
	}
	if found != nil {
		if _, expires := found.Validity(); expires.IsZero() || now.Before(expires) {
			return false
		}
	}
	return now.Sub(e.attempted) >= refetchUnknown
}

// find answers req from what is held. It needs only a read lock.
func (e *entry) find(req signature.KeyRequest) (*signature.Key, error) {
	if !e.usable(req.Now) {
		if e.failure != nil {
			return nil, e.failure
		}
		return nil, errPending
	}
	key := e.set.Find(req.KeyID)
	if key == nil {
		return nil, e.unknownKey
	}
	e.touch(req.Now)
	return key, nil
}

// touch writes once a second at most, so cores do not fight over a busy entry.
func (e *entry) touch(now time.Time) {
	if t := now.Unix(); t > e.used.Load() {
		e.used.Store(t)
	}
}

func (e *entry) forgetKeys() {
	e.loaded, e.set, e.etag = false, Set{}, ""
}

// spareKeys is how many keys e holds beyond those that every directory may have.
func (e *entry) spareKeys() int {
	return max(0, len(e.set.Keys)-assuredKeys)
}
