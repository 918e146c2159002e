package client

import (
	"cmp"
	"container/list"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A table holds a bounded number of origins.
type table struct {
	size    int
	maxRate float64

	mu     sync.Mutex
	byName map[string]*list.Element
	byUse  list.List // of *origin, the latest first
}

// originName gives every spelling of an origin one name.
func originName(u *url.URL) string {
	scheme, port := strings.ToLower(u.Scheme), "443"
	if scheme == "http" {
		port = "80"
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	return scheme + "://" + net.JoinHostPort(host, cmp.Or(u.Port(), port))
}

// acquire returns the named origin, which stays in the table until released.
func (t *table) acquire(name string) (*origin, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.byName[name]
	if entry == nil {
		if len(t.byName) >= t.size && !t.evict() {
			return nil, &Error{Reason: ReasonTooManyOrigins, Origin: name}
		}
		entry = t.byUse.PushFront(newOrigin(name, t.maxRate))
		t.byName[name] = entry
	}
	t.byUse.MoveToFront(entry)
	o := entry.Value.(*origin)
	o.users++
	return o, nil
}

func (t *table) release(o *origin) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o.users--
}

// evict spares paused origins: to forget one would be to ignore its refusal.
func (t *table) evict() bool {
	now := time.Now()
	for entry := t.byUse.Back(); entry != nil; entry = entry.Prev() {
		if o := entry.Value.(*origin); o.users == 0 && o.heldFor(now) == 0 {
			t.byUse.Remove(entry)
			delete(t.byName, o.name)
			return true
		}
	}
	return false
}
