package directory

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/botbudget/botbudget/internal/fetch"
	"github.com/botbudget/botbudget/internal/pace"
	"github.com/botbudget/botbudget/signature"
)

const (
	firstSightWait = time.Second
	maxURLBytes    = 2048
)

var (
	errClosed    = errors.New("the directory cache is closed")
	errLongURL   = fmt.Errorf("the directory's URL is longer than %d bytes", maxURLBytes)
	errPending   = errors.New("the directory is still being fetched")
	errBusy      = errors.New("the directory was not fetched: too many fetches are in flight")
	errAllowance = errors.New("the directory was not fetched: this address has asked for too many new ones")
)

// CacheConfig configures a [Cache]. The zero value is safe for production.
type CacheConfig struct {
	_ [0]func()

	// InsecureAllowPrivate permits fetches from loopback and private addresses.
	// Any caller can then make this process connect to hosts on its network.
	InsecureAllowPrivate bool

	// RootCAs vouch for the hosts of directories. Nil means the system's roots.
	RootCAs *x509.CertPool

	// DNS resolves those hosts. Nil means the system's resolver.
	DNS *net.Resolver

	// Logger hears of failed fetches and skipped keys, in at most ten lines at
	// once and six a minute for each of listed, settled and new directories.
	// Nil means slog.Default().
	Logger *slog.Logger
}

// Stats describes a [Cache]. The counters run from its creation.
type Stats struct {
	Directories int    // Directories is the number whose keys are held.
	Stale       int    // Stale counts those that were past their freshness when last needed.
	Fetches     uint64 // Fetches counts fetches begun.
	Failures    uint64 // Failures counts fetches that gave no key set.
	Throttled   uint64 // Throttled counts fetches that a bound prevented.
}

// A Cache is a [signature.KeySource] that fetches directories when requests
// call for them, under the rules in the package overview. Its only clock is
// [signature.KeyRequest.Now]. It is safe for concurrent use.
type Cache struct {
	client  fetch.Client
	logger  *slog.Logger
	wait    time.Duration
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	fetches, failures, throttled atomic.Uint64

	mu                         sync.RWMutex
	entries                    map[string]*entry // by URL; each is in one pool
	listed, settled, newcomers *pool
	allowances                 pace.Clients
}

// NewCache returns an empty cache. It starts nothing until it is asked for a key.
func NewCache(cfg CacheConfig) *Cache {
	c := &Cache{
		client: fetch.Client{
			InsecureAllowPrivate: cfg.InsecureAllowPrivate,
			RootCAs:              cfg.RootCAs,
			DNS:                  cfg.DNS,
			MaxBytes:             maxBytes,
		},
		logger:     cmp.Or(cfg.Logger, slog.Default()),
		wait:       firstSightWait,
		entries:    map[string]*entry{},
		listed:     newPool(0, 0, 0), // bounded by the policy that lists them
		settled:    newPool(maxSettled, settledSpareKeys, maxInFlight),
		newcomers:  newPool(maxNewcomers, newcomerSpareKeys, maxInFlight),
		allowances: pace.Clients{Every: allowanceEvery, Burst: allowanceBurst, IPv6Bits: 64},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Key returns the key req.KeyID of the directory at req.URL. The error wraps
// [signature.ErrUnknownKey] if the directory is known and lacks the key, and
// otherwise says why the directory is unavailable. Ending ctx ends the wait for
// a first fetch, but not the fetch, which other requests share.
func (c *Cache) Key(ctx context.Context, req signature.KeyRequest) (*signature.Key, error) {
	return c.key(ctx, req, false)
}

// ListedKey is [Cache.Key] for an operator that the policy lists. Its directory
// always has room in the cache and among fetches, and costs the client none of
// its allowance. That holds only where req.URL is req.Agent: anyone can invent
// queries for a listed URL, so those are bounded like any other.
func (c *Cache) ListedKey(ctx context.Context, req signature.KeyRequest) (*signature.Key, error) {
	return c.key(ctx, req, req.URL == req.Agent)
}

func (c *Cache) key(ctx context.Context, req signature.KeyRequest, listed bool) (*signature.Key, error) {
	c.mu.RLock()
	if e := c.entries[req.URL]; e != nil && (!listed || e.pool == c.listed) {
		if key, err := e.find(req); !e.due(req.Now, key) && !e.FirstSight(req.Now) {
			c.mu.RUnlock()
			return key, err
		}
	}
	c.mu.RUnlock()

	e, first, err := c.prepare(req, listed)
	if err != nil {
		return nil, err
	}
	if first != nil {
		select {
		case <-first:
		case <-time.After(c.wait):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return e.find(req)
}

// prepare returns the entry for req, having started its fetch if one is due and
// allowed. At first sight it also returns a channel that the fetch will close.
func (c *Cache) prepare(req signature.KeyRequest, listed bool) (*entry, <-chan struct{}, error) {
	if len(req.URL) > maxURLBytes {
		return nil, nil, errLongURL
	}
	c.mu.Lock()
	defer c.mu.Unlock()

	e := c.entries[req.URL]
	if e == nil {
		// The copy keeps the cache from holding on to a request's whole header.
		e = &entry{url: strings.Clone(req.URL), pool: c.newcomers}
	}
	if listed && e.pool != c.listed {
		c.place(e, c.listed)
	}
	if e.Loaded && !e.Usable(req.Now) {
		e.forgetKeys()
	}
	if key, _ := e.find(req); e.due(req.Now, key) {
		if err := c.start(e, req); err != nil && !e.Loaded {
			return nil, nil, err
		}
	}
	if e.FirstSight(req.Now) {
		return e, e.Fetching, nil
	}
	return e, nil, nil
}

// Stats returns the cache's present figures.
func (c *Cache) Stats() Stats {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := Stats{Fetches: c.fetches.Load(), Failures: c.failures.Load(), Throttled: c.throttled.Load()}
	for _, e := range c.entries {
		if e.Loaded {
			s.Directories++
			if e.used.Load() >= e.Until.Unix() {
				s.Stale++
			}
		}
	}
	return s
}

// Close cancels the fetches in flight and waits for them. Afterwards the cache
// answers from what it holds and fetches nothing. Closing twice is harmless, and
// the error is always nil.
func (c *Cache) Close() error {
	c.mu.Lock() // so that no fetch starts between cancel and Wait
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
	return nil
}
