package directory

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/fresh"
	"github.com/botbudget/botbudget/signature"
)

const refetchUnknown = time.Minute

// An entry is what the cache knows of one URL. Cache.mu guards all but used.
type entry struct {
	url  string
	pool *pool
	used atomic.Int64 // Unix time at which it last gave a key or was fetched

	fresh.State
	set        Set // may be empty, though it is loaded
	unknownKey error
}

// host returns the authority of the entry's URL, which is normalised.
func (e *entry) host() string {
	host, _, _ := strings.Cut(strings.TrimPrefix(e.url, "https://"), "/")
	return host
}

// due reports whether a request that found this key, or nil, calls for a fetch.
// An expired key does, because some signers keep a key and extend its life.
func (e *entry) due(now time.Time, found *signature.Key) bool {
	lacking := found == nil
	if found != nil {
		_, expires := found.Validity()
		lacking = !expires.IsZero() && !now.Before(expires)
	}
	return e.Due(now, lacking && now.Sub(e.Attempted) >= refetchUnknown)
}

// find answers req from what is held. It needs only a read lock.
func (e *entry) find(req signature.KeyRequest) (*signature.Key, error) {
	if !e.Usable(req.Now) {
		if e.Failure != nil {
			return nil, e.Failure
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
	e.Loaded, e.set, e.ETag = false, Set{}, ""
}

// spareKeys is how many keys e holds beyond those that every directory may have.
func (e *entry) spareKeys() int {
	return max(0, len(e.set.Keys)-assuredKeys)
}
